"""Octrees with leaf capacity 1: a level's nodes are the occupied cells of its grid, so one sort builds them all."""

import math
from dataclasses import dataclass
from typing import Any, Generic

import numpy as np
import torch
from torch import Tensor

from pcnet_cli.kernels.levels import Stacked, stack_levels
from pcnet_cli.kernels.morton import box_grids, morton_sort, most_bits
from pcnet_cli.kernels.packing import Packed, Values, like, pack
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
    """The octrees of B clouds with N points in all. Lengths are in the unit of the points."""

    levels: tuple[Level[Values], ...]
    """From the leaves up to the roots."""
    keys: Values
    """(N,), sorted: the Morton code of each point's leaf, below the number of its cloud."""
    bits: int
    """Of a code, per axis."""

    @property
    def positions(self) -> list[Values]:
        """(S, 3) for each level: its nodes."""
        return [level.positions for level in self.levels]

    @property
    def parents(self) -> list[Values]:
        """(M,) for each level: the node of each of its children."""
        return [level.parents for level in self.levels]


def build_octree(points: Values, depth: int, *, row_splits: Any = None, cell: float | None = None) -> Octree[Values]:
    """The octree of each cloud in `points` (N, 3): `depth` splits, and so `depth` + 1 levels.

    The root is the cloud's bounding box. With `cell`, the leaves are cubes of that side instead, in the unit of the
    points and on a grid through the origin, and a cloud has as many roots as it needs.
    """
    packed = pack(points, row_splits)
    grids, bits = _grids(packed, depth, cell)
    radii = torch.outer(grids.new_tensor([2.0**level / 2 for level in range(depth + 1)]), grids[:, 3:].norm(dim=1))
    keys, order = morton_sort(packed, grids, bits)
    stacked = stack_levels(packed, keys, order, depth + 1)
    in_place = torch.arange(stacked.nodes[0] if depth else 0, device=keys.device)
    positions, parents, splits, row_splits, radius, children, numbers = (
        like(points, part)
        for part in (
            _placed(stacked, packed),
            stacked.parents,
            stacked.splits,
            stacked.row_splits,
            radii,
            order,
            in_place,
        )
    )
    levels = []
    for level, count in enumerate(stacked.nodes):
        below = len(children)
        levels.append(
            Level(positions[:count], parents[:below], children, splits[: count + 1], row_splits[level], radius[level])
        )
        positions, parents, splits, children = positions[count:], parents[below:], splits[count + 1 :], numbers[:count]
    return Octree(tuple(levels), like(points, keys), bits)


def voxel_thin(points: Values, size: float, *, row_splits: Any = None) -> Level[Values]:
    """One point for each cube that `points` (N, 3) occupy, whose side is `size` in their unit.

    The result's `positions` (S, 3) are the centroids, and its `parents` (N,) each point's cube.
    """
    return build_octree(points, 0, row_splits=row_splits, cell=size).levels[0]


def segments_of(level: Level[Tensor]) -> Segments:
    return Segments(level.children, level.child_splits, level.parents)


def _placed(stacked: Stacked, packed: Packed) -> Tensor:
    """The nodes' positions, in float64 and back where the points were if those have been centred."""
    if packed.medians is None:
        return stacked.positions
    if len(packed) == 1:
        return stacked.positions + packed.medians
    medians, sizes = packed.medians.repeat(len(stacked.nodes), 1), stacked.row_splits.diff().view(-1)
    return stacked.positions + medians.repeat_interleave(sizes, dim=0, output_size=len(stacked.positions))


def _grids(packed: Packed, depth: int, cell: float | None) -> tuple[Tensor, int]:
    """The leaves' grids, and their bits per axis."""
    if not isinstance(depth, int | np.integer) or not 0 <= depth <= most_bits(len(packed)):
        raise ValueError(f"depth must be a whole number from 0 to {most_bits(len(packed))} for {len(packed)} cloud(s)")
    corners = packed.corners()
    if cell is None:
        return box_grids(corners, depth, is_cubic=False), depth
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
