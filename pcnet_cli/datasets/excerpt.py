"""Some of a stored scan's points, and those that its neighbours have in the same place, read into memory."""

import itertools
from collections.abc import Iterator
from typing import Self

import numpy as np

from pcnet_cli.cloud import Array
from pcnet_cli.datasets.columns import length_of
from pcnet_cli.datasets.grid import cell_keys
from pcnet_cli.datasets.store import StoredScan

HANDY = 1_000_000
"""Rows. Where the work allows it, more are taken in parts."""
SAME_PLACE = 1e-5
"""Metres: finer than any file's step, and coarser than the error of float64."""
SCRAMBLE = np.array([0x1E3779B97F4A7C15, 0x42B2AE3D27D4EB4F, 0x165667B19E3779F9])


class Excerpt:
    """`excerpt[name]` is a column of the store, read when it is first needed. The scan's `own` rows come first."""

    def __init__(self, scan: StoredScan, spans: Array, *borrowed: tuple[StoredScan, Array]) -> None:
        self.scan, self.spans, self.own = scan, spans, length_of(spans)
        self._pieces, self._columns = [(scan, spans), *borrowed], dict[str, Array]()
        self._repeating: set[int] = set()
        self._edges = np.cumsum([0, *(length_of(spans) for _, spans in self._pieces)]).tolist()

    @classmethod
    def near(cls, scan: StoredScan, x: float, y: float, reach: float) -> Self:
        """All points within `reach` of (x, y) on both axes, and some beyond."""
        borrowed = ((other, other.spans_near(x, y, reach)) for other in scan.neighbours_near(x, y, reach))
        return cls(scan, scan.spans_near(x, y, reach), *(piece for piece in borrowed if len(piece[1])))

    @classmethod
    def all_of(cls, scan: StoredScan) -> Iterator[Self]:
        """Its own points, a bounded number at a time."""
        return (cls(scan, np.array([(rows.start, rows.stop)])) for rows in scan.slices())

    def __len__(self) -> int:
        return int(self._edges[-1])

    def __getitem__(self, name: str) -> Array:
        if name not in self._columns:
            parts = [_read(scan, name, spans) for scan, spans in self._pieces]
            self._columns[name] = np.concatenate(parts) if len(parts) > 1 else parts[0]
        return self._columns[name]

    def rows(self, noise: tuple[int, ...] = ()) -> Array:
        """Each point once, but for those with one of the `noise` codes in a LAS file."""
        wanted = np.ones(len(self), bool)
        for scan, rows in self._places():
            for code in noise:
                if scan.survey.asprs and code in scan.survey.codes:
                    wanted[rows] &= self["codes"][rows] != code
        for piece, repeated in self._repeats():
            wanted[repeated] = False
            self._repeating.add(piece)
        return np.arange(len(wanted)) if wanted.all() else np.flatnonzero(wanted)

    def borrowed(self) -> Iterator[tuple["Excerpt", slice]]:
        """Each neighbour's points alone, and their rows here. One that has lost repeated points is left out."""
        for piece, (_, rows) in enumerate(self._places()):
            if piece and piece not in self._repeating:
                yield Excerpt(*self._pieces[piece]), rows

    def forget(self) -> None:
        """Free what has been read."""
        self._columns.clear()

    def cell_keys(self, rows: Array | slice, pitch: float, shift: tuple[float, float] = (0, 0)) -> Array:
        return cell_keys(self["x"][rows], self["y"][rows], pitch, shift)

    def _places(self) -> Iterator[tuple[StoredScan, slice]]:
        for (scan, _), edges in zip(self._pieces, itertools.pairwise(self._edges), strict=True):
            yield scan, slice(*edges)

    def _repeats(self) -> Iterator[tuple[int, Array]]:
        """Tiles are often cut with a margin, whose points are in both. Gives a piece, and rows that an earlier has."""
        if len(self._pieces) == 1:
            return
        scans, places = zip(*self._places(), strict=True)
        lows, highs = np.array([(scan.survey.low[:2], scan.survey.high[:2]) for scan in scans]).swapaxes(0, 1)
        low, high = np.maximum(lows[:, None], lows) - SAME_PLACE, np.minimum(highs[:, None], highs) + SAME_PLACE
        for pair in zip(*np.triu((low <= high).all(2), 1).nonzero(), strict=True):
            known, rows = (self._between(low[pair], high[pair], places[piece]) for piece in pair)
            if len(repeated := rows[np.isin(self._fingerprints(rows), self._fingerprints(known))]):
                yield int(pair[1]), repeated

    def _between(self, low: Array, high: Array, rows: slice) -> Array:
        x, y = self["x"][rows], self["y"][rows]
        found: Array = np.flatnonzero((x >= low[0]) & (x <= high[0]) & (y >= low[1]) & (y <= high[1])) + rows.start
        return found

    def _fingerprints(self, rows: Array) -> Array:
        steps = np.rint(np.column_stack([self[axis].take(rows) for axis in "xyz"]) / SAME_PLACE)
        prints: Array = steps.astype(np.int64) @ SCRAMBLE
        return prints


def _read(scan: StoredScan, name: str, spans: Array) -> Array:
    """Colour comes in 8 bits, whatever each file has."""
    values = scan.columns[name].read(spans)
    return values >> 8 if name == "color" and scan.survey.color_bits == 16 else values
