"""Octrees with leaf capacity 1: a level's nodes are the occupied cells of its grid, so one sort builds them all."""

import math
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any, Generic

import numpy as np
import torch
from torch import Tensor

from pcnet_cli.cloud import Array
from pcnet_cli.kernels.backend import device_function, kernel
from pcnet_cli.kernels.morton import morton_sort, most_bits
from pcnet_cli.kernels.packing import Packed, Values, like, pack, per_row
from pcnet_cli.kernels.segments import Segments
from pcnet_cli.kernels.vectors import ZERO

POINTS_PER_RUN = 128
ALL_BITS = 2**63 - 1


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
    levels = []
    for level in octree_levels(packed, depth, cell):
        if packed.medians is not None:
            medians = per_row(packed.medians, level.row_splits, len(level.positions))
            level = replace(level, positions=level.positions + medians)
        levels.append(Level(*(like(points, part) for part in vars(level).values())))
    return Octree(tuple(levels))


def voxel_thin(points: Values, size: float, *, row_splits: Any = None) -> Level[Values]:
    """One point per occupied cube of this size: `positions` are the centroids, `parents` each point's cube."""
    return build_octree(points, 0, row_splits=row_splits, cell=size).levels[0]


def segments_of(level: Level[Tensor]) -> Segments:
    return Segments(level.children, level.child_splits, level.parents)


def octree_levels(packed: Packed, depth: int, cell: float | None) -> list[Level[Tensor]]:
    if not 0 <= depth <= most_bits(len(packed)):
        raise ValueError(f"depth must be between 0 and {most_bits(len(packed))} for {len(packed)} cloud(s)")
    origins, cells, bits = _box_grid(packed, depth) if cell is None else _cubic_grid(packed, depth, cell)
    keys, order = morton_sort(packed, origins, cells, bits)
    positions, row_splits, radius = packed.points, packed.row_splits, cells.norm(dim=1) / 2
    levels = []
    for segments in _group(keys, order, depth + 1):
        children, positions = positions, positions.new_empty(len(segments), 3)
        _centroids(len(segments), children, segments.members, segments.splits, positions)
        row_splits = torch.searchsorted(segments.splits, row_splits)
        levels.append(Level(positions, segments.owners, segments.members, segments.splits, row_splits, radius))
        radius = radius + radius
    return levels


def _box_grid(packed: Packed, depth: int) -> tuple[Tensor, Tensor, int]:
    low, high = packed.bounds()
    # A flat cloud has no extent on one axis, and any cell size there gives the same tree.
    return low, ((high - low) / 2**depth).clamp(min=torch.finfo(torch.float32).tiny), depth


def _cubic_grid(packed: Packed, depth: int, cell: float) -> tuple[Tensor, Tensor, int]:
    if not 0 < cell < math.inf:
        raise ValueError(f"the cell size must be positive, not {cell}")
    low, high = packed.bounds()
    root, medians = cell * 2**depth, 0 if packed.medians is None else packed.medians
    origins = (((low.double() + medians) / root).floor() * root - medians).float()
    cells = torch.full_like(low, cell)
    bits = max(depth, int(((high - origins) / cells).max().clamp(max=2**62)).bit_length())
    if bits > most_bits(len(packed)):
        raise ValueError(f"cells of {cell} are too small: a cloud may span {2 ** most_bits(len(packed)):,} of them")
    return origins, cells, bits


def _group(keys: Tensor, order: Tensor, levels: int) -> list[Segments]:
    """Each level's children by node, from the sorted keys: count the nodes that start in each run, scan, then link."""
    runs = -(-len(keys) // POINTS_PER_RUN)
    counts = keys.new_zeros(levels, runs + 1)
    _count_nodes(runs, keys, counts)
    numbers = counts.cumsum(1)
    nodes = numbers[:, -1].tolist()
    children = [len(keys), *nodes[:-1]]

    # All levels share two arrays. Each level's splits end with its number of children.
    parents, splits = keys.new_empty(len(keys) + sum(nodes)), keys.new_zeros(sum(nodes) + levels)
    starts = [list(accumulate(sizes, initial=0)) for sizes in (children, [count + 1 for count in nodes])]
    _link_nodes(runs, keys, order, numbers, keys.new_tensor(starts), parents, splits)
    in_place = torch.arange(nodes[0], device=keys.device)
    members = [order, *(in_place[:count] for count in children[1:])]
    return list(
        map(Segments, members, splits.split([count + 1 for count in nodes]), parents.split([len(keys), *nodes]))
    )


@device_function
def _change(keys: Array, row: int) -> Any:
    """The bits in which a key differs from the one before. It starts a node at each level that these reach."""
    return keys[row] ^ keys[row - 1] if row > 0 else ALL_BITS


@kernel
def _count_nodes(run: int, keys: Array, counts: Array) -> None:
    start, stop = max(run * POINTS_PER_RUN, 1), min((run + 1) * POINTS_PER_RUN, len(keys))
    own, before = keys[start:stop], keys[start - 1 : stop]
    for level in range(len(counts)):
        count = int(run == 0)
        for row in range(len(own)):
            count += (own[row] ^ before[row]) >> 3 * level != 0
        counts[level, run + 1] = count


@kernel
def _link_nodes(
    run: int, keys: Array, order: Array, numbers: Array, starts: Array, parents: Array, splits: Array
) -> None:
    """`numbers[level, run]` is how many nodes of that level start before this run.

    Whether a child starts a node is a coin toss, so nothing branches on it: each child writes itself into the next
    node's slot, and only one that starts it moves on. A node's change waits in `parents` until its own level is linked.
    """
    first, last = run * POINTS_PER_RUN, min((run + 1) * POINTS_PER_RUN, len(keys))
    for level in range(len(numbers)):
        links, above, edges = parents[starts[0, level] :], parents[starts[0, level + 1] :], splits[starts[1, level] :]
        node, stop = numbers[level, run], numbers[level, run + 1]
        for child in range(first, last):
            change = _change(keys, child) if level == 0 else links[child]
            if node < stop:
                edges[node], above[node] = child, change
            node += change >> 3 * level != 0
            links[order[child] if level == 0 else child] = node - 1
        if (run + 1) * POINTS_PER_RUN >= len(keys):
            edges[stop] = last
        first, last = numbers[level, run], stop


@kernel
def _centroids(node: int, children: Array, members: Array, splits: Array, positions: Array) -> None:
    """A segment mean that keeps its three sums in registers. The one for wide rows spends its time setting up loops."""
    x = y = z = ZERO
    for member in range(np.uint64(splits[node]), np.uint64(splits[node + 1])):  # unsigned: no check for wrapping round
        child = children[np.uint64(members[member])]
        x, y, z = x + child[0], y + child[1], z + child[2]
    count = np.float32(splits[node + 1] - splits[node])
    positions[node, 0], positions[node, 1], positions[node, 2] = x / count, y / count, z / count
