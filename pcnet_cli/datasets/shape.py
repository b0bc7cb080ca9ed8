"""One whole shape, with its points in an order of which any beginning covers it evenly."""

import hashlib
from dataclasses import dataclass
from typing import Self

import numpy as np

from pcnet_cli.classes import NOISE_CODES
from pcnet_cli.cloud import Array, Cloud
from pcnet_cli.errors import InputError

MOST_POINTS = 10_000
"""No network is given more of a shape."""
STRAY_DISTANCE = 4
"""In radii of the sphere that holds 99% of the points. One point out there would shrink all the others."""


@dataclass(frozen=True, eq=False)
class Shape:
    points: Array
    """(N, 3) float32 from the origin, in the file's scale."""
    origin: tuple[float, ...]
    usable: int
    """So many of the points are in even order. The others are only scored."""
    normals: Array | None = None
    codes: Array | None = None
    """(N,): each point's part."""
    category: str | None = None

    @classmethod
    def of(
        cls,
        cloud: Cloud,
        name: str,
        category: str | None = None,
        with_parts: bool = False,
        is_even: bool = False,
        noise: tuple[int, ...] = NOISE_CODES,
    ) -> Self:
        """`with_parts` keeps the cloud's codes, and with them every point. In LAS, `noise` codes are left out."""
        wanted = cloud.placed() if cloud.withheld is None else cloud.placed() & ~cloud.withheld
        if cloud.asprs and cloud.codes is not None:
            wanted &= ~np.isin(cloud.codes, noise)
        if not len(rows := np.flatnonzero(wanted)):
            raise InputError(f"{name} has no usable point. Leave it out, or export it again.")
        origin = np.median(cloud.xyz[rows], axis=0)
        offsets = cloud.xyz[rows] - origin
        if not 1e-12 < np.abs(offsets).max() < 1e12:
            raise InputError(f"{name} has no extent, or an absurd one. Leave it out, or export it again.")
        points = offsets.astype(np.float32)
        order = even = np.arange(min(len(rows), MOST_POINTS)) if is_even else _even_order(points)
        if with_parts:
            order = np.append(even, np.setdiff1d(np.arange(len(rows)), even, assume_unique=True))
        normals = None if cloud.normals is None else cloud.normals[rows[order]].astype(np.float32)
        codes = cloud.codes[rows[order]] if with_parts and cloud.codes is not None else None
        return cls(points[order], tuple(origin.tolist()), len(even), normals, codes, category)

    @property
    def extent(self) -> float:
        """The longer horizontal side."""
        return float(np.ptp(self.points[: min(self.usable, 256), :2], axis=0).max())

    @property
    def identity(self) -> str:
        return hashlib.sha256(self.points[:64].tobytes()).hexdigest()[:12]


def _even_order(points: Array) -> Array:
    """Farthest points from the outermost one on, which does not depend on the order in the file."""
    from pcnet_cli.kernels import farthest_points

    radii = np.sqrt(np.einsum("ij,ij->i", points, points))
    near = np.flatnonzero(radii <= (STRAY_DISTANCE * np.quantile(radii, 0.99, method="lower") or np.inf))
    outermost = radii[near].argmax()
    near[[0, outermost]] = near[[outermost, 0]]
    order: Array = near[farthest_points(points[near], MOST_POINTS)]
    return order
