"""Cuts blocks out of a stored scan: the same code for training and for prediction."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from pcnet_cli import kernels
from pcnet_cli.cloud import Array
from pcnet_cli.datasets.augmentation import Variation
from pcnet_cli.datasets.features import features_of, reach_of
from pcnet_cli.datasets.grid import NUDGE, in_cells
from pcnet_cli.datasets.store import StoredScan
from pcnet_cli.models.settings import Sampling

# Coordinates are rounded down to this share of a voxel. Their float32 sums are then exact, whatever the points' order.
STEPS_PER_VOXEL = 256
TALLEST = 2**13
"""In voxels. Whatever lies farther above or below the block's floor is moved to this distance."""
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


@dataclass(frozen=True)
class Block:
    """N points for a network, from a block's core and halo, and the M points of the scan that lie in the core."""

    points: Tensor
    """(N, 3) float32, in metres from the core's corner and floor."""
    features: Tensor
    """(N, F)"""
    examples: Array
    """(N,): for each, the store's row of a random point among those that it is the mean of."""
    rows: Array
    """(M,) rows of the store."""
    voxels: Array
    """(M,): the voxel of each."""
    centroids: Tensor | None
    """Of all voxels, if the N points are only a draw from them."""

    def owners(self) -> Array:
        """(M,): which of the N points stands for each: its own voxel's, or else the nearest."""
        if self.centroids is None:
            return self.voxels
        needed, own = np.unique(self.voxels, return_inverse=True)
        nearest: Array = kernels.knn(self.points, 1, queries=self.centroids[needed])[0].numpy()[own, 0]
        return nearest


def cut_blocks(
    scan: StoredScan, place: Place, sampling: Sampling, noise: tuple[int, ...], variation: Variation | None = None
) -> list[Block]:
    """The column at a place, or else its cubes: all of them or, for training, one. Empty ones are left out.

    In a LAS file, points with one of the `noise` codes take no part.
    """
    rows = _rows_around(scan, place, sampling, noise, variation)
    xyz, halo = _in_cores(scan, rows, place, sampling, variation), sampling.halo / sampling.core
    if not (in_core := _within(xyz, 0)).any():
        return []
    in_window = _within(xyz, halo) if halo else in_core
    floor = 0 if sampling.height or sampling.cubes else _floor_of(xyz[2, in_window])
    xyz[2] -= floor - NUDGE / sampling.core
    cuts, rng = [(in_window, in_core)], variation.rng if variation else place.rng(sampling.core)
    if sampling.cubes:
        z, levels = xyz[2], np.floor(xyz[2])
        chosen = np.unique(levels[in_core])
        cuts = [
            (in_window & (z >= level - halo) & (z < level + 1 + halo), in_core & (levels == level))
            for level in (rng.choice(chosen, 1) if variation else chosen)
        ]
    around = _in_voxels(xyz, sampling)
    return [_block(scan, rows, around, np.flatnonzero(seen), own, sampling, rng, variation) for seen, own in cuts]


def _block(
    scan: StoredScan,
    rows: Array,
    around: Array,
    inside: Array,
    in_core: Array,
    sampling: Sampling,
    rng: np.random.Generator,
    variation: Variation | None,
) -> Block:
    """Of the points `around` (3, M), in voxels, the network sees those `inside` and labels those `in_core`."""
    voxels = kernels.voxel_thin(torch.from_numpy(np.stack([axis.take(inside) for axis in around], axis=1)), 1.0)
    rows, in_core, points, centroids = rows.take(inside), in_core.take(inside), voxels.positions * sampling.voxel, None
    features = features_of(scan, rows, voxels, around, sampling, variation)
    splits = voxels.child_splits.numpy()
    examples = rows[voxels.children.numpy()[splits[:-1] + (rng.random(len(points)) * np.diff(splits)).astype(int)]]
    if sampling.points and len(points) > sampling.points:
        drawn, centroids = np.sort(rng.choice(len(points), sampling.points, replace=False)), points
        points, features, examples = points[drawn], features[drawn], examples[drawn]
    if variation:
        points = variation.jittered(points)
    return Block(points, features, examples, rows[in_core], voxels.parents.numpy()[in_core], centroids)


def _margin(sampling: Sampling) -> float:
    """How far beyond the core any point matters."""
    return sampling.halo + reach_of(sampling.features) * sampling.voxel


def _floor_of(heights: Array) -> float:
    return float(np.quantile(heights, FLOOR_QUANTILE, method="lower")) if len(heights) else 0


def _rows_around(
    scan: StoredScan, place: Place, sampling: Sampling, noise: tuple[int, ...], variation: Variation | None
) -> Array:
    reach = (sampling.core / 2 + _margin(sampling)) * (variation.reach if variation else 1)
    x, y = (np.add((place.column, place.row), place.shift) + 0.5) * sampling.core
    rows = scan.rows_near(x, y, reach)
    if variation:
        rows = variation.thinned(rows)
    return scan.without(noise, rows)


def _in_cores(scan: StoredScan, rows: Array, place: Place, sampling: Sampling, variation: Variation | None) -> Array:
    """(3, M) float64, in units in which the core spans 0 to 1. Unvaried, that is the test which lists the cells."""
    xyz, core = np.empty((3, len(rows))), sampling.core
    np.subtract(in_cells(scan.columns["x"].take(rows), core, place.shift[0]), place.column, out=xyz[0])
    np.subtract(in_cells(scan.columns["y"].take(rows), core, place.shift[1]), place.row, out=xyz[1])
    np.divide(scan.columns["z"].take(rows), core, out=xyz[2])
    if sampling.height:
        floor, ceiling = scan.floor_and_ceiling
        if sampling.rooms and not sampling.is_room_high(ceiling - floor):
            # No ceiling, or more than a room: scaling by its own height would stretch or flatten everything.
            floor = core * _floor_of(xyz[2, _within(xyz, _margin(sampling) / core)])
            ceiling = floor + sampling.rooms[1]
        xyz[2] = (xyz[2] - floor / core) * (sampling.height / max(ceiling - floor, core / 10))
    elif sampling.cubes:
        xyz[2] -= scan.floor_and_ceiling[0] / core
    if variation:
        xyz[:2] -= 0.5
        xyz = np.einsum("ij,jn->in", variation.matrix, xyz)
        xyz[:2] += 0.5
    return xyz


def _within(xyz: Array, margin: float) -> Array:
    x, y, _ = xyz
    inside: Array = (x >= -margin) & (x < 1 + margin) & (y >= -margin) & (y < 1 + margin)
    return inside


def _in_voxels(xyz: Array, sampling: Sampling) -> Array:
    xyz *= sampling.core / sampling.voxel * STEPS_PER_VOXEL
    steps: Array = np.floor(xyz, out=xyz).astype(np.float32)
    steps /= STEPS_PER_VOXEL
    steps[2].clip(-TALLEST, TALLEST, out=steps[2])
    return steps
