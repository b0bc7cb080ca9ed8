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
from pcnet_cli.datasets.columns import Column, joined
from pcnet_cli.datasets.grid import MAX_COORDINATE, MIN_PITCH, cell_keys, cell_of, key_of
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


class Entry(BaseModel):
    """Where one scan lies in a store."""

    survey: Survey
    cell: float = Field(ge=MIN_PITCH, allow_inf_nan=False)
    rows: tuple[int, int]
    runs: tuple[int, int]


class StoreWriter:
    def __init__(self, folder: Path) -> None:
        self.columns = open_columns(folder)
        self.rows = self.runs = 0
        self.chunk_ends: list[tuple[int, int]] = []
        """After each chunk: how many points of its scan have been read, and how many rows the store has."""
        folder.mkdir(exist_ok=True)
        for column in self.columns.values():
            column.path.write_bytes(b"")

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
                self.chunk_ends.append((surveyor.points, self.rows))

        threads = helpers_for_files() if count > len(first) else 0
        table = np.concatenate(list(map_ahead(lambda job: self._spill(*job, cell), allotted(), threads)))
        self._write("runs", self.runs, table[table[:, 0].argsort(kind="stable")])
        self.runs += len(table)
        for column in COLUMNS.keys() - {"runs"}:  # what a scan lacks reads as zeros, and need not take room
            os.truncate(self.columns[column].path, self.rows * COLUMNS[column].itemsize)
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
        self.columns[name][first_row : first_row + len(values)] = values


def _cell_size(first: Cloud, count: int) -> float:
    """Only speed depends on this."""
    spacing = survey([first], len(first)).spacing or 1
    # The first chunk has the true spacing if the file is sorted, and √(count / chunk) times it if shuffled.
    return max(MIN_PITCH, float(SPACINGS_PER_CELL * spacing * (len(first) / count) ** 0.25))


def open_columns(folder: Path) -> dict[str, Column]:
    return {name: Column(folder / f"{name}.bin", dtype) for name, dtype in COLUMNS.items()}


@dataclass(frozen=True)
class StoredScan:
    """One scan of a store. Rows count from the start of the store."""

    columns: dict[str, Column]
    entry: Entry
    neighbours: tuple["StoredScan", ...] = ()
    """Other tiles of its survey, whose points give context."""
    sheets: dict[object, Array] = field(default_factory=dict, init=False, repr=False, compare=False)
    """What has been made of its raster of lowest points."""

    @property
    def survey(self) -> Survey:
        return self.entry.survey

    @cached_property
    def setting(self) -> Survey:
        """Its survey, as a part of the whole."""
        return self.survey.among([other.survey for other in self.neighbours])

    def neighbours_near(self, x: float, y: float, reach: float) -> list["StoredScan"]:
        return [
            other
            for other in self.neighbours
            if other.survey.low[0] - reach <= x <= other.survey.high[0] + reach
            and other.survey.low[1] - reach <= y <= other.survey.high[1] + reach
        ]

    def spans_near(self, x: float, y: float, reach: float) -> Array:
        """The rows of its own points within `reach` of (x, y) on both axes, and of some beyond."""
        keys, spans = self._runs
        corners = cell_keys(np.array([x - reach, x + reach]), np.array([y - reach, y + reach]), self.entry.cell)
        (west, east), (south, north) = cell_of(corners)
        strips = np.arange(west, east + 1)
        starts, stops = (np.searchsorted(keys, key_of(strips, row)).tolist() for row in (south, north + 1))
        return joined(np.concatenate([spans[start:stop] for start, stop in zip(starts, stops, strict=True)]))

    @cached_property
    def _runs(self) -> tuple[Array, Array]:
        runs = self.columns["runs"][slice(*self.entry.runs)]
        return runs[:, 0].copy(), runs[:, 1:].copy()

    @cached_property
    def floor_and_ceiling(self) -> tuple[float, float]:
        """The lowest and the highest z, stray points aside."""
        strays, lowest, highest = int(STRAY_SHARE * len(range(*self.entry.rows))) + 1, np.empty(0), np.empty(0)
        for rows in self.slices():
            z = self.columns["z"][rows]
            lowest, highest = _least(np.append(lowest, z), strays), _least(np.append(highest, -z), strays)
        return (float(lowest.max()), -float(highest.max())) if len(lowest) else (0, 0)

    def slices(self) -> Iterator[slice]:
        """All rows, a bounded number at a time."""
        first, last = self.entry.rows
        return (slice(start, min(start + ROWS_AT_ONCE, last)) for start in range(first, last, ROWS_AT_ONCE))


def _least(values: Array, count: int) -> Array:
    return np.partition(values, count - 1)[:count] if len(values) > count else values
