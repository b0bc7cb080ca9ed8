"""Octrees with leaf capacity 1: a level's nodes are the occupied cells of its grid, so one sort builds them all."""

import math
from dataclasses import dataclass, replace
from typing import Any, Generic

import numpy as np
import torch
from torch import Tensor

from pcnet_cli.cloud import Array
from pcnet_cli.kernels.backend import device_function, empty, kernel
from pcnet_cli.kernels.backend.simd import append_exactly, counting, how_many, load, store_until, width
from pcnet_cli.kernels.morton import box_grids, morton_sort, most_bits
from pcnet_cli.kernels.packing import Packed, Values, cloud_of, like, pack, parts_of, per_row
from pcnet_cli.kernels.segments import Segments
from pcnet_cli.kernels.vectors import ONE, ZERO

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
    if not 0 <= depth <= most_bits(len(packed)):
        raise ValueError(f"depth must be between 0 and {most_bits(len(packed))} for {len(packed)} cloud(s)")
    corners = packed.corners()
    grids, bits = (
        (box_grids(corners, depth, is_cubic=False), depth)
        if cell is None
        else _cubic_grids(packed, corners, depth, cell)
    )
    changes, order, numbers = _count(*morton_sort(packed, grids, bits), depth + 1)
    nodes = numbers[:, -1].tolist()
    children = [len(order), *nodes[:-1]]

    # All levels share their arrays, and `starts` tells where each begins. A level's splits have one entry more.
    starts = torch.from_numpy(np.cumsum([[0, *children], [0, *nodes]], axis=1)).to(order.device)
    splits, parents = empty(order, sum(nodes) + len(nodes)), empty(order, sum(children))
    positions, row_splits = empty(grids, sum(nodes), 3), order.new_empty(len(nodes), len(packed) + 1)
    if not len(order):
        splits.zero_()
    _split_levels(numbers.shape[1] - 1, changes, numbers, starts, splits)
    shared = packed.points, order, starts, splits, parents, positions
    for level, count in enumerate(children):
        # Levels follow one another, so each needs a launch of its own, until one thread can do all the rest.
        parts = 1 if count < (64 if order.is_cuda else 16_384) else count // (4 if order.is_cuda else 2048)
        _place_nodes(parts, level, level + 1 if parts > 1 else len(nodes), parts, *shared)
        if parts == 1:
            break
    _cloud_starts(len(packed) + 1, packed.row_splits, starts, splits, row_splits)

    in_place = torch.arange(nodes[0] if depth else 0, device=order.device)
    radii = torch.outer(grids.new_tensor([2.0 ** (level - 1) for level in range(depth + 1)]), grids[:, 3:].norm(dim=1))
    members = [order, *(in_place[:count] for count in children[1:])]
    by_level = (
        positions.split_with_sizes(nodes),
        parents.split_with_sizes(children),
        members,
        splits.split_with_sizes([n + 1 for n in nodes]),
    )
    return list(map(Level, *by_level, row_splits.unbind(), radii.unbind()))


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


def _count(keys: Tensor, order: Tensor, levels: int) -> tuple[Tensor, Tensor, Tensor]:
    """The changes, the order, and (levels, runs + 1): how many nodes start before each run of sorted points."""
    runs = parts_of(keys) if len(keys) else 0
    changes, counts = empty(keys, len(keys)), keys.new_zeros(levels, runs + 1)
    _count_nodes(runs, keys, changes, counts)
    return changes, order, counts.cumsum(1)


@kernel
def _count_nodes(run: int, keys: Array, changes: Array, counts: Array) -> None:
    """A change is the bits in which a key differs from the last. It starts a node at each level that it reaches."""
    runs = counts.shape[1] - 1
    start, stop = len(keys) * run // runs, len(keys) * (run + 1) // runs
    for row in range(max(start, 1), stop, width()):
        store_until(changes, row, stop, load(keys, row, stop, 0) ^ load(keys, row - 1, stop, 0))
    if run == 0:
        changes[0] = ALL_BITS
    for level in range(len(counts)):
        count = 0
        for row in range(start, stop, width()):
            count += how_many(load(changes, row, stop, 0) >> 3 * level > 0)
        counts[level, run + 1] = count


@kernel
def _split_levels(run: int, changes: Array, numbers: Array, starts: Array, splits: Array) -> None:
    """List the children that start a node, and keep only their changes for the level above."""
    runs = numbers.shape[1] - 1
    first, last = len(changes) * run // runs, len(changes) * (run + 1) // runs
    own = changes[first:last]
    for level in range(len(numbers)):
        edges, node, kept = splits[starts[1, level] + level :], numbers[level, run], 0
        for child in range(0, last - first, width()):
            some = load(own, child, last - first, 0)
            is_start = some >> 3 * level > 0
            node = append_exactly(edges, node, counting(first + child), is_start)
            kept = append_exactly(own, kept, some, is_start)
        if run == runs - 1:
            edges[node] = last
        first, last = numbers[level, run], node


@kernel
def _place_nodes(
    part: int, first_level: int, stop_level: int, parts: int,
    points: Array, order: Array, starts: Array, splits: Array, parents: Array, positions: Array,
) -> None:  # fmt: skip
    for level in range(first_level, stop_level):
        count, edges = starts[1, level + 1] - starts[1, level], splits[starts[1, level] + level :]
        nodes = count * part // parts, count * (part + 1) // parts
        links, means = parents[starts[0, level] :], positions[starts[1, level] :]
        if level:
            _average(nodes, edges, None, positions[starts[1, level - 1] :], links, means)
        else:
            _average(nodes, edges, order, points, links, means)


@device_function
def _average(
    nodes: tuple[int, int], edges: Array, order: Array | None, children: Array, links: Array, means: Array
) -> None:
    """Whether a child starts a node is a coin toss, so nothing branches on it: each writes its node's mean so far."""
    node, x, y, z, count = nodes[0] - 1, ZERO, ZERO, ZERO, ZERO
    for member in range(edges[nodes[0]], edges[nodes[1]]):
        child = np.uint64(member if order is None else order[np.uint64(member)])
        is_start = member == edges[np.uint64(node + 1)]
        node, kept = node + is_start, np.float32(not is_start)
        x, y, z = x * kept + children[child, 0], y * kept + children[child, 1], z * kept + children[child, 2]
        count, mean = count * kept + ONE, means[np.uint64(node)]
        links[child], mean[0], mean[1], mean[2] = node, x / count, y / count, z / count


@kernel
def _cloud_starts(cloud: int, first_rows: Array, starts: Array, splits: Array, row_splits: Array) -> None:
    first = first_rows[cloud]
    for level in range(len(row_splits)):
        edges = splits[starts[1, level] + level : starts[1, level + 1] + level + 1]
        first = len(edges) - 1 if first == edges[-1] else cloud_of(first, edges)
        row_splits[level, cloud] = first
