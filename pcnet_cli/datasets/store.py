"""Points on disk, bucketed by world cell so that any small area reads quickly.

A prepared dataset is such a store, and so is the scratch copy that prediction works from.
"""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from pathlib import Path

import numpy as np
from pydantic import BaseModel, Field

from pcnet_cli.cloud import UNLABELLED, Array, Cloud
from pcnet_cli.datasets.grid import MAX_COORDINATE, MIN_PITCH, cell_keys, cell_of, in_cells, key_of
from pcnet_cli.datasets.rasters import nearly_lowest_of, pixels_of
from pcnet_cli.datasets.survey import Survey, Surveyor, survey
from pcnet_cli.errors import InputError
from pcnet_cli.workers import helpers_for_files, map_ahead

# One raw file each. A run is the points of one chunk in one cell: the cell's key, and the start and stop of its rows.
COLUMNS: dict[str, np.dtype[np.generic]] = {
    "x": np.dtype("<f8"),
    "y": np.dtype("<f8"),
    "z": np.dtype("<f8"),
    "index": np.dtype("<i8"),
    "codes": np.dtype("<i4"),
    "color": np.dtype(("<u2", 3)),
    "returns": np.dtype(("u1", 2)),
    "runs": np.dtype(("<i8", 3)),
}
SPACINGS_PER_CELL = 48
STRAY_SHARE = 0.005
ROWS_AT_ONCE = 2**18
SHEET = 16
"""The raster of lowest points is made when it is needed, in squares of this many pixels."""


class Entry(BaseModel):
    """Where one scan lies in a store."""

    survey: Survey
    cell: float = Field(ge=MIN_PITCH, allow_inf_nan=False)
    rows: tuple[int, int]
    runs: tuple[int, int]


class StoreWriter:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.rows = self.runs = 0
        folder.mkdir(exist_ok=True)
        for name in COLUMNS:
            (folder / f"{name}.bin").touch()

    def add(self, chunks: Iterable[Cloud], count: int, name: str) -> Entry:
        """Append one scan of `count` points, less those that are withheld or have no position."""
        chunks = iter(chunks)
        first = next(chunks)
        surveyor, cell, first_row = Surveyor(count), _cell_size(first, count), self.rows

        def allotted() -> Iterator[tuple[Cloud, Array, int, int]]:
            for chunk in chain([first], chunks):
                first_index = surveyor.points
                surveyor.add(chunk)
                if np.abs(surveyor.corners[-1:]).max(initial=0) > MAX_COORDINATE:
                    raise InputError(f"{name} has points beyond {MAX_COORDINATE:,.0f} m. Remove them, or set --units.")
                usable = chunk.placed() if chunk.withheld is None else chunk.placed() & ~chunk.withheld
                yield chunk, usable, first_index, self.rows
                self.rows += int(np.count_nonzero(usable))

        threads = helpers_for_files() if count > len(first) else 0
        table = np.concatenate(list(map_ahead(lambda job: self._spill(*job, cell), allotted(), threads)))
        self._write("runs", self.runs, table[table[:, 0].argsort(kind="stable")])
        self.runs += len(table)
        for column in COLUMNS.keys() - {"runs"}:  # what a scan lacks reads as zeros, and need not take room
            os.truncate(self.folder / f"{column}.bin", self.rows * COLUMNS[column].itemsize)
        return Entry(
            survey=surveyor.result(), cell=cell, rows=(first_row, self.rows), runs=(self.runs - len(table), self.runs)
        )

    def _spill(self, chunk: Cloud, usable: Array, first_index: int, first_row: int, cell: float) -> Array:
        (x, y, z), kept = chunk.xyz.T, slice(None) if usable.all() else np.flatnonzero(usable)
        keys = cell_keys(x[kept], y[kept], cell)
        by_cell = keys.argsort(kind="stable")
        keys, order = keys.take(by_cell), by_cell if isinstance(kept, slice) else kept.take(by_cell)
        codes = np.full(len(chunk), UNLABELLED, np.int32) if chunk.codes is None else chunk.codes
        for name, values in {
            "x": x,
            "y": y,
            "z": z,
            "codes": codes,
            "color": chunk.color,
            "returns": chunk.returns,
        }.items():
            if values is not None:
                self._write(name, first_row, values.take(order, 0))
        self._write("index", first_row, order + first_index)
        edges = np.append(np.flatnonzero(np.diff(keys, prepend=keys[:1] - 1)), len(keys))
        return np.column_stack([keys[edges[:-1]], edges[:-1] + first_row, edges[1:] + first_row])

    def _write(self, name: str, first_row: int, values: Array) -> None:
        with (self.folder / f"{name}.bin").open("r+b") as file:
            file.seek(first_row * COLUMNS[name].itemsize)
            file.write(np.ascontiguousarray(values, COLUMNS[name].base).data)


def _cell_size(first: Cloud, count: int) -> float:
    """Only speed depends on this."""
    spacing = survey([first], len(first)).spacing or 1
    # The first chunk has the true spacing if the file is sorted, and √(count / chunk) times it if shuffled.
    return max(MIN_PITCH, float(SPACINGS_PER_CELL * spacing * (len(first) / count) ** 0.25))


def mapped(file: Path, dtype: np.dtype[np.generic]) -> Array:
    return np.asarray(np.memmap(file, dtype, "r")) if file.stat().st_size else np.empty(0, dtype)


def open_columns(folder: Path) -> dict[str, Array]:
    return {name: mapped(folder / f"{name}.bin", dtype) for name, dtype in COLUMNS.items()}


@dataclass(frozen=True)
class StoredScan:
    """One scan of a store. Rows count from the start of the store."""

    columns: dict[str, Array]
    entry: Entry
    _sheets: dict[object, Array] = field(default_factory=dict, repr=False, compare=False)

    @property
    def survey(self) -> Survey:
        return self.entry.survey

    def rows_near(self, x: float, y: float, reach: float) -> Array:
        """The rows of all points within `reach` of (x, y) on both axes, and of some beyond."""
        runs = self.columns["runs"][slice(*self.entry.runs)]
        corners = cell_keys(np.array([x - reach, x + reach]), np.array([y - reach, y + reach]), self.entry.cell)
        (west, east), (south, north) = cell_of(corners)
        strips = np.arange(west, east + 1)
        starts, stops = (np.searchsorted(self.run_keys, key_of(strips, row)) for row in (south, north + 1))
        near = runs[_ranges(starts, stops)]
        return _ranges(near[:, 1], near[:, 2])

    def without(self, noise: tuple[int, ...], rows: Array) -> Array:
        """Only in LAS do codes mean noise."""
        for code in noise:
            if self.survey.asprs and code in self.survey.codes:
                rows = rows[self.columns["codes"].take(rows) != code]
        return rows

    def lowest_at(self, x: Array, y: Array, pitch: float, noise: tuple[int, ...]) -> Array:
        """The lowest z, strays aside, in the world's cell of this pitch around each (x, y), or infinity."""
        column, row = (np.floor(in_cells(axis, pitch)).astype(np.int64) for axis in (x, y))
        columns, rows = (range(axis.min() // SHEET, axis.max() // SHEET + 1) for axis in (column, row))
        raster = np.block([[self._sheet(i, j, pitch, noise) for j in rows] for i in columns])
        lowest: Array = raster[column - columns.start * SHEET, row - rows.start * SHEET]
        return lowest

    def _sheet(self, column: int, row: int, pitch: float, noise: tuple[int, ...]) -> Array:
        if (key := (column, row, pitch, noise)) not in self._sheets:
            side = SHEET * pitch
            rows = self.without(noise, self.rows_near((column + 0.5) * side, (row + 0.5) * side, side / 2 + pitch / 8))
            x, y, z = (self.columns[axis].take(rows) for axis in "xyz")
            x, y = in_cells(x, pitch, column * SHEET), in_cells(y, pitch, row * SHEET)
            # A rim collects whatever lies farther out.
            self._sheets[key] = nearly_lowest_of(z, pixels_of(x, y, 1, -1, SHEET + 2), SHEET + 2)[1:-1, 1:-1]
        return self._sheets[key]

    @cached_property
    def run_keys(self) -> Array:
        return np.ascontiguousarray(self.columns["runs"][slice(*self.entry.runs), 0])

    @cached_property
    def floor_and_ceiling(self) -> tuple[float, float]:
        """The lowest and the highest z, stray points aside."""
        strays, lowest, highest = int(STRAY_SHARE * len(range(*self.entry.rows))) + 1, np.empty(0), np.empty(0)
        for rows in self.slices():
            lowest = np.sort(np.append(lowest, self.columns["z"][rows]))[:strays]
            highest = np.sort(np.append(highest, self.columns["z"][rows]))[-strays:]
        return (float(lowest[-1]), float(highest[0])) if len(lowest) else (0, 0)

    def slices(self) -> Iterator[slice]:
        """All rows, a bounded number at a time."""
        first, last = self.entry.rows
        return (slice(start, min(start + ROWS_AT_ONCE, last)) for start in range(first, last, ROWS_AT_ONCE))

    def cell_keys(self, rows: slice | Array, pitch: float, shift: tuple[float, float] = (0, 0)) -> Array:
        return cell_keys(self.columns["x"][rows], self.columns["y"][rows], pitch, shift)


def _ranges(starts: Array, stops: Array) -> Array:
    """`range(start, stop)` for each pair, end to end."""
    sizes = stops - starts
    rows: Array = np.repeat(stops - sizes.cumsum(), sizes)
    rows += np.arange(len(rows))
    return rows
