"""Where points land in a picture. The projection is parallel, so a length is the same everywhere in it."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from pcnet_cli.cloud import Array

MARGIN = 22
"""In pixels."""


@dataclass(frozen=True)
class View:
    azimuth: float
    """Degrees counter-clockwise, seen from above. At 0 the x axis points right, and the viewer faces +y."""
    elevation: float
    """Degrees above the horizon."""

    @property
    def axes(self) -> Array:
        """(3, 3): the directions right, down and towards the viewer."""
        turn, tilt = math.radians(self.azimuth), math.radians(self.elevation)
        right = (math.cos(turn), math.sin(turn), 0)
        towards = (math.sin(turn) * math.cos(tilt), -math.cos(turn) * math.cos(tilt), math.sin(tilt))
        return np.array([right, np.cross(right, towards), towards])

    def bounds(self, xyz: Array) -> tuple[Array, Array]:
        """The points' lowest and highest value along each of `axes`."""
        seen = self.axes @ xyz.T
        return seen.min(1), seen.max(1)


TOP = View(0, 90)
OBLIQUE = View(30, 35)


@dataclass(frozen=True)
class Camera:
    view: View
    size: tuple[int, int]
    """Width and height in pixels."""
    centre: Array
    scale: float
    """Pixels per unit of length."""

    @classmethod
    def framing(cls, xyz: Array, view: View, size: tuple[int, int]) -> Self:
        """The closest that shows all of these (N, 3) points."""
        low, high = view.bounds(xyz)
        room = np.array(size) - 2 * min(MARGIN, min(size) / 8)
        return cls(view, size, (low + high) / 2 @ view.axes, 1 / float(((high - low)[:2] / room).max() or 1))

    def project(self, xyz: Array) -> Array:
        """(3, N) in pixels: column, row, and how near the viewer."""
        axes = self.scale * self.view.axes
        seen: Array = np.einsum("ij,nj->in", axes, xyz)  # BLAS would wake its threads for each small block
        seen += (np.array([*self.size, 0]) / 2 - axes @ self.centre)[:, None]
        return seen
