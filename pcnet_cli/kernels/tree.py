"""The index behind every search: points in Morton order under a binary tree of tight boxes.

A node splits where its Morton keys first differ, so each level of the octree is three of this tree. With leaves
numbered along the curve, the split before leaf i makes nodes 2i and 2i + 1, and a cloud's first leaf numbers its root.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from pcnet_cli.cloud import Array
from pcnet_cli.kernels.backend import device_function, kernel
from pcnet_cli.kernels.morton import KEY_BITS, morton_sort
from pcnet_cli.kernels.packing import Packed, cloud_of, pack

LEAF_SIZE = 32
LEAVES_PER_BLOCK = 64
LARGEST_COORDINATE = 1e15
SMALLEST_CELL = torch.finfo(torch.float32).tiny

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
    positions: Tensor
    """(N,): each point's place among the sorted ones."""
    roots: Tensor
    """(B + 1,): each cloud's root, which is the first of its nodes. An empty cloud has none."""
    boxes: Tensor
    """(nodes, 7) float32: the minima of x, y, z, -x, -y, -z and the index over a node's points."""
    links: Tensor
    """(nodes, 4) int32: START and STOP among the sorted points, the first CHILD (-1 in a leaf), and the PARENT."""

    @classmethod
    def build(cls, points: Any, row_splits: Any = None) -> Self:
        packed = pack(points, row_splits)
        keys, order = spatial_sort(packed)

        is_edge = keys.new_zeros(len(keys) + 1, dtype=torch.bool).index_fill_(0, packed.row_splits, True)
        _mark_leaf_edges(-(-len(keys) // LEAF_SIZE), keys, is_edge)
        edges = is_edge.nonzero().view(-1)
        first_leaves, leaves = torch.searchsorted(edges, packed.row_splits), len(edges) - 1

        coordinates, positions = packed.points.new_empty(3, len(order)), torch.empty_like(order)
        leaf_boxes = coordinates.new_full((leaves // LEAVES_PER_BLOCK + 1, LEAVES_PER_BLOCK, BOX_SIZE), torch.inf)
        _fill_leaves(leaves, packed.points, order, edges, coordinates, positions, leaf_boxes)

        # Boxes of whole blocks of leaves spare the nodes near the root a long loop.
        leaf_keys, block_boxes = keys.index_select(0, edges[:-1]), leaf_boxes.amin(1)
        boxes, links = leaf_boxes.new_empty(2 * leaves, BOX_SIZE), keys.new_empty(2 * leaves, 4, dtype=torch.int32)
        _make_nodes(leaves, leaf_keys, edges, first_leaves, leaf_boxes, block_boxes, boxes, links)
        return cls(packed, Sorted(coordinates, order, packed.row_splits), positions, 2 * first_leaves, boxes, links)

    @property
    def arrays(self) -> tuple[Tensor, ...]:
        """What a kernel takes to walk the tree: coordinates, indices, roots, boxes and links."""
        return self.points.coordinates, self.points.indices, self.roots, self.boxes, self.links


def spatial_sort(packed: Packed) -> tuple[Tensor, Tensor]:
    """Morton keys on cubic cells, and the order. Crowded cells are sorted again inside, on a grid of their own."""
    bits = max((KEY_BITS - len(packed.points).bit_length() - (len(packed) - 1).bit_length()) // 3, 1)
    low, high = packed.bounds()
    if max(high.max().item(), -low.min().item()) > LARGEST_COORDINATE:
        raise ValueError(f"coordinates must stay below {LARGEST_COORDINATE:g}, or their squares overflow")
    cells = (high - low).amax(1, keepdim=True).div_(2**bits).clamp_(min=SMALLEST_CELL)
    keys, order = morton_sort(packed, low, torch.cat([cells] * 3, 1), bits)
    if (keys[LEAF_SIZE:] == keys[:-LEAF_SIZE]).any():
        cell_keys, sizes = keys.unique_consecutive(return_counts=True)
        is_crowded = (sizes > LEAF_SIZE) & (cells[cell_keys >> 3 * bits, 0] > SMALLEST_CELL)  # not mere duplicates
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


@kernel
def _mark_leaf_edges(run: int, keys: Array, is_edge: Array) -> None:
    """Split every window of points that is too long for a leaf. Those that start before a split share it."""
    first = run * LEAF_SIZE
    while first < min((run + 1) * LEAF_SIZE, len(keys) - LEAF_SIZE):
        first = _split(keys, first, first + LEAF_SIZE)
        is_edge[first] = True


@kernel
def _fill_leaves(
    leaf: int, points: Array, order: Array, edges: Array, coordinates: Array, positions: Array, leaf_boxes: Array
) -> None:
    box = leaf_boxes[leaf // LEAVES_PER_BLOCK, leaf % LEAVES_PER_BLOCK]
    for position in range(edges[leaf], edges[leaf + 1]):
        index = order[position]
        positions[index] = position
        for axis in range(3):
            coordinates[axis, position] = value = points[index, axis]
            box[axis], box[3 + axis] = min(box[axis], value), min(box[3 + axis], -value)
        box[LOWEST_INDEX] = min(box[LOWEST_INDEX], np.float32(index - (index >> 23)))  # never rounded up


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
    """Descend from the root to the split before this leaf, and make the node on either side of it."""
    cloud = cloud_of(leaf, first_leaves)
    first, stop = first_leaves[cloud], first_leaves[cloud + 1]
    while leaf > first:
        split = _split(keys, first, stop - 1)
        if split == leaf:
            break
        first, stop = (first, split) if leaf < split else (split, stop)
    middle = leaf if leaf > first else stop  # a root's sibling is empty
    for node, begin, end in ((2 * leaf, first, middle), (2 * leaf + 1, middle, stop)):
        child = 2 * _split(keys, begin, end - 1) if end - begin > 1 else -1
        links[node, START], links[node, STOP], links[node, CHILD] = edges[begin], edges[end], child
        if child >= 0:
            links[child, PARENT] = links[child + 1, PARENT] = node
        _unite_boxes(leaf_boxes, block_boxes, begin, end, boxes[node])


@device_function
def _unite_boxes(leaf_boxes: Array, block_boxes: Array, leaf: int, stop: int, union: Array) -> None:
    for column in range(BOX_SIZE):
        union[column] = np.inf
    while leaf < stop:
        block, place = leaf // LEAVES_PER_BLOCK, leaf % LEAVES_PER_BLOCK
        is_whole = place == 0 and leaf + LEAVES_PER_BLOCK <= stop
        box = block_boxes[block] if is_whole else leaf_boxes[block, place]
        for column in range(BOX_SIZE):
            union[column] = min(union[column], box[column])
        leaf += LEAVES_PER_BLOCK if is_whole else 1
