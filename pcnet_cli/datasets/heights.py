"""Height features: where a point lies between the lowest and the highest surface around it, near and far."""

import math

import numpy as np
from scipy import ndimage

from pcnet_cli.cloud import Array
from pcnet_cli.datasets.rasters import PIT_DEPTH, without_pits

VOXELS_PER_PIXEL = 4
REACH = 12
"""Pixels beyond the block that the widest window sees."""

LOW_WINDOWS = (1, 3, 7, 15, 2 * REACH + 1)
GROUND_WINDOWS = (3, 9, 2 * REACH + 1)
HIGH_WINDOWS = (1, 3)
WIDTH = len(LOW_WINDOWS) + len(GROUND_WINDOWS) + len(HIGH_WINDOWS) + 2


def height_features(points: Array, surroundings: Array, start: float, stop: float) -> Array:
    """(N, WIDTH) for `points` (3, N) between start and stop in x and y, from all points around, (3, M). In voxels."""
    first = math.floor(start / VOXELS_PER_PIXEL) - REACH
    pixels = math.floor(stop / VOXELS_PER_PIXEL) + REACH - first + 3  # a rim collects whatever lies farther out
    low, high = np.full((2, pixels * pixels), [[np.inf], [-np.inf]], np.float32)
    pixel = _pixel_of(surroundings, first - 1, pixels)
    np.minimum.at(low, pixel, surroundings[2])
    np.maximum.at(high, pixel, surroundings[2])
    low, high = without_pits(_without_rim(low, pixels), PIT_DEPTH), _without_rim(high, pixels)

    lows = {size: ndimage.minimum_filter(low, size) for size in {*LOW_WINDOWS, *GROUND_WINDOWS}}
    surfaces = [
        *(lows[size] for size in LOW_WINDOWS),
        # An opening removes what is narrower than its window and, unlike a minimum, follows a slope.
        *(ndimage.maximum_filter(np.where(low < np.inf, lows[size], -np.inf), size) for size in GROUND_WINDOWS),
        *(ndimage.maximum_filter(high, size) for size in HIGH_WINDOWS),
        *map(_local_mean, (low, high)),
    ]
    heights: Array = np.stack(surfaces, axis=-1).reshape(-1, WIDTH).take(_pixel_of(points, first, pixels - 2), axis=0)
    np.subtract(points[2][:, None], heights, out=heights)
    heights *= 2
    np.arcsinh(heights, out=heights)
    heights /= 3
    return heights


def _pixel_of(points: Array, first: int, pixels: int) -> Array:
    column, row = (points[:2] / VOXELS_PER_PIXEL - first).clip(0, pixels - 1).astype(np.int32)
    pixel: Array = column * pixels + row
    return pixel


def _without_rim(raster: Array, pixels: int) -> Array:
    return raster.reshape(pixels, pixels)[1:-1, 1:-1]


def _local_mean(raster: Array) -> Array:
    filled = np.isfinite(raster)
    total, count = (ndimage.uniform_filter(v.astype(np.float32), 3) for v in (np.where(filled, raster, 0), filled))
    mean: Array = total / count.clip(min=0.1)
    return mean
