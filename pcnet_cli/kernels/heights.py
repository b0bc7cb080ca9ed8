"""Each point's heights above a stack of rasters, brought into a small range."""

import numpy as np
from torch import Tensor

from pcnet_cli.cloud import Array
from pcnet_cli.kernels.backend import Lane, empty, row_kernel
from pcnet_cli.kernels.backend.simd import load, square_root, store_until, wide_columns
from pcnet_cli.kernels.vectors import ZERO

KNEE = np.float32(0.5)
"""Well below this a height stays in proportion; well above, it becomes its fourth root."""


def heights_above(surfaces: Tensor, pixels: Tensor, heights: Tensor, shares: Tensor) -> Tensor:
    """(N, C): `heights @ shares - surfaces[pixels]`, squashed. `heights` is (N, 2), and `shares` (2, C)."""
    results = empty(surfaces, len(pixels), surfaces.shape[1])
    _heights_above(len(pixels), surfaces, pixels, heights, shares, results)
    return results


@row_kernel
def _heights_above(
    row: int, lane: Lane, surfaces: Array, pixels: Array, heights: Array, shares: Array, results: Array
) -> None:
    size = results.shape[1]
    for column in wide_columns(lane, size):
        first, second = load(shares[0], column, size, ZERO), load(shares[1], column, size, ZERO)
        height = first * heights[row, 0] + second * heights[row, 1] - load(surfaces[pixels[row]], column, size, ZERO)
        root = square_root(abs(height) + KNEE)
        store_until(results[row], column, size, height / (root * square_root(root)))
