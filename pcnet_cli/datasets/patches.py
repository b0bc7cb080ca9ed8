"""Reads the points around a place from a stored scan, in the frame of its block."""

import math
from dataclasses import dataclass

import numpy as np

from pcnet_cli.cloud import Array
from pcnet_cli.datasets import relief
from pcnet_cli.datasets.augmentation import Variation
from pcnet_cli.datasets.excerpt import Excerpt
from pcnet_cli.datasets.features import reach_of
from pcnet_cli.datasets.grid import in_cells
from pcnet_cli.datasets.lows import lowest_at
from pcnet_cli.datasets.store import StoredScan
from pcnet_cli.models.settings import Sampling

FLOOR_QUANTILE = 0.02


@dataclass(frozen=True)
class Place:
    """A block's corner: a cell of the grid of cores, when that is shifted by a share of a core."""

    column: int
    row: int
    shift: tuple[float, float] = (0, 0)

    def rng(self, core: float) -> np.random.Generator:
        """The same draws for the same place in any kilometre square."""
        cells = round(1000 / core)
        return np.random.default_rng([self.column % cells, self.row % cells])

    def quarters(self) -> list["Place"]:
        """On the grid of cores half as wide."""
        shift = 2 * self.shift[0], 2 * self.shift[1]
        return [Place(2 * self.column + i, 2 * self.row + j, shift) for i in (0, 1) for j in (0, 1)]

    def parent(self) -> "Place":
        """On the grid of cores twice as wide."""
        return Place(self.column // 2, self.row // 2, (self.shift[0] / 2, self.shift[1] / 2))

    def centre(self, core: float) -> tuple[float, float]:
        return (self.column + self.shift[0] + 0.5) * core, (self.row + self.shift[1] + 0.5) * core


@dataclass(frozen=True)
class Patch:
    """The M points that matter to a block. Lengths are in units in which its core spans 0 to 1."""

    excerpt: Excerpt
    xyz: Array
    """(3, M) float64."""
    rows: Array
    """(M,) in the excerpt."""
    returns: Array
    """(M, 2)"""
    far: Array | None
    """For relief features: the lowest z at each pair of `far_axis`."""
    labels: Array | None = None
    """(M,), in training: as `Classes.targets_of` gives them."""


def read_patch(
    scan: StoredScan, place: Place, sampling: Sampling, noise: tuple[int, ...], variation: Variation | None = None
) -> Patch:
    """In a LAS file, points with one of the `noise` codes take no part."""
    reach = (sampling.core / 2 + _margin(sampling)) * (variation.reach if variation else 1)
    excerpt = Excerpt.near(scan, *place.centre(sampling.core), reach)
    rows = variation.thinned(excerpt.rows(noise)) if variation else excerpt.rows(noise)
    xyz = _in_cores(excerpt, rows, place, sampling)
    far = _far_lows(scan, place, sampling, noise, variation) if "relief" in sampling.features else None
    if variation:
        xyz[:2] -= 0.5
        xyz = np.einsum("ij,jn->in", variation.matrix, xyz)
        xyz[:2] += 0.5
        near = np.flatnonzero(within(xyz, _margin(sampling) / sampling.core))
        xyz, rows = xyz.take(near, 1), rows.take(near)
    return Patch(excerpt, xyz, rows, excerpt["returns"].take(rows, axis=0), far)


def context_width(sampling: Sampling) -> float:
    """How far from a point others can bear on its label."""
    far = sampling.halo + (relief.FAR_REACH + 1) * relief.FAR_PIXEL * sampling.voxel
    return sampling.core + max(_margin(sampling), far if "relief" in sampling.features else 0)


def within(xyz: Array, margin: float) -> Array:
    x, y, _ = xyz
    inside: Array = (x >= -margin) & (x < 1 + margin) & (y >= -margin) & (y < 1 + margin)
    return inside


def floor_of(heights: Array) -> float:
    rank = math.floor(FLOOR_QUANTILE * (len(heights) - 1))
    return float(np.partition(heights, rank)[rank]) if len(heights) else 0


def far_axis(sampling: Sampling) -> Array:
    """The centres of the far raster's pixels on either axis, in cores."""
    pixels = np.arange(relief.far_side(sampling.window / sampling.voxel)) + 0.5 - relief.FAR_REACH
    centres: Array = (pixels * relief.FAR_PIXEL * sampling.voxel - sampling.halo) / sampling.core
    return centres


def _margin(sampling: Sampling) -> float:
    """How far beyond the core any point matters."""
    return sampling.halo + reach_of(sampling.features) * sampling.voxel


def _in_cores(excerpt: Excerpt, rows: Array, place: Place, sampling: Sampling) -> Array:
    """By the same test as lists the cells."""
    xyz, core, scan = np.empty((3, len(rows))), sampling.core, excerpt.scan
    np.subtract(in_cells(excerpt["x"].take(rows), core, place.shift[0]), place.column, out=xyz[0])
    np.subtract(in_cells(excerpt["y"].take(rows), core, place.shift[1]), place.row, out=xyz[1])
    np.divide(excerpt["z"].take(rows), core, out=xyz[2])
    if sampling.height:
        floor, ceiling = scan.floor_and_ceiling
        if sampling.rooms and not sampling.is_room_high(ceiling - floor):
            # No ceiling, or more than a room: scaling by its own height would stretch or flatten everything.
            floor = core * floor_of(xyz[2, within(xyz, _margin(sampling) / core)])
            ceiling = floor + sampling.rooms[1]
        xyz[2] = (xyz[2] - floor / core) * (sampling.height / max(ceiling - floor, core / 10))
    elif sampling.cubes:
        xyz[2] -= scan.floor_and_ceiling[0] / core
    return xyz


def _far_lows(
    scan: StoredScan, place: Place, sampling: Sampling, noise: tuple[int, ...], variation: Variation | None
) -> Array:
    axis = far_axis(sampling) - 0.5
    matrix = variation.matrix if variation else np.eye(3)
    x, y = np.einsum("ij,jmn->imn", np.linalg.inv(matrix[:2, :2]), np.meshgrid(axis, axis, indexing="ij"))
    (east, north), core = place.centre(sampling.core), sampling.core
    z = lowest_at(scan, east + x * core, north + y * core, relief.FAR_PIXEL * sampling.voxel, noise) / core
    lows: Array = matrix[2, 0] * x + matrix[2, 1] * y + matrix[2, 2] * z
    return lows
