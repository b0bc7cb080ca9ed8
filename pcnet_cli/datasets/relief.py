"""Relief features: where a point lies in the landscape, from the next pixel out to beyond the widest roof.

Lengths are in voxels. Near rasters come from a block's own points, and the far one from the whole scan.
"""

import math

import numpy as np
import torch
from torch import Tensor

from pcnet_cli.cloud import Array
from pcnet_cli.datasets import rasters
from pcnet_cli.datasets.rasters import EMPTY, PIT_DEPTH
from pcnet_cli.kernels.heights import heights_above

NEAR_PIXEL, FAR_PIXEL = 4, 16
FAR_REACH = 36
"""In far pixels, beyond the block."""
LOWEST_WALL = 10
STEEPEST = 2
WIDTH = 16

# What each surface is subtracted from: a point's height, its height with the local slope taken out, or nothing.
SHARES = torch.tensor([[1.0] * 9 + [0] * 7, [0.0] * 9 + [1] * 2 + [0] * 5])


def far_side(window: float) -> int:
    """The far raster's, for a window of this many voxels."""
    return math.ceil(window / FAR_PIXEL - 1e-6) + 2 * FAR_REACH


def relief_features(points: Array, far: Array, start: float) -> Tensor:
    """(N, WIDTH) for `points` (N, 3) in a window from (start, start). `far` has the lowest points in and around it."""
    scale, window = FAR_PIXEL // NEAR_PIXEL, slice(FAR_REACH, -FAR_REACH)
    x, y, z = np.ascontiguousarray(points.T)
    side = (len(far) - 2 * FAR_REACH) * scale
    pixels = rasters.pixels_of(x, y, NEAR_PIXEL, start, side)
    raw, high = rasters.lowest_of(z, pixels, side), rasters.highest_of(z, pixels, side)
    low = rasters.without_pits(raw, PIT_DEPTH)

    east, north = _slopes(low)
    level = z - east.take(pixels) * _from_centre(x, start) - north.take(pixels) * _from_centre(y, start)
    level_low, level_high = rasters.lowest_of(level, pixels, side), rasters.highest_of(level, pixels, side)
    plane = level_low
    for dx, dy, other in rasters.shifted(level_low, 1):
        plane = np.minimum(plane, other - NEAR_PIXEL * (dx * east + dy * north))

    own = rasters.nearly_lowest_of(z, rasters.pixels_of(x, y, FAR_PIXEL, start, side // scale), side // scale)
    far = far.copy()
    far[window, window] = np.where(own < EMPTY, own, far[window, window])
    median = rasters.despeckled(far)
    far = np.where((far < EMPTY) & (median < EMPTY), median, far)
    wide, widest, enclosed, raised = (
        raster[window, window].repeat(scale, 0).repeat(scale, 1)
        for raster in (rasters.opened(far, 11), rasters.opened(far, FAR_REACH + 1), *_wall_heights(far))
    )
    ground = rasters.opened(low, 15)
    with np.errstate(invalid="ignore"):  # in empty pixels, which no point reads
        surfaces = [
            *(raw, rasters.eroded(raw, 3), rasters.eroded(low, 7), rasters.opened(low, 5), ground),
            *(np.minimum(wide, ground), np.minimum(widest, ground), high, rasters.dilated(high, 3)),
            *(level_low, plane),
            *(level_low - level_high, plane - level_low, -4 * np.hypot(east, north), -enclosed, -raised),
        ]
    table, heights = np.stack(surfaces, axis=-1).reshape(-1, WIDTH), np.stack([z, level], axis=1)
    return heights_above(torch.from_numpy(table), torch.from_numpy(pixels), torch.from_numpy(heights), SHARES)


def _from_centre(axis: Array, start: float) -> Array:
    pixels = (axis - start) / NEAR_PIXEL
    offsets: Array = (pixels - np.floor(pixels) - 0.5) * NEAR_PIXEL
    return offsets


def _slopes(low: Array) -> tuple[Array, Array]:
    """Of the lowest surface, along x and y. Medians keep walls and bushes out of them."""
    whole = rasters.filled(low)
    east, north = (rasters.despeckled(np.diff(whole, axis=axis, append=np.take(whole, [-1], axis))) for axis in (0, 1))
    east, north = (rasters.despeckled(slope / NEAR_PIXEL).clip(-STEEPEST, STEEPEST) for slope in (east, north))
    return np.ascontiguousarray(east), np.ascontiguousarray(north)


def _wall_heights(far: Array) -> tuple[Array, Array]:
    """How far walls have raised each pixel above others in its row or column: on both sides, and on any.

    A wall is a rise that the slope beside it does not explain. So a hill gets 0, and the middle of a roof its height.
    """
    both, either = [], []
    for raster in (far, far.T):
        # A gap, such as a shadow or water, is as high as what came before it.
        last_known = np.maximum.accumulate(np.where(raster < EMPTY, np.arange(len(raster))[:, None], 0))
        with np.errstate(invalid="ignore"):
            rises = np.diff(np.take_along_axis(raster, last_known, 0), axis=0, prepend=raster[:1])
        rises[~np.isfinite(rises)] = 0
        walls = rises - rasters.median_along(rises)
        climbed = np.where(np.minimum(abs(walls), abs(rises)) > LOWEST_WALL, walls, 0).cumsum(0)
        behind = climbed - rasters.lowest_behind(climbed, FAR_REACH)
        ahead = climbed - rasters.lowest_behind(climbed[::-1], FAR_REACH)[::-1]
        both.append(np.minimum(behind, ahead))
        either.append(np.maximum(behind, ahead))
    return np.maximum(both[0], both[1].T), np.maximum(either[0], either[1].T)
