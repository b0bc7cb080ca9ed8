"""Octrees with leaf capacity 1: a level's nodes are the occupied cells of its grid, so one sort builds them all."""

import math
from dataclasses import dataclass, replace
from typing import Any, Generic

import numpy as np
import torch
from torch import Tensor

from pcnet_cli.kernels.levels import stack_levels
from pcnet_cli.kernels.morton import box_grids, morton_sort, most_bits
from pcnet_cli.kernels.packing import Packed, Values, like, pack, per_row
from pcnet_cli.kernels.segments import Segments


@dataclass(frozen=True)
class Level(Generic[Values]):
    """S nodes in Morton order, and their M children: the nodes of the level before, or the points."""

    positions: Values
    """(S, 3): the mean of each node's children."""
    parents: Values
    """(M,): each child's node."""
    children: Values
    """(M,): the children, node by node."""
    child_splits: Values
    """(S + 1,): where each node starts in `children`."""
    row_splits: Values
    """(B + 1,): where each cloud starts among the nodes."""
    radius: Values
    """(B,): half the diagonal of a cell."""


@dataclass(frozen=True)
class Octree(Generic[Values]):
    levels: tuple[Level[Values], ...]
    """From the leaves up to the roots."""

    @property
    def positions(self) -> list[Values]:
        return [level.positions for level in self.levels]

    @property
    def parents(self) -> list[Values]:
        return [level.parents for level in self.levels]


def build_octree(points: Values, depth: int, *, row_splits: Any = None, cell: float | None = None) -> Octree[Values]:
    """The octree of each cloud in `points` (N, 3): `depth` splits, and so `depth` + 1 levels.

    The root is the cloud's bounding box. With `cell`, the leaves are cubes of that size instead, on a grid through
    the origin, and a cloud has as many roots as it needs.
    """
    packed = pack(points, row_splits)
    levels = octree_levels(packed, depth, cell)
    if packed.medians is not None:
        for index, level in enumerate(levels):
            medians = per_row(packed.medians, level.row_splits, len(level.positions))
            levels[index] = replace(level, positions=level.positions + medians)
    return Octree(tuple(Level(*[like(points, part) for part in vars(level).values()]) for level in levels))


def voxel_thin(points: Values, size: float, *, row_splits: Any = None) -> Level[Values]:
    """One point per occupied cube of this size: `positions` are the centroids, `parents` each point's cube."""
    return build_octree(points, 0, row_splits=row_splits, cell=size).levels[0]


def segments_of(level: Level[Tensor]) -> Segments:
    return Segments(level.children, level.child_splits, level.parents)


def octree_levels(packed: Packed, depth: int, cell: float | None) -> list[Level[Tensor]]:
    if not isinstance(depth, int | np.integer) or not 0 <= depth <= most_bits(len(packed)):
        raise ValueError(f"depth must be a whole number from 0 to {most_bits(len(packed))} for {len(packed)} cloud(s)")
    corners = packed.corners()
    if cell is None:
        grids, bits = box_grids(corners, depth, is_cubic=False), depth
    else:
        grids, bits = _cubic_grids(packed, corners, depth, cell)
    stacked = stack_levels(packed, *morton_sort(packed, grids, bits), depth + 1)
    radii = torch.outer(grids.new_tensor([2.0**level / 2 for level in range(depth + 1)]), grids[:, 3:].norm(dim=1))
    return list(map(Level, *vars(stacked).values(), radii.unbind()))


def _cubic_grids(packed: Packed, corners: Tensor, depth: int, cell: float) -> tuple[Tensor, int]:
    if not 0 < cell < math.inf:
        raise ValueError(f"the cell size must be positive, not {cell}")
    low, negated_high = corners.nan_to_num(posinf=0).split(3, dim=1)
    root, medians = cell * 2**depth, 0 if packed.medians is None else packed.medians
    origins = (((low.double() + medians) / root).floor() * root - medians).float()
    cells = torch.full_like(low, cell)
    bits = max(depth, int(((-negated_high - origins) / cells).max().clamp(max=2**62)).bit_length())
    if bits > most_bits(len(packed)):
        raise ValueError(f"cells of {cell} are too small: a cloud may span {2 ** most_bits(len(packed)):,} of them")
    return torch.cat([origins, cells], 1), bits
