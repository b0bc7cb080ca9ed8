"""The index behind every search: points in Morton order under a binary tree of tight boxes.

A node splits where its Morton keys first differ, so each level of the octree is three of this tree. With leaves
numbered along the curve, the split before leaf i makes nodes 2i and 2i + 1, and a cloud's first leaf numbers its root.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from pcnet_cli.cloud import Array
from pcnet_cli.kernels.backend import device_function, empty, kernel
from pcnet_cli.kernels.morton import SMALLEST_CELL, box_grids, morton_sort
from pcnet_cli.kernels.packing import Packed, cloud_of, pack
from pcnet_cli.kernels.segments import invert
from pcnet_cli.kernels.sorting import KEY_BITS
from pcnet_cli.kernels.vectors import INFINITY, row_of

LEAF_SIZES = {"cpu": 64, "cuda": 32}
"""At most. A CPU reads 16 points at a time, so it is sooner done with a leaf than with the nodes above smaller ones."""
CROWD = 32
LEAVES_PER_BLOCK = 64
LARGEST_COORDINATE = 1e15

START, STOP, CHILD, PARENT = range(4)
LOWEST_INDEX, BOX_SIZE = 6, 7


@dataclass(frozen=True)
class Sorted:
    """A batch in Morton order, cloud by cloud."""

    coordinates: Tensor
    """(3, N) float32."""
    indices: Tensor
    """(N,): the row of the packed array that each came from."""
    row_splits: Tensor
    """(B + 1,)"""

    def __len__(self) -> int:
        return len(self.indices)

    @property
    def arrays(self) -> tuple[Tensor, ...]:
        return self.coordinates, self.indices, self.row_splits


@dataclass(frozen=True)
class SearchTree:
    """Build it once for any number of searches among the same points."""

    packed: Packed
    points: Sorted
    roots: Tensor
    """(B + 1,): each cloud's root, which is the first of its nodes. An empty cloud has none."""
    boxes: Tensor
    """(nodes, 7) float32: the minima of x, y, z, -x, -y, -z and the index over a node's points."""
    links: Tensor
    """(nodes, 4) int32: START and STOP among the sorted points, the first CHILD (-1 in a leaf), and the PARENT."""

    @classmethod
    def build(cls, points: Any, row_splits: Any = None) -> Self:
        return cls.over(pack(points, row_splits))

    @classmethod
    def over(cls, packed: Packed) -> Self:
        keys, order = spatial_sort(packed)

        is_edge = keys.new_zeros(len(keys) + 1, dtype=torch.bool).index_fill_(0, packed.row_splits, True)
        size = LEAF_SIZES[keys.device.type]
        _mark_leaf_edges(-(-len(keys) // size), keys, size, is_edge)
        edges = is_edge.nonzero().view(-1)
        first_leaves, leaves = torch.searchsorted(edges, packed.row_splits), len(edges) - 1

        coordinates = empty(packed.points, 3, len(order))
        leaf_boxes = coordinates.new_full((leaves // LEAVES_PER_BLOCK + 1, LEAVES_PER_BLOCK, BOX_SIZE), torch.inf)
        _fill_leaves(leaves, packed.points, order, edges, coordinates, leaf_boxes)

        # Boxes of whole blocks of leaves spare the nodes near the root a long loop.
        leaf_keys, block_boxes = keys.index_select(0, edges[:-1]), leaf_boxes.amin(1)
        boxes, links = leaf_boxes.new_empty(2 * leaves, BOX_SIZE), keys.new_empty(2 * leaves, 4, dtype=torch.int32)
        _make_nodes(leaves, leaf_keys, edges, first_leaves, leaf_boxes, block_boxes, boxes, links)
        return cls(packed, Sorted(coordinates, order, packed.row_splits), 2 * first_leaves, boxes, links)

    @cached_property
    def positions(self) -> Tensor:
        """(N,): each point's place among the sorted ones."""
        return invert(self.points.indices)

    @property
    def arrays(self) -> tuple[Tensor, ...]:
        """What a kernel takes to walk the tree: coordinates, indices, roots, boxes and links."""
        return self.points.coordinates, self.points.indices, self.roots, self.boxes, self.links


def searchable_corners(packed: Packed) -> Tensor:
    corners = packed.corners()
    if corners.min().item() < -LARGEST_COORDINATE:
        raise ValueError(f"coordinates must stay below {LARGEST_COORDINATE:g}, or their squares overflow")
    return corners


def spatial_sort(packed: Packed) -> tuple[Tensor, Tensor]:
    """Morton keys on cubic cells, and the order. Crowded cells are sorted again inside, on a grid of their own."""
    bits = max((KEY_BITS - len(packed.points).bit_length() - (len(packed) - 1).bit_length()) // 3, 1)
    grids = box_grids(searchable_corners(packed), bits, is_cubic=True)
    keys, order = morton_sort(packed, grids, bits)
    if (keys[CROWD:] == keys[:-CROWD]).any():
        cell_keys, sizes = keys.unique_consecutive(return_counts=True)
        is_crowded = (sizes > CROWD) & (grids[cell_keys >> 3 * bits, 3] > SMALLEST_CELL)  # not mere duplicates
        if is_crowded.any():
            rows = is_crowded.repeat_interleave(sizes, output_size=len(keys)).nonzero().view(-1)
            crowds = Packed(packed.points[order[rows]], torch.cat([sizes.new_zeros(1), sizes[is_crowded].cumsum(0)]))
            order[rows] = order[rows[spatial_sort(crowds)[1]]]
    return keys, order


@device_function
def _split(keys: Array, first: int, last: int) -> int:
    """Where the highest bit that differs in keys[first] to keys[last] turns 1. Equal keys split at a round number."""
    lowest, highest = keys[first], keys[last]
    if lowest == highest:
        while last & (last - 1) > first:
            last &= last - 1
        return last
    while last - first > 1:
        middle = (first + last) >> 1
        if keys[middle] ^ lowest < keys[middle] ^ highest:
            first = middle
        else:
            last = middle
    return last


@device_function
def _reach(keys: Array, inside: int, across: int, end: int) -> int:
    """Going from `inside` away from `across`, the first that is no longer on its side of their split, or `end`."""
    start, step = inside, inside - across
    beyond = inside + step
    while (end - beyond) * step > 0 and _is_nearer(keys, beyond, start, across):
        inside, beyond = beyond, 2 * beyond - start
    if (end - beyond) * step < 0:
        beyond = end
    while abs(beyond - inside) > 1:
        middle = (inside + beyond) >> 1
        inside, beyond = (middle, beyond) if _is_nearer(keys, middle, start, across) else (inside, middle)
    return beyond


@device_function
def _is_nearer(keys: Array, one: int, other: int, across: int) -> Any:
    """Whether `one` parts from `other` at a lower bit than `across` does. Among equal keys, numbers decide."""
    near, far = keys[one] ^ keys[other], keys[across] ^ keys[other]
    if not near | far:
        near, far = one ^ other, across ^ other
    return near < far and near < near ^ far


@kernel
def _mark_leaf_edges(run: int, keys: Array, size: int, is_edge: Array) -> None:
    """Split every window of points that is too long for a leaf. Those that start before a split share it."""
    first = run * size
    while first < min((run + 1) * size, len(keys) - size):
        first = _split(keys, first, first + size)
        is_edge[first] = True


@kernel
def _fill_leaves(leaf: int, points: Array, order: Array, edges: Array, coordinates: Array, leaf_boxes: Array) -> None:
    box, lowest_index = (INFINITY, INFINITY, INFINITY, INFINITY, INFINITY, INFINITY), len(points)
    for position in range(np.uint64(edges[leaf]), np.uint64(edges[leaf + 1])):
        index = order[position]
        x, y, z = row_of(points, np.uint64(index))
        coordinates[0, position], coordinates[1, position], coordinates[2, position] = x, y, z
        box = min(box[0], x), min(box[1], y), min(box[2], z), min(box[3], -x), min(box[4], -y), min(box[5], -z)
        lowest_index = min(lowest_index, index)
    own = leaf_boxes[leaf // LEAVES_PER_BLOCK, leaf % LEAVES_PER_BLOCK]
    own[0], own[1], own[2], own[3], own[4], own[5] = box
    own[LOWEST_INDEX] = np.float32(lowest_index - (lowest_index >> 23))  # never rounded up


@kernel
def _make_nodes(
    leaf: int,
    keys: Array,
    edges: Array,
    first_leaves: Array,
    leaf_boxes: Array,
    block_boxes: Array,
    boxes: Array,
    links: Array,
) -> None:
    """Make the node on either side of the split before this leaf."""
    cloud = cloud_of(leaf, first_leaves)
    first, middle, stop = first_leaves[cloud], first_leaves[cloud + 1], first_leaves[cloud + 1]  # a root has no sibling
    if leaf > first:
        first, middle, stop = _reach(keys, leaf - 1, leaf, first - 1) + 1, leaf, _reach(keys, leaf, leaf - 1, stop)
    for node, begin, end in ((2 * leaf, first, middle), (2 * leaf + 1, middle, stop)):
        child = 2 * _split(keys, begin, end - 1) if end - begin > 1 else -1
        links[node, START], links[node, STOP], links[node, CHILD] = edges[begin], edges[end], child
        if child >= 0:
            links[child, PARENT] = links[child + 1, PARENT] = node
        _unite_boxes(leaf_boxes, block_boxes, begin, end, boxes[node])


@device_function
def _unite_boxes(leaf_boxes: Array, block_boxes: Array, leaf: int, stop: int, union: Array) -> None:
    lowest = INFINITY, INFINITY, INFINITY, INFINITY, INFINITY, INFINITY, INFINITY
    while leaf < stop:
        block, place = leaf // LEAVES_PER_BLOCK, leaf % LEAVES_PER_BLOCK
        is_whole = place == 0 and leaf + LEAVES_PER_BLOCK <= stop
        box = block_boxes[block] if is_whole else leaf_boxes[block, place]
        a, b, c, d, e, f, g = lowest
        lowest = (
            min(a, box[0]),
            min(b, box[1]),
            min(c, box[2]),
            min(d, box[3]),
            min(e, box[4]),
            min(f, box[5]),
            min(g, box[6]),
        )
        leaf += LEAVES_PER_BLOCK if is_whole else 1
    union[0], union[1], union[2], union[3], union[4], union[5], union[6] = lowest
