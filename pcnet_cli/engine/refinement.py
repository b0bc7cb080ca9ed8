"""The ASPRS codes that follow from where a point lies: vegetation by its height, and noise far from everything."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pcnet_cli.classes import ASPRS_NAMES, GROUND, NOISE_CODES, Classes
from pcnet_cli.cloud import Array
from pcnet_cli.datasets import rasters
from pcnet_cli.datasets.terrain import Terrain
from pcnet_cli.models.settings import Sampling

LOW_VEGETATION, HIGH_VEGETATION, BUILDING = 3, 5, 6
LOW_NOISE, HIGH_NOISE = NOISE_CODES

# In metres.
VEGETATION_STEPS = 0.5, 1.5
TERRAIN_PIXEL, NOISE_PIXEL = 1.25, 3.125
BURIED, BURIED_GROUND = 1, 2
"""A point this far below nearly all the ground around it is noise. One that looks like ground must be deeper."""
PIT, APART = 4, 12
"""The gaps that part a lone point from sparse ground, and from everything else."""
TALLEST_TREE = 120


@dataclass(frozen=True)
class Refinement:
    """For each of N points."""

    vegetation: Array
    """Its code if it is vegetation."""
    noise: Array
    """Its code whatever it is, or 0."""

    @classmethod
    def of(cls, points: Array, codes: Array, sampling: Sampling) -> Self:
        """`points` (N, 3) are a block's, with its halo, and `codes` the network's."""
        x, y, z = xyz = np.ascontiguousarray(points.T)
        vegetation = np.full(len(z), HIGH_VEGETATION, np.uint8)
        noise = _noise(xyz, codes == GROUND, sampling)
        if len(ground := np.flatnonzero((codes == GROUND) & (noise == 0))):
            terrain = Terrain.through(xyz.take(ground, 1), TERRAIN_PIXEL, -sampling.halo, sampling.window)
            rest = np.flatnonzero(codes != GROUND)
            heights = z.take(rest) - terrain.at(x.take(rest), y.take(rest))
            vegetation[ground] = LOW_VEGETATION
            vegetation[rest] = LOW_VEGETATION + sum((heights >= step).view(np.uint8) for step in VEGETATION_STEPS)
            aloft = rest[heights > TALLEST_TREE]
            noise[aloft[codes[aloft] != BUILDING]] = HIGH_NOISE
        return cls(vegetation, noise)

    def __getitem__(self, rows: Array | slice) -> "Refinement":
        return Refinement(self.vegetation[rows], self.noise[rows])

    def applied_to(self, codes: Array) -> Array:
        return np.where(self.noise, self.noise, np.where(codes == HIGH_VEGETATION, self.vegetation, codes))


def refined_classes(classes: Classes) -> Classes:
    """With a class for each code that can be written."""
    steps = {code: ASPRS_NAMES[code] for code in (*range(LOW_VEGETATION, HIGH_VEGETATION + 1), *NOISE_CODES)}
    return Classes.of_legend(dict(sorted((classes.legend | steps).items())))


def _noise(xyz: Array, is_ground: Array, sampling: Sampling) -> Array:
    x, y, z = xyz
    side = int(sampling.window / NOISE_PIXEL) + 1
    pixels = rasters.pixels_of(x, y, NOISE_PIXEL, -sampling.halo, side)
    noise = np.zeros(len(z), np.uint8)
    noise[_far_below(-z, pixels, side, APART)] = HIGH_NOISE
    sunken = _far_below(z, pixels, side, APART)
    noise[sunken[~is_ground[sunken]]] = LOW_NOISE  # under a dense canopy, real ground is as lonely
    ground = np.flatnonzero(is_ground)
    of_ground = z.take(ground), pixels.take(ground), side
    noise[ground[_far_below(*of_ground, PIT)]] = LOW_NOISE
    # Where no ground was hit, nothing is known to be under it.
    lowest = rasters.nearly_lowest_of(*of_ground)
    depths = np.where(lowest < np.inf, rasters.eroded(lowest, 3), -np.inf).take(pixels) - z
    noise[(depths > BURIED_GROUND) | ((depths > BURIED) & ~is_ground)] = LOW_NOISE
    return noise


def _far_below(z: Array, pixels: Array, side: int, gap: float) -> Array:
    """The points that lie over a gap below those of all but two pixels around, with no others to bridge it."""
    floor = rasters.without_pits(rasters.lowest_of(z, pixels, side), gap)
    found = np.flatnonzero(z < floor.take(pixels))
    # A mast or a spire is just as far from what is around it, but is joined to it.
    while (joined := z[found] > floor.take(pixels[found]) - gap).any():
        reached = rasters.lowest_of(z[found[joined]], pixels[found[joined]], side)
        floor, found = np.minimum(floor, rasters.eroded(reached, 3)), found[~joined]
    return found
