"""Height features: where a point lies between the lowest and the highest surface around it, near and far."""

import math

import numpy as np

from pcnet_cli.cloud import Array
from pcnet_cli.datasets import rasters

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
    side = math.floor(stop / VOXELS_PER_PIXEL) + REACH - first + 1
    # A rim collects whatever lies farther out.
    x, y, z = surroundings
    pixels = rasters.pixels_of(x, y, VOXELS_PER_PIXEL, (first - 1) * VOXELS_PER_PIXEL, side + 2)
    low = rasters.without_pits(rasters.lowest_of(z, pixels, side + 2)[1:-1, 1:-1], rasters.PIT_DEPTH)
    high = rasters.highest_of(z, pixels, side + 2)[1:-1, 1:-1]

    surfaces = [
        *(rasters.eroded(low, size) for size in LOW_WINDOWS),
        *(rasters.opened(low, size) for size in GROUND_WINDOWS),
        *(rasters.dilated(high, size) for size in HIGH_WINDOWS),
        *map(_local_mean, (low, high)),
    ]
    own = rasters.pixels_of(points[0], points[1], VOXELS_PER_PIXEL, first * VOXELS_PER_PIXEL, side)
    heights: Array = np.stack(surfaces, axis=-1).reshape(-1, WIDTH).take(own, axis=0)
    np.subtract(points[2][:, None], heights, out=heights)
    heights *= 2
    np.arcsinh(heights, out=heights)
    heights /= 3
    return heights


def _local_mean(raster: Array) -> Array:
    filled = np.isfinite(raster)
    total = rasters.blurred(np.where(filled, raster, 0), np.float64)
    mean: Array = total / rasters.blurred(filled.astype(np.float32), np.float64).clip(min=0.1)
    return mean
