"""Morton order: sorted this way, the points of every octree cell, at every level, are consecutive."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from pcnet_cli.cloud import Array
from pcnet_cli.kernels.backend import Lane, columns, device_function, empty, kernel, row_kernel
from pcnet_cli.kernels.packing import Packed, part_of
from pcnet_cli.kernels.sorting import KEY_BITS, room_for_rows, sort_tagged

SMALLEST_CELL = np.finfo(np.float32).tiny


def most_bits(clouds: int) -> int:
    """The bits per axis that a key has room for beside the number of its cloud."""
    return (KEY_BITS - (clouds - 1).bit_length()) // 3


def box_grids(corners: Tensor, bits: int, is_cubic: bool) -> Tensor:
    """Grids that fill the boxes with these `Packed.corners`, or the cubes around them."""
    grids = torch.empty_like(corners)
    _box_grids(len(corners), corners, bits, is_cubic, grids)
    return grids


def morton_sort(packed: Packed, grids: Tensor, bits: int) -> tuple[Tensor, Tensor]:
    """Sort each cloud on a grid of 2**bits cells per axis. `grids` is (B, 6): the origin, and the cell's size.

    Returns the sorted keys and the order. Points beyond the grid join its outermost cells.
    """
    keys, parts = empty(packed.row_splits, len(packed.points)), packed.parts
    key_bits = 3 * bits + (len(packed) - 1).bit_length()
    row_bits = room_for_rows(keys, key_bits)
    _morton_keys(len(packed) * parts, packed.points.view(-1), packed.row_splits, parts, grids, bits, row_bits, keys)
    return sort_tagged(keys, key_bits, row_bits)


@device_function
def cell_index(coordinate: float, origin: float, cell: float, bits: int) -> int:
    position: Any = min(max((coordinate - origin) / cell, np.float32(0)), np.float32((1 << bits) - 1))
    return int(position)


@device_function
def interleave(x: int, y: int, z: int) -> int:
    return _every_third_bit(x) << 2 | _every_third_bit(y) << 1 | _every_third_bit(z)


@device_function
def _every_third_bit(value: int) -> int:
    value = (value | value << 32) & 0x001F00000000FFFF
    value = (value | value << 16) & 0x001F0000FF0000FF
    value = (value | value << 8) & 0x100F00F00F00F00F
    value = (value | value << 4) & 0x10C30C30C30C30C3
    return (value | value << 2) & 0x1249249249249249


@device_function
def _six(values: Array) -> tuple[Any, ...]:
    return values[0], values[1], values[2], values[3], values[4], values[5]


@kernel
def _box_grids(cloud: int, corners: Array, bits: int, is_cubic: bool, grids: Array) -> None:
    box = corners[cloud]
    longest = max(max(-box[3] - box[0], -box[4] - box[1]), -box[5] - box[2])
    for axis in range(3):
        # A flat cloud has no extent on one axis, and any cell size there gives the same order.
        side = longest if is_cubic else -box[3 + axis] - box[axis]
        grids[cloud, axis], grids[cloud, 3 + axis] = box[axis], max(side / np.float32(1 << bits), SMALLEST_CELL)


@row_kernel
def _morton_keys(
    item: int,
    lane: Lane,
    flat_points: Array,
    row_splits: Array,
    parts: int,
    grids: Array,
    bits: int,
    row_bits: int,
    keys: Array,
) -> None:
    """The points come flat, because the loop vectorises only if the compiler knows their stride."""
    cloud, start, stop = part_of(item, parts, row_splits)
    own_points, own_keys = flat_points[3 * start : 3 * stop], keys[start:stop]
    (x0, y0, z0, dx, dy, dz), row_mask = _six(grids[cloud]), (1 << row_bits) - 1
    for row in columns(lane, stop - start):
        x = cell_index(own_points[3 * row], x0, dx, bits)
        y = cell_index(own_points[3 * row + 1], y0, dy, bits)
        z = cell_index(own_points[3 * row + 2], z0, dz, bits)
        own_keys[row] = (cloud << 3 * bits | interleave(x, y, z)) << row_bits | (start + row) & row_mask
