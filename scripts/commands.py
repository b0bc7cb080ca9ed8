"""Writes docs/commands.md from the commands' own help: python scripts/commands.py"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import typer

from pcnet_cli.commands.help import entries, examples, prose, usage
from pcnet_cli.main import app

PAGE = Path(__file__).parents[1] / "docs" / "commands.md"

OPENING = """\
# Commands

<!-- Written by `python scripts/commands.py`. Edit the help in pcnet_cli/commands/ instead. -->

`pcnet COMMAND --help` shows the same. `pcnet --version` prints the version, and `pcnet --install-completion` sets up
Tab completion in bash, zsh, fish or PowerShell.

Results go to stdout, and progress and notices to stderr. With `--json`, stdout is one object, and scores in it are
fractions. In a pipe or a log file each message is one plain line, and long work reports its progress every 30 seconds.
The exit status is 0, 1 if a file or a value is at fault, 2 for a malformed command line, or 130 after Ctrl-C."""


def page() -> str:
    """Typer can write Markdown too, but it differs from version to version."""
    commands = typer.main.get_command(app).commands
    parts = [part for name, command in commands.items() for part in section(name, command)]
    return "\n\n".join([OPENING, *parts]) + "\n"


def section(name: str, command: Any) -> Iterator[str]:
    yield f"## {name}"
    yield f"`pcnet {name} {' '.join(usage(command))}`"
    yield from prose(command)
    yield "\n".join(["```", *examples(command), "```"])
    rows = [("Argument or option", "Meaning", "Default"), ("---",) * 3]
    rows += [(f"`{entry.spelling}`", entry.meaning, entry.default) for entry in entries(command)]
    yield "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in rows)


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8", newline="\n")
