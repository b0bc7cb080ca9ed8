"""What a network is told about each voxel of a block."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor

from pcnet_cli.cloud import Array
from pcnet_cli.datasets import heights, relief
from pcnet_cli.datasets.augmentation import OPTIONAL_FEATURES, Variation
from pcnet_cli.datasets.excerpt import Excerpt
from pcnet_cli.kernels.normals import estimate_normals
from pcnet_cli.kernels.octree import Level, segments_of
from pcnet_cli.kernels.segments import segment_sum
from pcnet_cli.kernels.surfaces import local_surfaces
from pcnet_cli.models.settings import Feature, Sampling

WIDTHS: dict[Feature, int] = {
    "xyz": 3,
    "height": heights.WIDTH,
    "relief": relief.WIDTH,
    "surface": 6,
    "returns": 3,
    "color": 3,
    "normals": 3,
    "planes": 6,
}
BLOCK_FEATURES: tuple[Feature, ...] = ("xyz", "height", "relief", "surface", "returns", "color", "normals")
SURFACE_NEIGHBOURS = 10


def feature_width(features: Iterable[Feature]) -> int:
    return sum(WIDTHS[name] for name in features)


def reach_of(features: Iterable[Feature]) -> int:
    """How many voxels beyond a block its features look."""
    return (heights.REACH + 1) * heights.VOXELS_PER_PIXEL if "height" in features else 1


def features_of(
    excerpt: Excerpt,
    rows: Array,
    returns: Array,
    voxels: Level[Tensor],
    around: Array,
    far: Array | None,
    sampling: Sampling,
    variation: Variation | None,
) -> Tensor:
    """(N, F) for the voxels that hold these rows. `around` (3, M) is every point within reach, in voxels.

    A feature that the scan lacks, or that the variation drops, is all zeros.
    """
    points, side, halo = voxels.positions, sampling.core / sampling.voxel, sampling.halo / sampling.voxel
    absent = set(OPTIONAL_FEATURES).difference(excerpt.scan.setting.features)
    absent.update(variation.dropped if variation else ())

    def feature(name: Feature) -> Tensor:
        if name in absent:
            return points.new_zeros(len(points), WIDTHS[name])
        if name == "xyz":
            return (points - points.new_tensor((side / 2, side / 2, 0))) / (side / 2 + halo)
        if name == "normals":
            return estimate_normals(points)
        if name == "surface":
            return _surface(points)
        if name == "height":
            return torch.from_numpy(heights.height_features(points.numpy().T, around, -halo, side + halo))
        if name == "relief":
            assert far is not None
            return relief.relief_features(points.numpy(), far, -halo)
        values = _colors(excerpt, rows) if name == "color" else _return_kinds(returns)
        means = segment_sum(torch.from_numpy(values), segments_of(voxels), mean=True)
        return variation.recoloured(means) if variation and name == "color" else means

    return torch.cat(list(map(feature, sampling.features)), dim=1)


def _surface(points: Tensor) -> Tensor:
    """What tells a roof from a crown, each brought to about -1 to 1."""
    flatness, thickness, across, rise, reach = local_surfaces(points, SURFACE_NEIGHBOURS).numpy()
    reach += 0.1
    columns = 2 * flatness - 1, np.log(thickness + 0.02) / 2 + 1, 5 * thickness / reach - 1, np.log(reach)
    return torch.from_numpy(np.stack([*columns, np.arcsinh(4 * across), np.arcsinh(4 * rise)], axis=1))


def _colors(excerpt: Excerpt, rows: Array) -> Array:
    """From -1 to 1."""
    colors: Array = excerpt["color"].take(rows, axis=0).astype(np.float32)
    return colors / 128 - 1


def _return_kinds(returns: Array) -> Array:
    """Whether each is the only return of its pulse, an early one, or the last of several."""
    number, count = returns.T
    return np.stack([count <= 1, number < count, (count > 1) & (number >= count)], axis=1).astype(np.float32)
