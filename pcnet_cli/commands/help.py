"""Lays out `--help` as plain text. Typer's panels take longer to import than all the rest, and pad every line."""

import inspect
import re
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any, get_args, get_type_hints

from typer.core import TyperArgument, TyperCommand, TyperGroup

READING, GENERAL = "Reading files", "General"
SECTIONS = ("Arguments", "Options", READING, GENERAL)
PLACEHOLDERS = {int: "N", float: "NUMBER", str: "TEXT", Path: "PATH"}
WIDEST_SPELLING = 23


@dataclass(frozen=True)
class Entry:
    """An argument or an option."""

    section: str
    spelling: str
    meaning: str
    default: str
    is_required: bool


class Command(TyperCommand):
    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return usage(self)

    def format_help(self, ctx: Any, formatter: Any) -> None:
        _write_opening(self, ctx, formatter)
        listed = entries(self)
        for section in SECTIONS:
            rows = [(entry.spelling, _with_default(entry)) for entry in listed if entry.section == section]
            _write_list(formatter, section, rows)


class Group(TyperGroup):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        _write_opening(self, ctx, formatter)
        _write_list(formatter, "Commands", [(name, prose(each)[0]) for name, each in self.commands.items()])
        options: list[Any] = self.params
        _write_list(formatter, "Options", [(option.opts[0], option.help) for option in options])


def prose(command: Any) -> list[str]:
    """The paragraphs of its docstring, up to the examples."""
    return [" ".join(paragraph.split()) for paragraph in _parts(command)[0].split("\n\n")]


def examples(command: Any) -> list[str]:
    return [line.strip() for line in _parts(command)[1].strip().splitlines()]


def usage(command: Any) -> list[str]:
    shown = [entry for entry in entries(command) if entry.is_required or entry.section == "Arguments"]
    words = [re.sub(r", --\S+", "", entry.spelling) if entry.is_required else f"[{entry.spelling}]" for entry in shown]
    return [*words, "[OPTIONS]"]


def entries(command: Any) -> list[Entry]:
    types = get_type_hints(inspect.unwrap(command.callback))
    return [_entry(parameter, types[parameter.name]) for parameter in command.params]


def _entry(parameter: Any, annotation: Any) -> Entry:
    if isinstance(parameter, TyperArgument):
        section, spelling = "Arguments", (parameter.metavar or str(parameter.name).upper())
        spelling += "..." * (parameter.nargs == -1)
    else:
        section, spelling = parameter.rich_help_panel or "Options", ", ".join(sorted(parameter.opts, key=len))
        spelling += "" if annotation is bool else f" {parameter.metavar or _placeholder(annotation)}"
    if isinstance(default := parameter.show_default, bool):
        default = "" if parameter.default is None or parameter.default is False else str(parameter.default)
    return Entry(section, spelling, parameter.help, default, parameter.required)


def _placeholder(annotation: Any) -> str:
    if inner := get_args(annotation):  # of a list, or of `X | None`
        return _placeholder(inner[0])
    return "|".join(annotation) if issubclass(annotation, StrEnum) else PLACEHOLDERS[annotation]


def _parts(command: Any) -> list[str]:
    return re.split(r"\n\nExamples?:", inspect.cleandoc(command.help))


def _with_default(entry: Entry) -> str:
    return f"{entry.meaning} Default: {entry.default}." if entry.default else entry.meaning


def _write_opening(command: Any, ctx: Any, formatter: Any) -> None:
    command.format_usage(ctx, formatter)
    for paragraph in prose(command):
        formatter.write_paragraph()
        formatter.write_text(paragraph)
    with formatter.section("Examples"):
        formatter.write("".join(f"  {line}\n" for line in examples(command)))  # unwrapped, to be copied


def _write_list(formatter: Any, title: str, rows: list[tuple[str, str]]) -> None:
    if rows:
        with formatter.section(title):
            formatter.write_dl(rows, col_max=WIDEST_SPELLING)
