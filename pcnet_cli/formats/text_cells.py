"""Lines of text, their cells, and the numbers in those."""

import csv
import re
from pathlib import Path
from typing import TextIO

MISSING = ("", "-", "NA", "N/A", "#N/A", "n/a", "<NA>", "NULL", "null", "None", "nan", "NaN")
NUMBER = re.compile(r"[-+]?((\d++[.,]?\d*+|[.,]\d++)(e[-+]?\d++)?|nan|inf|infinity)", re.IGNORECASE | re.ASCII)
# A spreadsheet's `#N/A` or `#REF!` and a point's name `#12` start rows, not comments.
COMMENT = r"[ \t]*+(?:#(?!N/A|[A-Z/0]++[!?]|\d++[,;|\t])|//|%)"
NO_ROW = rf'(?:{COMMENT}.*|[ \t,;|"\x1a]*+)'
"""A comment, a blank line, or a spreadsheet's empty row."""


def open_text(path: Path) -> TextIO:
    return path.open(encoding="utf-8-sig", errors="replace")


def cells_of(line: str, delimiter: str) -> list[str]:
    """A space as the delimiter stands for any run of spaces and tabs."""
    line = line.replace("\t", " ").strip(" ") if delimiter == " " else line
    cells = next(csv.reader([line[: csv.field_size_limit()]], delimiter=delimiter, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def inert(cell: str) -> str:
    """Not a formula to a spreadsheet."""
    return re.sub(r"^(?=\s*[-=+@])", "'", cell)


def count_numbers(cells: list[str]) -> int:
    return sum(1 for cell in cells if NUMBER.fullmatch(cell))


def number_in(cell: str, decimal_marks: str) -> float | None:
    if not NUMBER.fullmatch(cell) or any(mark in cell and mark not in decimal_marks for mark in ".,"):
        return None
    return float(cell.replace(",", "."))
