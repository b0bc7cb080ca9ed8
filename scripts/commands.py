"""Writes docs/commands.md from the commands' own help: python scripts/commands.py"""

import inspect
from collections.abc import Iterator
from enum import StrEnum
from pathlib import Path
from typing import Any, get_args, get_type_hints

import typer
from typer.core import TyperArgument

from pcnet_cli.main import app

PAGE = Path(__file__).parents[1] / "docs" / "commands.md"
PLACEHOLDERS = {int: "N", float: "NUMBER", str: "TEXT", Path: "PATH"}

OPENING = """\
# Commands

<!-- Written by `python scripts/commands.py`. Edit the help in pcnet_cli/commands/ instead. -->

`pcnet COMMAND --help` shows the same. `pcnet --version` prints the version, and `pcnet --install-completion` sets up
Tab completion in bash, zsh, fish or PowerShell.

Results go to stdout, and progress and notices to stderr. The exit status is 0, 1 if the input is at fault, or 2 for a
wrong command line."""


def page() -> str:
    """Typer can write Markdown too, but it differs from version to version."""
    commands = typer.main.get_command(app).commands
    parts = [part for name, command in commands.items() if not command.hidden for part in section(name, command)]
    return "\n\n".join([OPENING, *parts]) + "\n"


def section(name: str, command: Any) -> Iterator[str]:
    types = get_type_hints(inspect.unwrap(command.callback))
    shown = {spelling(each, types[each.name]): each for each in command.params if not each.hidden}
    usage = [word if each.required else f"[{word}]" for word, each in shown.items() if each.required or word[0] != "-"]
    yield f"## {name}"
    yield " ".join(["`pcnet", name, *usage, "[OPTIONS]`"])
    for paragraph in inspect.cleandoc("\n\n".join(filter(None, (command.help, command.epilog)))).split("\n\n"):
        label, _, lines = paragraph.partition(":")
        is_example = label in ("Example", "Examples")
        yield "\n".join(["```", *map(str.strip, lines.strip().splitlines()), "```"]) if is_example else paragraph
    rows = [("Argument or option", "Meaning", "Default"), ("---",) * 3]
    rows += [(f"`{word}`", meaning(each), default(each)) for word, each in shown.items()]
    yield "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in rows)


def spelling(parameter: Any, annotation: Any) -> str:
    if isinstance(parameter, TyperArgument):
        return (parameter.metavar or parameter.name.upper()).strip("[].") + "..." * (parameter.nargs == -1)
    names = "/".join(sorted(parameter.opts, key=len) + parameter.secondary_opts)
    return names if annotation is bool else f"{names} {parameter.metavar or placeholder(annotation)}"


def placeholder(annotation: Any) -> str:
    if inner := get_args(annotation):  # of a list, or of `X | None`
        return placeholder(inner[0])
    return "|".join(annotation) if issubclass(annotation, StrEnum) else PLACEHOLDERS[annotation]


def meaning(parameter: Any) -> str:
    return (parameter.help or "") + (f" Also `{parameter.envvar}`." if parameter.envvar else "")


def default(parameter: Any) -> str:
    if isinstance(parameter.show_default, str):
        return parameter.show_default
    return "" if parameter.default is None or parameter.default is False else f"`{parameter.default}`"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8", newline="\n")
