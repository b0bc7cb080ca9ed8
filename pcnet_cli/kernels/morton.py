"""Morton order: sorted this way, the points of every octree cell, at every level, are consecutive."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from pcnet_cli.cloud import Array
from pcnet_cli.kernels.backend import Lane, columns, device_function, row_kernel
from pcnet_cli.kernels.packing import Packed, part_of
from pcnet_cli.kernels.vectors import row_of

KEY_BITS = 63


def most_bits(clouds: int) -> int:
    """The bits per axis that a key has room for beside the number of its cloud."""
    return (KEY_BITS - (clouds - 1).bit_length()) // 3


def morton_sort(packed: Packed, origins: Tensor, cells: Tensor, bits: int) -> tuple[Tensor, Tensor]:
    """Sort each cloud on a grid of 2**bits cells per axis. `origins` and the cell sizes are (B, 3).

    Returns the sorted keys and the order. Points beyond the grid join its outermost cells.
    """
    keys = packed.row_splits.new_empty(len(packed.points))
    _morton_keys(
        len(packed) * packed.parts, packed.points.view(-1), packed.row_splits, packed.parts, origins, cells, bits, keys
    )
    return sort_keys(keys, 3 * bits + (len(packed) - 1).bit_length())


def sort_keys(keys: Tensor, bits: int) -> tuple[Tensor, Tensor]:
    """A stable sort of int64 keys below 2**bits: the sorted keys and the order."""
    row_bits = len(keys).bit_length()
    if keys.is_cuda or bits + row_bits > KEY_BITS:
        keys, order = keys.sort(stable=True)
        return keys, order
    # NumPy sorts bare values with SIMD, several times faster than any argsort. So the row rides in the low bits.
    tagged = keys.numpy() << row_bits
    tagged |= np.arange(len(keys))
    tagged.sort()
    return torch.from_numpy(tagged >> row_bits), torch.from_numpy(tagged & ((1 << row_bits) - 1))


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


@row_kernel
def _morton_keys(
    item: int,
    lane: Lane,
    flat_points: Array,
    row_splits: Array,
    parts: int,
    origins: Array,
    cells: Array,
    bits: int,
    keys: Array,
) -> None:
    """The points come flat, because the loop vectorises only if the compiler knows their stride."""
    cloud, start, stop = part_of(item, parts, row_splits)
    own_points, own_keys = flat_points[3 * start : 3 * stop], keys[start:stop]
    (x0, y0, z0), (dx, dy, dz) = row_of(origins, cloud), row_of(cells, cloud)
    for row in columns(lane, stop - start):
        x = cell_index(own_points[3 * row], x0, dx, bits)
        y = cell_index(own_points[3 * row + 1], y0, dy, bits)
        z = cell_index(own_points[3 * row + 2], z0, dz, bits)
        own_keys[row] = cloud << 3 * bits | interleave(x, y, z)
