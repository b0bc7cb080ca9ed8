"""The spherical kernel's 49 bins: the centre, and 8 sectors × 2 hemispheres × 3 shells."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pcnet_cli.cloud import Array
from pcnet_cli.kernels.backend import device_function, kernel
from pcnet_cli.kernels.octree import Level
from pcnet_cli.kernels.packing import Values, as_tensor, as_vectors, cloud_of, like

SECTORS, HEMISPHERES, SHELLS = 8, 2, 3
BINS = 1 + SECTORS * HEMISPHERES * SHELLS

SELF_RADIUS = np.float32(1e-3)
SNAP = np.float32(1e-4)


def spherical_bins(deltas: Values, radius: Any) -> Values:
    """The bins (N,), 0 to 48, of the offsets `deltas` (N, 3). `radius`, in their unit, is one number or (N,)."""
    offsets = as_vectors(deltas, "deltas").float()
    radii = as_tensor(radius).to(offsets)
    if radii.shape not in ((), (1,), (len(offsets),)) or not (radii > 0).all():
        raise ValueError("radius must be one positive number, or one for each offset")
    bins = torch.empty_like(offsets[:, 0], dtype=torch.int64)
    _offset_bins(len(bins), offsets, radii.reshape(-1).contiguous(), bins)
    return like(deltas, bins)


def child_bins(children: Tensor, level: Level[Tensor]) -> Tensor:
    """The bin of each of a level's children, whose positions are `children` (M, 3), around its parent."""
    if children.shape != (len(level.parents), 3):
        raise ValueError(f"this level has {len(level.parents)} children, not the {len(children)} given")
    bins = torch.empty_like(level.parents)
    _child_bins(len(bins), children.contiguous(), level.parents, level.positions, level.row_splits, level.radius, bins)
    return bins


@device_function
def spherical_bin(dx: float, dy: float, dz: float, radius: float) -> int:
    """Bin of a child at (dx, dy, dz) from its parent: 0 is the parent itself, then azimuth, elevation, shell."""
    distance = math.sqrt(dx * dx + dy * dy + dz * dz)
    if distance < SELF_RADIUS * radius or radius == 0:
        return 0
    # On a flat face an offset lies on a bin's edge, and rounding must not pick the side.
    dx, dy, dz = _snap(dx, radius), _snap(dy, radius), _snap(dz, radius)
    # A cell's corners can lie outside the sphere; they join the outer shell.
    shell = int(min(np.float32(SHELLS) * distance / radius, np.float32(SHELLS - 1)))
    return 1 + _azimuth_sector(dx, dy) + SECTORS * (int(dz >= 0) + HEMISPHERES * shell)


@device_function
def _snap(offset: float, radius: float) -> Any:
    return np.float32(0) if abs(offset) < SNAP * radius else offset


@device_function
def _azimuth_sector(dx: float, dy: float) -> int:
    """min(7, floor(4 (atan2(dy, dx) + π) / π)), by comparisons."""
    if dy == 0:
        return 4 if dx >= 0 else 7
    # Half a turn takes the lower half-plane to the upper.
    x, y = (dx, dy) if dy > 0 else (-dx, -dy)
    return 4 * int(dy > 0) + int(x <= y) + int(x <= 0) + int(x <= -y)


@kernel
def _offset_bins(row: int, offsets: Array, radii: Array, bins: Array) -> None:
    bins[row] = spherical_bin(offsets[row, 0], offsets[row, 1], offsets[row, 2], radii[min(row, len(radii) - 1)])


@kernel
def _child_bins(
    row: int, children: Array, parents: Array, nodes: Array, row_splits: Array, radii: Array, bins: Array
) -> None:
    child, parent = children[row], nodes[parents[row]]
    radius = radii[cloud_of(parents[row], row_splits)]
    bins[row] = spherical_bin(child[0] - parent[0], child[1] - parent[1], child[2] - parent[2], radius)
