"""What a split has of one scan."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pcnet_cli.cloud import Array
from pcnet_cli.datasets.excerpt import Excerpt
from pcnet_cli.datasets.store import StoredScan


@dataclass(frozen=True, eq=False)
class Portion:
    """Those regions of one scan that are in one split. A region is a cell of the dataset's block grid."""

    scan: StoredScan
    pitch: float
    regions: Array
    """(R,) cell keys."""
    counts: Array
    """(R, classes) labelled points."""

    @property
    def identity(self) -> str:
        return self.scan.survey.identity

    def holds(self, excerpt: Excerpt, rows: slice | Array) -> Array:
        keys = excerpt.cell_keys(rows, self.pitch)
        held: Array = self._sorted_regions.take(self._sorted_regions.searchsorted(keys), mode="clip") == keys
        return held

    @cached_property
    def _sorted_regions(self) -> Array:
        return np.sort(self.regions)
