"""How a table of points is spelt, worked out from its first lines."""

import itertools
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pcnet_cli.errors import InputError
from pcnet_cli.formats.columns import name_columns
from pcnet_cli.formats.fields import RGB, XYZ, find_fields, names_coordinates
from pcnet_cli.formats.text_cells import COMMENT, MISSING, NO_ROW, NUMBER, cells_of, count_numbers, number_in, open_text

HEAD_LINES, HEAD_SIZE = 500, 2**20
DELIMITERS = ";\t,| "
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


def read_layout(path: Path, given: Sequence[str] | None) -> Layout:
    """`given` is --columns."""
    lines = _head(path)
    delimiter, table = _split(lines)
    if not (width := _width(table)):
        raise InputError(
            f"{path} has no row of three numbers in its first {HEAD_LINES} lines. "
            "Save x, y and z as a table in UTF-8, without thousands separators or units."
        )
    header, start = _header_and_start(lines, table, delimiter, width)
    claimed = _pts_count(table, start) if is_pts(path) else 0
    if claimed:
        header = header or PTS_HEADERS.get(width)
    if not (header or given) and all(re.match(SPLIT_DECIMALS, lines[number]) for number in table if number >= start):
        raise InputError(f"{path} has commas that may be decimal marks. Save it with semicolons, or give --columns.")

    rows = [cells for number, cells in table.items() if number >= start and len(cells) == width]
    sample = np.array([[number_in(cell, ".,") for cell in row] for row in rows], np.float64)
    names = name_columns(path, _padded(header, rows, ""), _padded(given, rows, "_"), sample)
    columns = dict(zip(names, zip(*rows, strict=True), strict=True))
    decimal = _decimal_mark([columns[find_fields(names)[axis]] for axis in XYZ]) or _decimal_mark(rows) or "."
    numeric = [name for name, cells in columns.items() if _are_numbers(cells, decimal)]
    return Layout(delimiter, decimal, names, numeric, start, claimed)


def is_pts(path: Path) -> bool:
    return path.suffix.lower() == ".pts"


def is_mostly_points(path: Path) -> bool:
    """As opposed to prose, or a list of names."""
    _, table = _split(_head(path))
    return 2 * sum(map(_is_point, table.values())) >= len(table) > 0


def _head(path: Path) -> list[str]:
    with open_text(path) as stream:
        lines = stream.read(HEAD_SIZE).split("\n")
        return (lines[:-1] if stream.read(1) else lines)[:HEAD_LINES]


def _split(lines: list[str]) -> tuple[str, Table]:
    """By the first delimiter that finds three numbers in a good share of the lines where any does."""
    filled = {number: line for number, line in enumerate(lines) if not re.fullmatch(NO_ROW, line)}
    used = [mark for mark in DELIMITERS if mark == " " or any(mark in line for line in filled.values())]
    tables = {mark: {number: cells_of(line, mark) for number, line in filled.items()} for mark in used}
    points = {mark: sum(map(_is_point, table.values())) for mark, table in tables.items()}
    return next((mark, tables[mark]) for mark in used if 2 * points[mark] >= max(points.values()))


def _is_point(cells: list[str]) -> bool:
    return len(cells) >= len(XYZ) and count_numbers(cells) >= len(XYZ)


def _width(table: Table) -> int:
    widths = Counter(len(cells) for cells in table.values() if _is_point(cells))
    return max(reversed(widths), key=widths.__getitem__, default=0)


def _header_and_start(lines: list[str], table: Table, delimiter: str, width: int) -> tuple[list[str] | None, int]:
    full = {number for number, cells in table.items() if len(cells) == width and _is_point(cells)}
    # A title may hold three numbers too, so the rows have surely begun only where two such lines follow each other.
    begun = next((a for a, b in itertools.pairwise(table) if {a, b} <= full), max(full))
    headings = [_heading(line, delimiter) for line in lines[:begun]]
    named = [number for number, names in enumerate(headings) if names_coordinates(names)]
    if (header := max(table.keys() & named, default=None)) is not None:
        first, *later = [number for number in table if number > header and len(table[number]) > 1]
        with_units = _with_units(headings[header], table[first])
        return (with_units, later[0]) if with_units else (headings[header], first)

    first, *later = [number for number, cells in table.items() if _may_be_row(cells, width)]
    if later and lines[first] == ",".join(map(str, range(width))) and "." in lines[later[0]]:
        return table[first], later[0]  # as pandas numbers columns that have no names
    # A comment with x, y and z, or else the line just above, is a header if it is as wide as the rows.
    above = [number for number in table if number < first][-1:]
    candidates = [headings[number] for number in (*reversed(named), *above) if number < first]
    return next((names for names in candidates if len(names) == width and all(names[1:3])), None), first


def _heading(line: str, delimiter: str) -> list[str]:
    """The names in a line, perhaps behind `//` or `# columns:`, with a unit such as ` (m)` joined to its name."""
    line = re.sub(rf"^{COMMENT}[#/% \t]*+(\w++:)?", "", line)
    return cells_of(re.sub(r"(?<=\w) (?=[(\[])", "", line) if delimiter == " " else line, delimiter)


def _with_units(names: list[str], cells: list[str]) -> list[str] | None:
    """The names as `x (ft)`, if the cells under them are a row of units."""
    if len(cells) != len(names) or count_numbers(cells) or set(cells) <= set(MISSING) - {"-"}:
        return None
    units = (cell.strip("()[]") for cell in cells)
    return [name if unit in MISSING else f"{name} ({unit})" for name, unit in zip(names, units, strict=True)]


def _may_be_row(cells: list[str], width: int) -> bool:
    """A faulty first row must be reported, not passed over as a title."""
    numbers = count_numbers(cells)
    return numbers == len(cells) > 1 or (len(cells) == width and (numbers > 0 or set(cells) <= set(MISSING)))


def _pts_count(table: Table, start: int) -> int:
    above = [" ".join(cells) for number, cells in table.items() if number < start]
    return int(above[-1]) if above and re.fullmatch(r"[0-9]{1,18}", above[-1]) else 0


def _padded(names: Sequence[str] | None, rows: list[list[str]], filler: str) -> Sequence[str] | None:
    """A delimiter at the end of a line makes an empty column, which need not be in both header and rows."""
    if names is None or any(names[len(rows[0]) :]) or any(any(row[len(names) :]) for row in rows):
        return names
    return [*names, *[filler] * len(rows[0])][: len(rows[0])]


def _decimal_mark(groups: Sequence[Sequence[str]]) -> str | None:
    """The point if both occur. The other is then reported where it is read."""
    numbers = "".join(cell for cells in groups for cell in cells if NUMBER.fullmatch(cell))
    return next((mark for mark in ".," if mark in numbers), None)


def _are_numbers(cells: Sequence[str], decimal: str) -> bool:
    filled = [cell for cell in cells if cell not in MISSING]
    return bool(filled) and all(number_in(cell, decimal) is not None for cell in filled)
