"""The ASPRS codes that follow from where a point lies: vegetation by its height, and noise far from everything."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pcnet_cli.classes import ASPRS_NAMES, NOISE_CODES, Classes
from pcnet_cli.cloud import Array
from pcnet_cli.datasets import rasters
from pcnet_cli.datasets.terrain import Terrain
from pcnet_cli.models.settings import Sampling

GROUND, LOW_VEGETATION, HIGH_VEGETATION = 2, 3, 5
LOW_NOISE, HIGH_NOISE = NOISE_CODES

# In metres.
VEGETATION_STEPS = 0.5, 1.5
TERRAIN_PIXEL, NOISE_PIXEL = 1.25, 3.125
BURIED = 1
"""What is not ground is noise this far below all the terrain around it."""
PIT, APART = 4, 12
"""The gaps that part noise from the ground around it, and from everything else."""


@dataclass(frozen=True)
class Refinement:
    """For each of N points."""

    vegetation: Array
    """Its code if it is vegetation."""
    noise: Array
    """Its code whatever it is, or 0."""

    @classmethod
    def of(cls, points: Array, is_ground: Array, sampling: Sampling) -> Self:
        """`points` (N, 3) are a block's, with its halo."""
        x, y, z = xyz = np.ascontiguousarray(points.T)
        side = int(sampling.window / NOISE_PIXEL) + 1
        pixels = rasters.pixels_of(x, y, NOISE_PIXEL, -sampling.halo, side)
        ground, rest = np.flatnonzero(is_ground), np.flatnonzero(~is_ground)
        vegetation, noise = np.full(len(z), HIGH_VEGETATION, np.uint8), np.zeros(len(z), np.uint8)
        noise[_far_below(-z, pixels, side, APART)] = HIGH_NOISE
        sunken = _far_below(z, pixels, side, APART)
        noise[sunken[~is_ground[sunken]]] = LOW_NOISE  # under a dense canopy, real ground is as lonely
        noise[ground[_far_below(z.take(ground), pixels.take(ground), side, PIT)]] = LOW_NOISE
        if len(ground := ground[noise.take(ground) == 0]):
            terrain = Terrain.through(xyz.take(ground, 1), TERRAIN_PIXEL, -sampling.halo, sampling.window)
            heights = z.take(rest) - terrain.at(x.take(rest), y.take(rest))
            vegetation[ground] = LOW_VEGETATION
            vegetation[rest] = LOW_VEGETATION + sum((heights >= step).view(np.uint8) for step in VEGETATION_STEPS)
            # Where no ground was hit the terrain is a guess, so only real ground counts here.
            lowest = rasters.lowest_of(z.take(ground), pixels.take(ground), side)
            floor = np.where(lowest < np.inf, rasters.eroded(lowest, 3), -np.inf)
            noise[rest[z.take(rest) < floor.take(pixels.take(rest)) - BURIED]] = LOW_NOISE
        return cls(vegetation, noise)

    def __getitem__(self, rows: Array | slice) -> "Refinement":
        return Refinement(self.vegetation[rows], self.noise[rows])

    def applied_to(self, codes: Array) -> Array:
        return np.where(self.noise, self.noise, np.where(codes == HIGH_VEGETATION, self.vegetation, codes))


def refined_classes(classes: Classes) -> Classes:
    """With a class for each code that can be written."""
    steps = {code: ASPRS_NAMES[code] for code in (*range(LOW_VEGETATION, HIGH_VEGETATION + 1), *NOISE_CODES)}
    legend = dict(sorted((classes.legend | steps).items()))
    return Classes(tuple(legend.values()), tuple(zip(legend)))


def _far_below(z: Array, pixels: Array, side: int, gap: float) -> Array:
    """The points that lie over a gap below those of all but two pixels around, with no others to bridge it."""
    floor = rasters.without_pits(rasters.lowest_of(z, pixels, side), gap)
    found = np.flatnonzero(z < floor.take(pixels))
    # A mast or a spire is just as far from what is around it, but is joined to it.
    while (joined := z[found] > floor.take(pixels[found]) - gap).any():
        reached = rasters.lowest_of(z[found[joined]], pixels[found[joined]], side)
        floor, found = np.minimum(floor, rasters.eroded(reached, 3)), found[~joined]
    return found
