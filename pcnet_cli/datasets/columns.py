"""Arrays in files. Unlike a memory map, one keeps nothing resident, and meets a full disk with an error."""

import errno
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from pcnet_cli.cloud import Array


@dataclass(frozen=True)
class Column:
    """Spans are (S, 2): the start and the stop of each run of rows. Their values lie end to end."""

    path: Path
    dtype: np.dtype[np.generic]

    @classmethod
    def zeros(cls, path: Path, dtype: np.dtype[np.generic], rows: int) -> Self:
        with path.open("wb") as file:
            file.truncate(rows * dtype.itemsize)
        return cls(path, dtype)

    def __len__(self) -> int:
        rows, rest = divmod(self.path.stat().st_size, self.dtype.itemsize)
        if rest:
            raise ValueError(f"{self.path} ends within a row")
        return rows

    def __getitem__(self, rows: slice) -> Array:
        return self.read(np.array([rows.indices(len(self))[:2]]))

    def __setitem__(self, rows: slice, values: Array) -> None:
        self.write(np.array([(rows.start, rows.stop)]), values)

    def read(self, spans: Array) -> Array:
        values = np.empty(length_of(spans), self.dtype)
        with self.path.open("rb") as file:
            for position, part in self._parts(spans, values):
                file.seek(position)
                if file.readinto(part) < len(part):
                    raise OSError(errno.EIO, "it has been cut short", str(self.path))
        return values

    def write(self, spans: Array, values: Array) -> None:
        with self.path.open("r+b") as file:
            for position, part in self._parts(spans, np.ascontiguousarray(values, self.dtype.base)):
                file.seek(position)
                file.write(part)

    def _parts(self, spans: Array, values: Array) -> Iterator[tuple[int, memoryview]]:
        content, done = values.reshape(-1).view(np.uint8).data, 0
        for start, stop in (spans * self.dtype.itemsize).tolist():
            yield start, content[done : (done := done + stop - start)]


def length_of(spans: Array) -> int:
    return int((spans[:, 1] - spans[:, 0]).sum())


def joined(spans: Array) -> Array:
    """The same rows in order, in as few spans as possible."""
    starts, stops = np.sort(spans, axis=0).T
    is_break = starts[1:] != stops[:-1]
    return np.column_stack([np.append(starts[:1], starts[1:][is_break]), np.append(stops[:-1][is_break], stops[-1:])])
