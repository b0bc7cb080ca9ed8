"""The 27 cells around each node of an octree, itself included. A node finds them among its parent's."""

import itertools

import numpy as np
import torch
from torch import Tensor

from pcnet_cli.cloud import Array
from pcnet_cli.kernels.backend import device_function, empty, kernel
from pcnet_cli.kernels.octree import Octree
from pcnet_cli.kernels.packing import cloud_of
from pcnet_cli.kernels.stencils import BIN_BITS, MOST_ROWS, Stencil

AROUND = 27
"""Cell (dx, dy, dz) has the bin 9 (dx + 1) + 3 (dy + 1) + dz + 1, so the way back from bin b is bin 26 - b."""
Z_BITS = 0x1249249249249249


def _steps() -> Tensor:
    """(8, 27, 2): from each octant to each cell around, the bin of that cell's parent and its octant in it."""
    octants, offsets = (np.array(list(itertools.product(values, repeat=3))) for values in ((0, 1), (-1, 0, 1)))
    cells = octants[:, None] + offsets
    return torch.from_numpy(np.stack([((cells >> 1) + 1) @ (9, 3, 1), (cells & 1) @ (4, 2, 1)], -1).astype(np.uint8))


STEPS = _steps()


def adjacent_nodes(octree: Octree[Tensor]) -> list[Stencil]:
    """For each level, from the leaves up."""
    if len(octree.keys) >= MOST_ROWS:
        raise MemoryError
    keys, steps = [octree.keys.index_select(0, octree.levels[0].child_splits[:-1])], STEPS.to(octree.keys.device)
    for level in octree.levels[1:]:
        keys.append(keys[-1].index_select(0, level.child_splits[:-1]) >> 3)

    stencils: list[Stencil] = []
    above = steps
    for depth, own in reversed(list(enumerate(keys))):
        table, edges = (empty(own, len(own), AROUND, dtype=torch.int32) for _ in range(2))
        starts, stops = torch.arange(0, edges.numel(), AROUND, device=own.device), torch.empty_like(own)
        if stencils:
            parents = octree.levels[depth + 1].parents
            children = table.new_full((len(above) + 1, 8), -1)  # the last row is that of a missing parent
            _list_children(len(own), own, parents, children)
            _around_children(len(own), own, parents, above, children, steps, table, edges, stops)
        else:
            _around_roots(len(own), own, octree.bits - depth, table, edges, stops)
        above, stencils = table, [Stencil(edges.view(-1), starts, stops), *stencils]
    return stencils


@device_function
def _note(node: int, place: int, other: int, count: int, table: Array, edges: Array) -> int:
    """Whether a cell is occupied is a coin toss, so nothing branches on it: an empty one is written over."""
    table[node, place], edges[node, np.uint64(count)] = other, other << BIN_BITS | place
    return count + (other >= 0)


@kernel
def _list_children(node: int, keys: Array, parents: Array, children: Array) -> None:
    children[parents[node], keys[node] & 7] = node


@kernel
def _around_children(
    node: int, keys: Array, parents: Array, above: Array, children: Array, steps: Array,
    table: Array, edges: Array, stops: Array,
) -> None:  # fmt: skip
    around_parent, own_steps, count = above[parents[node]], steps[keys[node] & 7], 0
    for place in range(AROUND):
        other = children[around_parent[own_steps[place, 0]], own_steps[place, 1]]
        count = _note(node, place, other, count, table, edges)
    stops[node] = node * AROUND + count


@device_function
def _stepped(key: int, axis_bits: int, step: int) -> int:
    """The key of the cell one step along an axis, or -1 beyond the grid."""
    own = key & axis_bits
    if key < 0 or (step < 0 and own == 0) or (step > 0 and own == axis_bits):
        return -1
    moved = (own | ~axis_bits) + 1 if step > 0 else own + step
    return key & ~axis_bits | moved & axis_bits


@kernel
def _around_roots(node: int, keys: Array, bits: int, table: Array, edges: Array, stops: Array) -> None:
    z_bits, count = Z_BITS & (1 << 3 * bits) - 1, 0
    for place in range(AROUND):
        key = _stepped(keys[node], z_bits << 2, place // 9 - 1)
        key = _stepped(_stepped(key, z_bits << 1, place // 3 % 3 - 1), z_bits, place % 3 - 1)
        other = len(keys) - 1 if key == keys[-1] else cloud_of(key, keys)
        count = _note(node, place, other if keys[other] == key else -1, count, table, edges)
    stops[node] = node * AROUND + count
