"""Products of very many rows with a small matrix, eight rows and one wide value at a time."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from pcnet_cli.cloud import Array
from pcnet_cli.kernels.backend import Lane, device_function, empty, row_kernel
from pcnet_cli.kernels.backend.simd import load, multiply_add, prefetch, repeated, store_until, where, wide_columns
from pcnet_cli.kernels.vectors import ZERO

TILE = 8
AHEAD = 2 * TILE
ROWS_IN_CACHE = 64


def product(values: Tensor, matrix: Tensor, addend: Tensor, owners: Tensor | None, floor: float) -> Tensor:
    """(N, C): `values @ matrix + addend[owners]`, raised to at least `floor`.

    Without owners, the addend has one row or N.
    """
    results = empty(values, len(values), matrix.shape[1])
    arrays = (array.contiguous().view(-1) for array in (values, matrix, addend))
    owners = values.new_empty(0, dtype=torch.int64) if owners is None else owners
    _product(-(-len(values) // TILE), *arrays, owners, len(matrix), floor, results)
    return results


def outer_sum(left: Tensor, right: Tensor) -> Tensor:
    """`left.T @ right`, for (N, A) and (N, B)."""
    parts = torch.get_num_threads()
    sums = left.new_zeros(parts, left.shape[1], right.shape[1])
    _outer_sum(parts, left.contiguous().view(-1), right.contiguous().view(-1), len(left), sums)
    return sums.sum(0)


@device_function
def _tile(first: int, count: int) -> Any:
    """Beyond the end, the last row is done again."""
    last = count - 1
    return (
        first, min(first + 1, last), min(first + 2, last), min(first + 3, last),
        min(first + 4, last), min(first + 5, last), min(first + 6, last), min(first + 7, last),
    )  # fmt: skip


@device_function
def _products(
    left: Array, rows: Any, stride: int, step: int, right: Array, size: int, column: int, start: int, stop: int
) -> Any:
    """For each of the rows, the sum over k of `left[row * stride + k * step]` times part of row k of `right`."""
    a = b = c = d = e = f = g = h = repeated(ZERO)
    for k in range(start, stop):
        wide, own = load(right, k * size + column, (k + 1) * size, ZERO), k * step
        a = multiply_add(wide, _at(left, rows[0] * stride + own), a)
        b = multiply_add(wide, _at(left, rows[1] * stride + own), b)
        c = multiply_add(wide, _at(left, rows[2] * stride + own), c)
        d = multiply_add(wide, _at(left, rows[3] * stride + own), d)
        e = multiply_add(wide, _at(left, rows[4] * stride + own), e)
        f = multiply_add(wide, _at(left, rows[5] * stride + own), f)
        g = multiply_add(wide, _at(left, rows[6] * stride + own), g)
        h = multiply_add(wide, _at(left, rows[7] * stride + own), h)
    return a, b, c, d, e, f, g, h


@device_function
def _at(values: Array, index: int) -> Any:
    return values[np.uint64(index)]


@row_kernel
def _product(
    tile: int, lane: Lane, values: Array, matrix: Array, addend: Array, owners: Array,
    depth: int, floor: float, results: Array,
) -> None:  # fmt: skip
    (count, size), first = results.shape, tile * TILE
    rows, stride = _tile(first, count), size * (len(addend) > size)
    # The processor does not foresee reads that go down the columns of a tile.
    for place in wide_columns(lane, TILE * depth):
        prefetch(values, (first + AHEAD) * depth + place)
    coming = owners[min(first + AHEAD, count - 1)] if len(owners) else first + AHEAD
    for place in wide_columns(lane, TILE * size):
        prefetch(results[first], AHEAD * size + place)
        prefetch(addend, coming * stride + place)
    for column in wide_columns(lane, size):
        totals = _products(values, rows, depth, 1, matrix, size, column, 0, depth)
        for place in range(TILE):
            start = stride * (owners[rows[place]] if len(owners) else rows[place])
            total = totals[place] + load(addend, start + column, start + size, ZERO)
            store_until(results[rows[place]], column, size, where(total < floor, repeated(floor), total))


@row_kernel
def _outer_sum(part: int, lane: Lane, left: Array, right: Array, count: int, sums: Array) -> None:
    (parts, height, size), own = sums.shape, sums[part]
    stop = count * (part + 1) // parts
    for start in range(count * part // parts, stop, ROWS_IN_CACHE):
        for first in range(0, height, TILE):
            rows = _tile(first, height)
            for column in wide_columns(lane, size):
                totals = _products(left, rows, 1, height, right, size, column, start, min(start + ROWS_IN_CACHE, stop))
                for place in range(TILE):
                    if first + place < height:
                        row = own[first + place]
                        store_until(row, column, size, totals[place] + load(row, column, size, ZERO))
