"""Convex solids and the rays that hit them. Lengths are metres, angles radians, and z is up."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import ConvexHull


def turned(points: np.ndarray, angle: float) -> np.ndarray:
    """(..., 3) points, turned counter-clockwise about the z axis."""
    cos, sin = np.cos(angle), np.sin(angle)
    return points @ np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def block(size: Sequence[float], at: Sequence[float] = (0, 0, 0), top: tuple[float, float] | None = None) -> np.ndarray:
    """The corners of a box whose base is centred on `at`. A smaller `top` tapers it, down to a ridge or a point."""
    length, width, height = size
    square = np.array([(-0.5, -0.5, 1), (0.5, -0.5, 1), (0.5, 0.5, 1), (-0.5, 0.5, 1)])
    return np.vstack([square * (length, width, 0), square * (*(top or (length, width)), height)]) + at


@dataclass(frozen=True)
class Pose:
    """Where an object stands and which way its x axis points."""

    x: float
    y: float
    z: float = 0
    heading: float = 0

    def place(self, points: np.ndarray) -> np.ndarray:
        return turned(points, self.heading) + np.array([self.x, self.y, self.z])


@dataclass(frozen=True)
class Rays:
    origins: np.ndarray  # (N, 3)
    directions: np.ndarray  # (N, 3), of unit length

    def at(self, ranges: np.ndarray, rays: np.ndarray | slice = slice(None)) -> np.ndarray:
        return self.origins[rays] + ranges[:, None] * self.directions[rays]

    def through(self, corners: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The rays that cross the convex hull of `corners`, and the ranges at which they enter and leave it."""
        near = self._near(corners)
        planes = ConvexHull(corners).equations
        outside = self.origins[near] @ planes[:, :3].T + planes[:, 3]
        outwards = self.directions[near] @ planes[:, :3].T
        with np.errstate(divide="ignore"):
            crossings = -outside / outwards
        enter = np.where(outwards < 0, crossings, -np.inf).max(axis=1)
        leave = np.where(outwards >= 0, crossings, np.inf).min(axis=1)
        hit = (enter > 0) & (enter < leave)
        return near[hit], enter[hit], leave[hit]

    def _near(self, corners: np.ndarray) -> np.ndarray:
        """The rays that cross a sphere around `corners`, which is far cheaper to test than the hull."""
        centre = corners.mean(axis=0)
        radius = np.linalg.norm(corners - centre, axis=1).max()
        feet, squared_feet = self._feet
        # The squared distance from the centre to each ray, multiplied out so that no (N, 3) array is made.
        squared = squared_feet - 2 * (feet @ centre) + centre @ centre - (self.directions @ centre) ** 2
        return np.flatnonzero(squared < radius**2)

    @cached_property
    def _feet(self) -> tuple[np.ndarray, np.ndarray]:
        """Each ray's closest point to the origin, and its squared distance from there."""
        feet = self.at(-np.vecdot(self.origins, self.directions))
        return feet, np.vecdot(feet, feet)

    def first_hits(self, solids: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """Each ray's range to the first solid in its way and that solid's index, or infinity and -1."""
        ranges = np.full(len(self.origins), np.inf)
        struck = np.full(len(self.origins), -1)
        for index, corners in enumerate(solids):
            rays, enter, _ = self.through(corners)
            closer = enter < ranges[rays]
            ranges[rays[closer]] = enter[closer]
            struck[rays[closer]] = index
        return ranges, struck
