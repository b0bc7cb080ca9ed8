"""Cuts one block out of a stored scan: the same code for training and for prediction."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from pcnet_cli.cloud import Array
from pcnet_cli.datasets import heights
from pcnet_cli.datasets.augmentation import Variation
from pcnet_cli.datasets.grid import NUDGE, in_cells
from pcnet_cli.datasets.store import StoredScan
from pcnet_cli.kernels.octree import segments_of, voxel_thin
from pcnet_cli.kernels.segments import Segments, segment_sum
from pcnet_cli.models.settings import Feature, Sampling

FEATURE_WIDTHS: dict[Feature, int] = {"xyz": 3, "height": heights.WIDTH, "returns": 3, "color": 3}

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


@dataclass(frozen=True)
class Block:
    """The M points of a scan that lie in a block, thinned to N."""

    points: Tensor
    """(N, 3) float32, in metres from the block's corner and floor."""
    features: Tensor
    """(N, F)"""
    rows: Array
    """(M,): their rows in the store."""
    voxels: Segments
    """Those M rows, by the thinned point that stands for them."""


def feature_width(features: Iterable[Feature]) -> int:
    return sum(FEATURE_WIDTHS[name] for name in features)


def cut_block(
    scan: StoredScan, place: Place, sampling: Sampling, noise: tuple[int, ...], variation: Variation | None = None
) -> Block | None:
    """None if no point lies there. In a LAS file, points with one of the `noise` codes take no part."""
    rows = _rows_around(scan, place, sampling, noise, variation)
    xyz = _in_cores(scan, rows, place, sampling.core, variation)
    x, y, z = xyz
    inside = np.flatnonzero((x >= 0) & (x < 1) & (y >= 0) & (y < 1))
    if not len(inside):
        return None
    side = sampling.core / sampling.voxel
    z -= np.quantile(z[inside], FLOOR_QUANTILE, method="lower") - NUDGE / sampling.core
    xyz *= side * STEPS_PER_VOXEL
    around = np.floor(xyz, out=xyz).astype(np.float32)
    around /= STEPS_PER_VOXEL
    around[2].clip(-TALLEST, TALLEST, out=around[2])

    thinned = voxel_thin(torch.from_numpy(np.stack([axis[inside] for axis in around], axis=1)), 1.0)
    points, voxels, rows = thinned.positions, segments_of(thinned), rows[inside]
    absent = {"color", "returns"}.difference(scan.survey.features).union(variation.dropped if variation else ())

    def feature(name: Feature) -> Tensor:
        if name in absent:
            return points.new_zeros(len(points), FEATURE_WIDTHS[name])
        if name == "xyz":
            return points / (side / 2) - points.new_tensor((1, 1, 0))
        if name == "height":
            return torch.from_numpy(heights.height_features(points.numpy().T, around, side))
        values = (_colors if name == "color" else _return_kinds)(scan, rows)
        return segment_sum(torch.from_numpy(values), voxels, mean=True)

    return Block(points * sampling.voxel, torch.cat(list(map(feature, sampling.features)), dim=1), rows, voxels)


def _rows_around(
    scan: StoredScan, place: Place, sampling: Sampling, noise: tuple[int, ...], variation: Variation | None
) -> Array:
    margin = (heights.REACH + 1) * heights.VOXELS_PER_PIXEL if "height" in sampling.features else 1
    reach = (sampling.core / 2 + margin * sampling.voxel) * (variation.reach if variation else 1)
    x, y = (
        (cell + shift + 0.5) * sampling.core for cell, shift in zip((place.column, place.row), place.shift, strict=True)
    )
    rows = scan.rows_near(x, y, reach)
    if variation:
        rows = variation.thinned(rows)
    for code in noise:
        if scan.survey.asprs and code in scan.survey.codes:
            rows = rows[scan.columns["codes"].take(rows) != code]
    return rows


def _in_cores(scan: StoredScan, rows: Array, place: Place, core: float, variation: Variation | None) -> Array:
    """(3, M) float64, in units in which the block spans 0 to 1. Unvaried, that is the test which lists the cells."""
    xyz = np.empty((3, len(rows)))
    np.subtract(in_cells(scan.columns["x"].take(rows), core, place.shift[0]), place.column, out=xyz[0])
    np.subtract(in_cells(scan.columns["y"].take(rows), core, place.shift[1]), place.row, out=xyz[1])
    np.divide(scan.columns["z"].take(rows), core, out=xyz[2])
    if variation:
        xyz[:2] -= 0.5
        xyz = np.einsum("ij,jn->in", variation.matrix, xyz)
        xyz[:2] += 0.5
    return xyz


def _colors(scan: StoredScan, rows: Array) -> Array:
    """From -1 to 1."""
    colors: Array = (scan.columns["color"].take(rows, axis=0) >> (scan.survey.color_bits - 8)).astype(np.float32)
    return colors / 128 - 1


def _return_kinds(scan: StoredScan, rows: Array) -> Array:
    """Whether each is the only return of its pulse, an early one, or the last of several."""
    number, count = scan.columns["returns"].take(rows, axis=0).T
    return np.stack([count <= 1, number < count, (count > 1) & (number >= count)], axis=1).astype(np.float32)
