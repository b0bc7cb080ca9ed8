"""The clouds that the kernels are timed on, and the settings of each search."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np
import torch

from pcnet_cli import kernels
from pcnet_cli.cloud import Array

K, NORMAL_K, DEPTH = 16, 10, 8
FOUND = 32
"""The radius is such that a query finds so many points on average."""
MOST_PICKS = 16_384


@dataclass(frozen=True)
class Problem:
    """Float32 clouds, as NumPy arrays or as tensors."""

    points: Any
    row_splits: Array | None
    queries: Any
    """For one cloud. None is the points themselves."""
    radius: float
    normals: Any
    centers: Any
    """Of the rings: every other point."""

    @classmethod
    def of(cls, clouds: list[Array], queries: Array | None = None) -> Self:
        points = np.concatenate(clouds, dtype=np.float32)
        row_splits = np.cumsum([0, *map(len, clouds)]) if len(clouds) > 1 else None
        queries = None if queries is None else np.ascontiguousarray(queries, np.float32)
        first, reach = points[: len(clouds[0])], 8 * FOUND
        probes = (first if queries is None else queries)[:: len(first) // 500 + 1]
        distances = np.sort(kernels.knn(first, reach, probes)[1], axis=None)[: FOUND * len(probes)]
        # A scan's coordinates lie on a grid, and a radius on it would leave ties to rounding.
        radius = float(distances[np.isfinite(distances)][-1]) * 1.00007 or 1
        normals = kernels.estimate_normals(points, row_splits=row_splits)
        return cls(points, row_splits, queries, radius, normals, np.arange(0, len(points), 2))

    @property
    def asked(self) -> Any:
        return self.points if self.queries is None else self.queries

    @property
    def picks(self) -> int:
        """How many farthest points are taken from each cloud."""
        return min(MOST_PICKS, max(1, len(next(self.apart()).points) // 8))

    def apart(self) -> Iterator[Self]:
        """Cloud by cloud."""
        if self.row_splits is None:
            yield self
            return
        for start, stop in pairwise(self.row_splits.tolist()):
            centers = self.centers[(start + 1) // 2 : (stop + 1) // 2] - start
            rows = slice(start, stop)
            yield replace(self, points=self.points[rows], row_splits=None, normals=self.normals[rows], centers=centers)

    def on(self, device: torch.device) -> Self:
        arrays = {name: getattr(self, name) for name in ("points", "queries", "normals", "centers")}
        tensors: dict[str, Any] = {name: torch.from_numpy(a).to(device) for name, a in arrays.items() if a is not None}
        return replace(self, **tensors)


def landscape(count: int) -> Array:
    """Seeded hills with flat-topped blocks on them, at 10 points/m²."""
    rng = np.random.default_rng(0)
    x, y = (rng.random((2, count)) - 0.5) * np.sqrt(count / 10)
    hills = 4 * np.sin(x / 17) * np.cos(y / 23) + rng.normal(0, 0.03, count)
    return np.column_stack([x, y, np.where((x % 30 < 12) & (y % 25 < 9), 9, hills)])


def region(xyz: Array, size: int, anchor: Array | None = None) -> Array:
    """The `size` points in a square around the anchor, by default the middle: in the file's order, and centred."""
    offsets = xyz - (np.median(xyz, axis=0) if anchor is None else anchor)
    reach = np.maximum(np.abs(offsets[:, 0]), np.abs(offsets[:, 1]))
    cut: Array = offsets[np.sort(reach.argpartition(size - 1)[:size])]
    return cut
