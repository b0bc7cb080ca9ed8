"""Cuts blocks out of a stored scan: the same code for training and for prediction."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from pcnet_cli import kernels
from pcnet_cli.cloud import Array
from pcnet_cli.datasets.augmentation import Variation
from pcnet_cli.datasets.excerpt import Excerpt
from pcnet_cli.datasets.features import features_of
from pcnet_cli.datasets.grid import NUDGE
from pcnet_cli.datasets.patches import Patch, Place, floor_of, read_patch, within
from pcnet_cli.datasets.store import StoredScan
from pcnet_cli.kernels.octree import Level
from pcnet_cli.models.settings import Sampling

# Coordinates are rounded down to this share of a voxel. Their float32 sums are then exact, whatever the points' order.
STEPS_PER_VOXEL = 256
TALLEST = 2**13
"""In voxels. Whatever lies farther above or below the block's floor is moved to this distance."""


@dataclass(frozen=True)
class Block:
    """N points for a network, from a block's core and halo, and the M points that lie in the core."""

    points: Tensor
    """(N, 3) float32, in metres from the core's corner and floor."""
    features: Tensor
    """(N, F)"""
    labels: Array | None
    """(N,), in training: for each, that of a random point among those that it is the mean of."""
    excerpt: Excerpt
    rows: Array
    """(M,) in the excerpt."""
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


def cut_blocks(scan: StoredScan, place: Place, sampling: Sampling, noise: tuple[int, ...]) -> list[Block]:
    """The column at a place, or else its cubes. Empty ones are left out."""
    patch = read_patch(scan, place, sampling, noise)
    patch.excerpt.forget()  # the blocks outlive the patch, and would keep its points in memory
    return blocks_of(patch, sampling, place.rng(sampling.core))


def blocks_of(
    patch: Patch, sampling: Sampling, rng: np.random.Generator, variation: Variation | None = None
) -> list[Block]:
    """Uses up the patch. With a variation, which is for training, one of a column's cubes is drawn."""
    excerpt, xyz, halo = patch.excerpt, patch.xyz, sampling.halo / sampling.core
    in_core = within(xyz, 0)
    if not (in_core & (patch.rows < excerpt.own)).any():
        return []
    in_window = within(xyz, halo)
    floor = (0 if sampling.height or sampling.cubes else floor_of(xyz[2, in_window])) - NUDGE / sampling.core
    xyz[2] -= floor
    cuts = [(in_window, in_core)]
    if sampling.cubes:
        z, levels = xyz[2], np.floor(xyz[2])
        chosen = np.unique(levels[in_core])
        cuts = [
            (in_window & (z >= level - halo) & (z < level + 1 + halo), in_core & (levels == level))
            for level in (rng.choice(chosen, 1) if variation else chosen)
        ]
    around = _in_voxels(xyz, sampling)
    around[2].clip(-TALLEST, TALLEST, out=around[2])
    far = None if patch.far is None else _in_voxels(patch.far - floor, sampling)

    def block(inside: Array, in_core: Array) -> Block:
        """The network sees the points `inside`, and labels those `in_core`."""
        voxels = kernels.voxel_thin(torch.from_numpy(np.stack([axis.take(inside) for axis in around], axis=1)), 1.0)
        rows, in_core, returns = patch.rows.take(inside), in_core.take(inside), patch.returns.take(inside, 0)
        points = voxels.positions * sampling.voxel
        features = features_of(excerpt, rows, returns, voxels, around, far, sampling, variation)
        labels = None if patch.labels is None else patch.labels[inside[_one_of_each(voxels, rng)]]
        centroids = None
        if sampling.points and len(points) > sampling.points:
            drawn = np.sort(rng.choice(len(points), sampling.points, replace=False))
            centroids, points, features = points, points[drawn], features[drawn]
            labels = None if labels is None else labels[drawn]
        if variation:
            points = variation.jittered(points)
        return Block(points, features, labels, excerpt, rows[in_core], voxels.parents.numpy()[in_core], centroids)

    return [block(np.flatnonzero(seen), own) for seen, own in cuts]


def _one_of_each(voxels: Level[Tensor], rng: np.random.Generator) -> Array:
    splits = voxels.child_splits.numpy()
    points: Array = voxels.children.numpy()[splits[:-1] + (rng.random(len(splits) - 1) * np.diff(splits)).astype(int)]
    return points


def _in_voxels(xyz: Array, sampling: Sampling) -> Array:
    xyz *= sampling.core / sampling.voxel * STEPS_PER_VOXEL
    steps: Array = np.floor(xyz, out=xyz).astype(np.float32)
    steps /= STEPS_PER_VOXEL
    return steps
