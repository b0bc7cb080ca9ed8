"""The random changes that one training block or shape undergoes."""

import math
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import torch
from torch import Tensor

from pcnet_cli.cloud import Array
from pcnet_cli.models.settings import Augmentation, Feature

OPTIONAL_FEATURES: tuple[Feature, ...] = ("color", "returns")


@dataclass(frozen=True)
class Variation:
    limits: Augmentation
    matrix: Array
    """(3, 3), applied about its centre."""
    kept_share: float
    dropped: tuple[Feature, ...]
    rng: np.random.Generator = field(repr=False)

    @classmethod
    def draw(cls, limits: Augmentation, rng: np.random.Generator) -> Self:
        angle = math.radians(rng.uniform(-limits.rotation, limits.rotation))
        width, height = 1 + rng.uniform(-limits.stretch, limits.stretch, 2)
        hand = rng.choice((-1, 1)) if limits.mirror else 1
        cos, sin = width * math.cos(angle), width * math.sin(angle)
        # The slope is a shear, so that walls and trunks stay upright as they do on a real hill.
        matrix = np.array([[cos, -sin, 0], [sin, cos, 0], [*rng.normal(0, limits.tilt, 2), height]])
        matrix["xy".index(limits.mirror_axis)] *= hand
        matrix[:, 0] *= 1 + rng.uniform(-limits.squeeze, limits.squeeze)
        matrix *= rng.uniform(1 / limits.zoom, limits.zoom)
        dropped = tuple(name for name in OPTIONAL_FEATURES if rng.random() < limits.feature_dropout)
        return cls(limits, matrix, limits.thinning ** max(0, rng.uniform(-1, 1)), dropped, rng)

    @property
    def reach(self) -> float:
        """How far from the centre, on either axis, the points of a square of half-side 1 can come from."""
        return float(np.abs(np.linalg.inv(self.matrix[:2, :2])).sum(1).max())

    def offset(self) -> Array:
        """(3,) float32: a shape's move. A block needs none, as it is cut anywhere."""
        move = self.rng.uniform(-self.limits.shift, self.limits.shift, 3)
        move += self.rng.normal(0, self.limits.shift_noise, 3)
        return move.astype(np.float32)

    def thinned(self, rows: Array) -> Array:
        return rows if self.kept_share == 1 else rows[self.rng.random(len(rows), np.float32) < self.kept_share]

    def jittered(self, points: Tensor) -> Tensor:
        if not self.limits.jitter:
            return points
        noise = self.rng.standard_normal(points.shape, np.float32).clip(-5, 5)
        return points + torch.from_numpy(noise) * self.limits.jitter

    def recoloured(self, colors: Tensor) -> Tensor:
        """Another exposure and white balance, for colours from -1 to 1."""
        gains = np.exp(self.limits.lighting * (self.rng.normal() + self.rng.normal(size=3) / 4))
        return ((colors + 1) * colors.new_tensor(gains) - 1).clamp(max=1)
