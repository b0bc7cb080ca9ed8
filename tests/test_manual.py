"""The manual's links lead somewhere, and its command lines are ones that pcnet takes."""

import re
import shlex
from pathlib import Path

import pytest
import typer

from pcnet_cli.main import app

ROOT = Path(__file__).parents[1]
PAGES = {page.relative_to(ROOT).as_posix(): page for page in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])}
CODE = re.compile(r"```.*?```", re.DOTALL)


def prose(page):
    return CODE.sub("", page.read_text("utf-8"))


def anchors(page):
    """As GitHub makes them."""
    return [
        re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in re.findall(r"(?m)^#+ (.*)", prose(page))
    ]


@pytest.mark.parametrize("page", PAGES.values(), ids=PAGES)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{path}#{anchor}"


def test_the_readme_leads_to_every_page():
    assert [name for name in PAGES if name != "README.md" and f"({name})" not in prose(ROOT / "README.md")] == []


def test_command_lines_parse():
    commands = typer.main.get_command(app).commands
    blocks = "\n".join(block for page in PAGES.values() for block in CODE.findall(page.read_text("utf-8")))
    lines = re.findall(r"(?m)^pcnet (\w[^[\n]*)$", blocks)  # one with brackets is a synopsis
    assert lines
    for name, *words in (shlex.split(line, comments=True) for line in lines):
        commands[name].make_context(name, words)
