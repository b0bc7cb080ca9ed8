"""Divides a scan into the squares that are labelled at once: the model's blocks, or larger or smaller ones.

Each choice rests on the points of the whole survey, so that a tile makes it as the merged file would.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from pcnet_cli.cloud import Array
from pcnet_cli.datasets.excerpt import HANDY, Excerpt
from pcnet_cli.datasets.grid import cell_of, key_of
from pcnet_cli.datasets.patches import Place
from pcnet_cli.datasets.store import StoredScan
from pcnet_cli.datasets.survey import count_values
from pcnet_cli.models.settings import Sampling

CROWDED, FEWEST_VOXELS = 750_000, 128
"""To bound memory, a block of more points is quartered, down to this many voxels a side."""
SPARSE = 200_000
"""Four blocks with no more points than this are joined, since a block's rasters cost the same however empty."""


class Lot(NamedTuple):
    place: Place
    core: float

    def quarters(self) -> list["Lot"]:
        return [Lot(quarter, self.core / 2) for quarter in self.place.quarters()]

    def is_shared(self, scan: StoredScan) -> bool:
        return bool(scan.neighbours_near(*self.place.centre(self.core), self.core / 2))

    def count(self, scan: StoredScan) -> int:
        """With the neighbours' points."""
        place, core = self
        near = Excerpt.near(scan, *place.centre(core), core / 2)
        if len(near) > HANDY and core > scan.entry.cell:
            return sum(quarter.count(scan) for quarter in self.quarters())
        keys = near.cell_keys(near.rows(), core, place.shift)
        return int(np.count_nonzero(keys == key_of(np.array(place.column), np.array(place.row))))


def occupied(
    scan: StoredScan,
    core: float,
    shift: tuple[float, float] = (0, 0),
    wanted: Callable[[Excerpt, slice], Array] | None = None,
) -> dict[Lot, int]:
    """The blocks that hold any of its own points, or any wanted one, and how many."""
    counts: Counter[int] = Counter()
    for excerpt in Excerpt.all_of(scan):
        rows = wanted(excerpt, slice(None)) if wanted else slice(None)
        counts.update(count_values(excerpt.cell_keys(rows, core, shift)))
    return {Lot(Place(*cell_of(key), shift), core): count for key, count in sorted(counts.items())}


def may_join(sampling: Sampling) -> bool:
    """If no input depends on a block's size, and whole kilometres shift the wider grid onto itself too."""
    is_sized = sampling.points or sampling.height or sampling.cubes or "xyz" in sampling.features
    return not is_sized and round(1000 / sampling.core) % 2 == 0


def joined(scan: StoredScan, lots: dict[Lot, int]) -> dict[Lot, int]:
    squares = defaultdict[Lot, dict[Lot, int]](dict)
    for lot, count in lots.items():
        squares[Lot(lot.place.parent(), 2 * lot.core)][lot] = count
    found = dict[Lot, int]()
    for square, own in squares.items():
        found |= {square: sum(own.values())} if _is_sparse(scan, square, own) else own
    return found


def divided(lot: Lot, count: float, sampling: Sampling) -> Iterator[Lot]:
    if count <= CROWDED or lot.core < 2 * max(FEWEST_VOXELS * sampling.voxel, sampling.halo):
        yield lot
        return
    for quarter in lot.quarters():
        yield from divided(quarter, count / 4, sampling)


def _is_sparse(scan: StoredScan, square: Lot, own: dict[Lot, int]) -> bool:
    counts = {quarter: own.get(quarter, 0) for quarter in square.quarters()}
    for quarter in counts:
        if sum(counts.values()) <= SPARSE and quarter.is_shared(scan):
            counts[quarter] = quarter.count(scan)
    return max(counts.values()) < sum(counts.values()) <= SPARSE  # a lone block gains nothing
