"""A terrain model through ground points."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from pcnet_cli.cloud import Array
from pcnet_cli.datasets import rasters


@dataclass(frozen=True)
class Terrain:
    heights: Array
    pitch: float
    start: float

    @classmethod
    def through(cls, ground: Array, pitch: float, start: float, side: float) -> Self:
        """`ground` is (3, N), at least one point, in a square from (start, start)."""
        count = math.ceil(side / pitch) + 1
        pixels = rasters.pixels_of(ground[0], ground[1], pitch, start, count)
        hits, sums = (np.bincount(pixels, weights, count * count).reshape(count, -1) for weights in (None, ground[2]))
        return cls(rasters.filled(np.where(hits, sums / hits.clip(min=1), np.inf).astype(np.float32)), pitch, start)

    def at(self, x: Array, y: Array) -> Array:
        return rasters.interpolated(self.heights, (x - self.start) / self.pitch, (y - self.start) / self.pitch)
