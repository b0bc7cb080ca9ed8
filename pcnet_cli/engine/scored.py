"""What a network says about one block, and a shelf for the blocks that several tiles share."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from pcnet_cli.cloud import Array
from pcnet_cli.datasets.excerpt import Excerpt
from pcnet_cli.datasets.store import StoredScan
from pcnet_cli.engine.lots import Lot
from pcnet_cli.engine.refinement import Refinement

MOST_SHARED = 3_000_000
"""Voxels."""


@dataclass
class Scored:
    """The class probabilities of the M points in one block."""

    excerpt: Excerpt
    rows: Array
    """(M,) in the excerpt."""
    probabilities: Array
    """(N, classes)"""
    owners: Array | slice
    """(M,): which of the N speaks for each."""
    refinement: Refinement | None = None
    """Of the N."""
    lot: Lot | None = None
    """Unless it is a part of a crowded block."""

    @cached_property
    def winners(self) -> tuple[Array, Array]:
        """The likeliest class of each of the N, and its probability. NumPy's argmax is slow across a few classes."""
        highest = self.probabilities.max(1)
        classes = np.zeros(len(highest), np.uint8)
        for index in range(1, self.probabilities.shape[1]):
            classes = np.maximum(classes, (self.probabilities[:, index] == highest) * np.uint8(index))
        return classes, highest

    def best(self, codes: Array) -> tuple[Array, Array]:
        """Each point's code, given those of the classes, and the probability of its class."""
        classes, highest = self.winners
        found = self.refinement.applied_to(codes.take(classes)) if self.refinement else codes.take(classes)
        return found[self.owners], highest[self.owners]

    def part(self, excerpt: Excerpt, rows: slice) -> Self:
        """Those of its points that lie in these rows, as rows of an excerpt that has only them."""
        assert isinstance(self.owners, np.ndarray)
        some = slice(*self.rows.searchsorted((rows.start, rows.stop)))
        return replace(self, excerpt=excerpt, rows=self.rows[some] - rows.start, owners=self.owners[some])


class SharedBlocks:
    """The neighbours' parts of the latest blocks. Or else a block would be labelled once for each tile."""

    def __init__(self) -> None:
        self._blocks: dict[object, tuple[int, dict[object, Scored]]] = {}
        self._voxels = 0

    def own_part(self, scored: Scored) -> Scored:
        """The other parts are kept."""
        excerpt = scored.excerpt
        if len(excerpt) == excerpt.own:
            return scored
        if scored.lot:
            parts = {_identity(other.scan): scored.part(other, rows) for other, rows in excerpt.borrowed()}
            self._drop(key := _key(excerpt.scan, scored.lot))
            self._blocks[key] = len(scored.probabilities), parts
            self._voxels += len(scored.probabilities)
            while self._voxels > MOST_SHARED:
                self._drop(next(iter(self._blocks)))
        return scored.part(excerpt, slice(0, excerpt.own))

    def take(self, scan: StoredScan, lot: Lot) -> Scored | None:
        _, parts = self._blocks.get(_key(scan, lot), (0, {}))
        return parts.pop(_identity(scan), None)

    def _drop(self, key: object) -> None:
        self._voxels -= self._blocks.pop(key, (0, {}))[0]


def _key(scan: StoredScan, lot: Lot) -> object:
    return lot, *scan.setting.features


def _identity(scan: StoredScan) -> object:
    return scan.columns["x"].path, scan.entry.rows
