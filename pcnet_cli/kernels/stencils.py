"""Depthwise convolution on an octree: each node is a sum of others, each times the weights of the bin it lies in."""

from dataclasses import dataclass
from typing import Self

from torch import Tensor

from pcnet_cli.cloud import Array
from pcnet_cli.kernels.backend import Lane, empty, row_kernel
from pcnet_cli.kernels.backend.simd import load, multiply_add, prefetch, repeated, store_until, wide_columns
from pcnet_cli.kernels.vectors import ZERO

ROWS_AHEAD, NEIGHBOURS_AHEAD, EDGES_AHEAD = 16, 128, 432
"""How far to prefetch. In Morton order, most of a node's neighbours are among the next hundred or the last."""
BIN_BITS = 6
BIN_MASK = 2**BIN_BITS - 1
MOST_ROWS = 2 ** (31 - BIN_BITS)
ROWS_PER_PART = {"cpu": 1024, "cuda": 64}


@dataclass(frozen=True)
class Stencil:
    """Which rows each of S results is made of. An edge is one int32: a row, above the BIN_BITS of its bin."""

    edges: Tensor
    starts: Tensor
    stops: Tensor
    """(S,): the edges of result s are `edges[starts[s]:stops[s]]`."""

    def __len__(self) -> int:
        return len(self.starts)

    @classmethod
    def of(cls, rows: Tensor, bins: Tensor, splits: Tensor) -> Self:
        return cls(bins.add(rows, alpha=1 << BIN_BITS).int(), splits[:-1], splits[1:])


def convolve(values: Tensor, weights: Tensor, stencil: Stencil) -> Tensor:
    """(N, C) to (S, C), with `weights` (bins, C)."""
    sums = empty(values, len(stencil), values.shape[1])
    arrays = (array.contiguous().view(-1) for array in (values, weights))
    _convolve(len(sums), *arrays, stencil.edges, stencil.starts, stencil.stops, sums)
    return sums


def convolve_back(gradient: Tensor, values: Tensor, weights: Tensor, reverse: Stencil) -> tuple[Tensor, Tensor]:
    """The gradients of the values and the weights. `reverse` has the same edges and bins, from the other end."""
    parts = len(values) // ROWS_PER_PART[values.device.type] + 1
    of_values, of_weights = empty(values, *values.shape), weights.new_zeros(parts, weights.numel())
    arrays = (array.contiguous().view(-1) for array in (gradient, values, weights))
    _convolve_back(parts, *arrays, reverse.edges, reverse.starts, reverse.stops, of_values, of_weights)
    return of_values, of_weights.sum(0).view_as(weights)


@row_kernel
def _convolve(
    row: int, lane: Lane, values: Array, weights: Array, edges: Array, starts: Array, stops: Array, sums: Array
) -> None:
    size, own = sums.shape[1], edges[starts[row] : stops[row]]
    for column in wide_columns(lane, size):
        prefetch(sums[row], ROWS_AHEAD * size + column)
        prefetch(values, (row + NEIGHBOURS_AHEAD) * size + column)
        prefetch(edges, starts[row] + EDGES_AHEAD + column)
        total = repeated(ZERO)
        for edge in own:
            source, weight = (edge >> BIN_BITS) * size, (edge & BIN_MASK) * size
            value = load(values, source + column, source + size, ZERO)
            total = multiply_add(value, load(weights, weight + column, weight + size, ZERO), total)
        store_until(sums[row], column, size, total)


@row_kernel
def _convolve_back(
    part: int, lane: Lane, gradient: Array, values: Array, weights: Array,
    edges: Array, starts: Array, stops: Array, of_values: Array, of_weights: Array,
) -> None:  # fmt: skip
    """Each part sums its own copy of the weights' gradient, so that no atomics are needed."""
    (rows, size), parts, sums = of_values.shape, len(of_weights), of_weights[part]
    for row in range(rows * part // parts, rows * (part + 1) // parts):
        own = edges[starts[row] : stops[row]]
        for column in wide_columns(lane, size):
            value = load(values, row * size + column, (row + 1) * size, ZERO)
            total = repeated(ZERO)
            for edge in own:
                source, weight = (edge >> BIN_BITS) * size, (edge & BIN_MASK) * size
                flow, start, stop = load(gradient, source + column, source + size, ZERO), weight + column, weight + size
                total = multiply_add(flow, load(weights, start, stop, ZERO), total)
                store_until(sums, start, stop, multiply_add(flow, value, load(sums, start, stop, ZERO)))
            store_until(of_values[row], column, size, total)
