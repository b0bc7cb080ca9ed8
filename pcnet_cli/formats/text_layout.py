"""How a table of points is spelt, worked out from its first lines."""

import csv
import itertools
import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

import numpy as np

from pcnet_cli.errors import InputError
from pcnet_cli.formats.columns import REMEDY, name_columns
from pcnet_cli.formats.fields import RGB, XYZ, find_fields, names_coordinates

HEAD_LINES, HEAD_SIZE = 500, 2**20
DELIMITERS = ";\t,| "
"""Of two that fit as well, the earlier is meant. A space stands for any run of spaces and tabs."""
MISSING = ("", "-", "NA", "N/A", "n/a", "<NA>", "NULL", "null", "None", "nan", "NaN")
NUMBER = re.compile(r"[-+]?((\d++[.,]?\d*+|[.,]\d++)(e[-+]?\d++)?|nan|inf|infinity)", re.IGNORECASE | re.ASCII)
COMMENT = r"[ \t]*+(?:#|//|%)"
NO_ROW = rf'(?:{COMMENT}.*|[ \t,;|"\x1a]*+)'
"""A comment, a blank line, or a spreadsheet's empty row."""

SPLIT_DECIMALS = r"(-?\d+,\d+,){2}-?\d+,\d+(,|$)"
PTS_HEADERS = {4: [*XYZ, "intensity"], 7: [*XYZ, "intensity", *RGB]}

Table = dict[int, list[str]]
"""The cells of each line that has any, by its place in the file."""


@dataclass(frozen=True)
class Layout:
    delimiter: str
    decimal: str
    names: list[str]
    numeric: list[str]
    """The columns whose first rows hold numbers and nothing else."""
    start: int
    """How many lines come before the first row."""
    claimed: int
    """The number on a PTS file's first count line, or 0."""


def open_text(path: Path) -> TextIO:
    return path.open(encoding="utf-8-sig", errors="replace")


def read_layout(path: Path, given: Sequence[str] | None) -> Layout:
    lines = _head(path)
    delimiter, table = _split(lines)
    if not any(map(_is_point, table.values())):
        raise InputError(
            f"{path} has no row of three numbers in its first {HEAD_LINES} lines. "
            "Save x, y and z as a table in UTF-8, without thousands separators or units."
        )
    header, start = _header_and_start(lines, table, delimiter)
    width, claimed = _width(table), _pts_count(table, start) if is_pts(path) else 0
    if claimed and not header:
        header = PTS_HEADERS.get(width)
    rows = [cells for number, cells in table.items() if number >= start and len(cells) == width]
    # Only some programs end a row with a delimiter, and not all of those their header.
    spare = next(count for count in range(width) if any(row[-1 - count] for row in rows))
    header, given = _padded(header, width, spare), _padded(given, width, spare, "_")
    sample = np.array([[_number(cell) for cell in row] for row in rows])
    if (
        delimiter == ","
        and not (header or given)
        and all(re.match(SPLIT_DECIMALS, lines[n]) for n in table if n >= start)
    ):
        raise InputError(f"{path} has commas that may be decimal marks. Save it with semicolons, or else: {REMEDY}")
    names = name_columns(path, header, given, sample)
    columns = dict(zip(names, zip(*rows, strict=True), strict=True))
    decimal = _decimal_mark([columns[find_fields(names)[axis]] for axis in XYZ], rows)
    numeric = [name for name, cells in columns.items() if _are_numbers(cells, decimal)]
    return Layout(delimiter, decimal, names, numeric, start, claimed)


def is_pts(path: Path) -> bool:
    return path.suffix.lower() == ".pts"


def is_mostly_points(path: Path) -> bool:
    """As opposed to prose, or a list of names."""
    _, table = _split(_head(path))
    return 2 * sum(map(_is_point, table.values())) >= len(table) > 0


def cells_of(line: str, delimiter: str) -> list[str]:
    line = line.replace("\t", " ").strip(" ") if delimiter == " " else line
    return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])]


def _is_point(cells: list[str]) -> bool:
    return len(cells) >= len(XYZ) and sum(1 for cell in cells if NUMBER.fullmatch(cell)) >= len(XYZ)


def number_in(cell: str, decimal: str) -> float | None:
    is_number = NUMBER.fullmatch(cell) and ("." if decimal == "," else ",") not in cell
    return float(cell.replace(",", ".")) if is_number else None


def _may_be_row(cells: list[str], width: int) -> bool:
    """A faulty first row must be reported, not passed over as a title."""
    numbers = sum(1 for cell in cells if NUMBER.fullmatch(cell))
    return numbers == len(cells) > 1 or (len(cells) == width and (numbers > 0 or set(cells) <= set(MISSING)))


def _heading(line: str, delimiter: str) -> list[str]:
    """The names in a line, perhaps behind `//` or `# columns:`, with a unit such as ` (m)` joined to its name."""
    line = re.sub(rf"^{COMMENT}[#/% \t]*+(\w+:)?", "", line)
    return cells_of(re.sub(r"(?<=\w) (?=[(\[])", "", line) if delimiter == " " else line, delimiter)


def _head(path: Path) -> list[str]:
    with open_text(path) as stream:
        lines = stream.read(HEAD_SIZE).split("\n")
        whole = lines[:-1] if stream.read(1) else lines
    return [line[: csv.field_size_limit()] for line in whole[:HEAD_LINES]]


def _split(lines: list[str]) -> tuple[str, Table]:
    """By the delimiter that gives the most lines three numbers."""
    filled = {number: line for number, line in enumerate(lines) if not re.fullmatch(NO_ROW, line)}
    used = [mark for mark in DELIMITERS if mark == " " or any(mark in line for line in filled.values())]
    tables = {mark: {number: cells_of(line, mark) for number, line in filled.items()} for mark in used}
    return max(tables.items(), key=lambda entry: sum(map(_is_point, entry[1].values())))


def _width(table: Table) -> int:
    widths = Counter(len(cells) for cells in table.values() if _is_point(cells))
    return max(reversed(widths), key=widths.__getitem__)


def _header_and_start(lines: list[str], table: Table, delimiter: str) -> tuple[list[str] | None, int]:
    width = _width(table)
    full = [number for number, cells in table.items() if _is_point(cells) and len(cells) == width]
    # A title may hold three numbers too, so the rows have surely begun only where two such lines follow each other.
    begun = next((a for a, b in itertools.pairwise(table) if a in full and b in full), full[-1])
    headings = [_heading(line, delimiter) for line in lines[:begun]]
    named = [number for number, names in enumerate(headings) if names_coordinates(names)]
    if (header := max(table.keys() & named, default=None)) is not None:
        return headings[header], next(number for number in table if number > header and len(table[number]) > 1)
    start, *later = [number for number, cells in table.items() if _may_be_row(cells, width)]
    # pandas numbers the columns that have no names.
    if later and table[start] == list(map(str, range(width))) and not "".join(table[later[0]]).isdigit():
        return table[start], later[0]
    # Any other line is a header only if it is as wide as the rows.
    candidates = [*(number for number in named if number < start), *[number for number in table if number < start][-1:]]
    return next((headings[number] for number in candidates if len(headings[number]) == width), None), start


def _pts_count(table: Table, start: int) -> int:
    above = [" ".join(cells) for number, cells in table.items() if number < start]
    return int(above[-1]) if above and re.fullmatch(r"[0-9]{1,18}", above[-1]) else 0


def _padded(names: Sequence[str] | None, width: int, spare: int, filler: str = "") -> list[str] | None:
    if names is None:
        return None
    fits = len(names) >= width - spare and not any(names[width:])
    return [*names, *[filler] * spare][:width] if fits else list(names)


def _decimal_mark(coordinates: Sequence[Sequence[str]], rows: list[list[str]]) -> str:
    """That of the coordinates or, if they are whole, of any number. A comma among points is reported as a fault."""
    for group in coordinates, rows:
        numbers = "".join(cell for cells in group for cell in cells if NUMBER.fullmatch(cell))
        if marks := [mark for mark in ".," if mark in numbers]:
            return marks[0]
    return "."


def _are_numbers(cells: Sequence[str], decimal: str) -> bool:
    filled = [cell for cell in cells if cell not in MISSING]
    return bool(filled) and all(number_in(cell, decimal) is not None for cell in filled)


def _number(cell: str) -> float:
    return float(cell.replace(",", ".")) if NUMBER.fullmatch(cell) else math.nan
