"""Filters for small float32 rasters of heights, in which an empty pixel is infinite."""

import math
from collections.abc import Iterator

import numpy as np

from pcnet_cli.cloud import Array

EMPTY = np.float32(np.inf)
STRAY_SHARE = 0.08
PIT_DEPTH = 8
"""In voxels, for features."""


def pixels_of(x: Array, y: Array, pitch: float, start: float, side: int) -> Array:
    """Indices into a flattened square raster whose corner is at (start, start). What lies beyond joins its rim."""
    column, row = (((axis - start) / pitch).clip(0, side - 1).astype(np.int32) for axis in (x, y))
    pixels: Array = column * side + row
    return pixels


def lowest_of(z: Array, pixels: Array, side: int) -> Array:
    raster = np.full(side * side, np.inf, z.dtype)
    np.minimum.at(raster, pixels, z)
    return raster.reshape(side, side)


def highest_of(z: Array, pixels: Array, side: int) -> Array:
    """An empty pixel is minus infinity."""
    return -lowest_of(-z, pixels, side)


def nearly_lowest_of(z: Array, pixels: Array, side: int) -> Array:
    """Each pixel's lowest but for a small share of its points: false ones under a surface are few beside it."""
    if not len(z):
        return lowest_of(z, pixels, side)
    span = 2 ** math.ceil(math.log2(float(np.ptp(z)) + 1))
    low = z.min()
    ordered = np.sort(pixels * float(span) + (z - low))  # by pixel, then by height
    counts = np.bincount(pixels, minlength=side * side)
    chosen = ordered.take(counts.cumsum() - counts + (STRAY_SHARE * counts).astype(int), mode="clip")
    return np.where(counts, chosen % span + low, np.inf).astype(z.dtype).reshape(side, side)


def eroded(raster: Array, size: int) -> Array:
    """The lowest value in a square of this odd size around each pixel."""
    for _ in range(2):
        raster = lowest_behind(padded(raster, 0, size // 2), size)[size - 1 :].T
    return raster


def dilated(raster: Array, size: int) -> Array:
    """The highest value in such a square, for a raster from `highest_of`."""
    return -eroded(-raster, size)


def lowest_behind(raster: Array, size: int) -> Array:
    """The lowest of each row and the `size - 1` before it. Each step doubles the rows that it covers."""
    raster, covered = raster.copy(), 1
    while (step := min(covered, size - covered)) > 0:
        raster[step:] = np.minimum(raster[step:], raster[:-step])
        covered += step
    return raster


def opened(raster: Array, size: int) -> Array:
    """Without what is narrower than the size. Unlike an erosion, it follows a slope."""
    return -eroded(np.where(raster < EMPTY, -eroded(raster, size), EMPTY), size)


def without_pits(raster: Array, depth: float) -> Array:
    """Raise lone deep pixels, or one false point under the ground would lift everything around it."""
    first = second = third = np.full_like(raster, EMPTY)
    for _, _, other in shifted(raster, 2):
        third = np.minimum(third, np.maximum(second, other))
        second, first = np.minimum(second, np.maximum(first, other)), np.minimum(first, other)
    return np.where((raster < third - depth) & (third < EMPTY), third, raster)


def median_along(raster: Array) -> Array:
    """Of each row and the two beside it."""
    before, after = np.concatenate([raster[:1], raster[:-1]]), np.concatenate([raster[1:], raster[-1:]])
    median: Array = np.maximum(np.minimum(before, after), np.minimum(np.maximum(before, after), raster))
    return median


def despeckled(raster: Array) -> Array:
    return median_along(median_along(raster).T).T


def shifted(raster: Array, reach: int) -> Iterator[tuple[int, int, Array]]:
    """For each offset within reach: it, and the value that each pixel finds there."""
    wider, (columns, rows) = padded(raster, reach, reach), raster.shape
    for column in range(2 * reach + 1):
        for row in range(2 * reach + 1):
            yield column - reach, row - reach, wider[column : column + columns, row : row + rows]


def padded(raster: Array, rows: int, columns: int) -> Array:
    wider = np.full(np.add(raster.shape, (2 * columns, 2 * rows)), EMPTY, raster.dtype)
    wider[columns : columns + raster.shape[0], rows : rows + raster.shape[1]] = raster
    return wider


def filled(raster: Array) -> Array:
    """Empty pixels take a smooth surface between the others, from ever coarser copies. One pixel must have a value."""
    if (known := raster < EMPTY).all():
        return raster
    even = np.pad(raster, [(0, size % 2) for size in raster.shape], constant_values=EMPTY)
    quarters = np.stack([even[column::2, row::2] for column in (0, 1) for row in (0, 1)])
    counts = (quarters < EMPTY).sum(0, dtype=raster.dtype)
    coarse = filled(np.where(counts, quarters.sum(0, where=quarters < EMPTY) / counts.clip(min=1), EMPTY))
    guess = coarse.repeat(2, 0).repeat(2, 1)[: raster.shape[0], : raster.shape[1]]
    for _ in range(3):
        guess = blurred(np.where(known, raster, guess))
    return np.where(known, raster, guess)


def blurred(raster: Array, precision: type[np.floating] | None = None) -> Array:
    """The mean of the three by three pixels around each, summed in this precision or else in its own."""
    for _ in range(2):
        wider = np.concatenate([raster[:1], raster, raster[-1:]], dtype=precision)
        raster = ((wider[:-2] + wider[2:] + wider[1:-1]) / 3).astype(raster.dtype, copy=False).T
    return raster


def interpolated(raster: Array, x: Array, y: Array) -> Array:
    """Bilinear between the pixels' centres. `x` and `y` are in pixels from the raster's corner."""
    side = len(raster)
    x, y = ((axis - 0.5).clip(0, side - 1.001) for axis in (x, y))
    column, row = np.floor(x), np.floor(y)
    first, flat = (column * side + row).astype(np.intp), raster.ravel()
    x, y = x - column, y - row
    west, east = (flat.take(pixel) * (1 - y) + flat.take(pixel + 1) * y for pixel in (first, first + side))
    heights: Array = west + (east - west) * x
    return heights
