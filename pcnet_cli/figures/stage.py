"""What to show of a scan, and from where, judged from a sample of its points."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pcnet_cli.cloud import Array
from pcnet_cli.figures.camera import OBLIQUE, TOP, View

ROOM_HEIGHTS = (1.9, 12)
ROOM_POINTS = 5000
"""With fewer, it is more likely a sampled wardrobe."""
ROOM_ELEVATION = 42
WALL_DEPTH = 0.3
"""In metres, enough for a wall with its doors, windows and boards."""
SKIRTING = 0.12


@dataclass(frozen=True)
class Cutaway:
    """Opens a room like a doll's house."""

    floor: float
    top: float
    """The height of the cut, below the ceiling."""
    axes: Array
    """(2, 3): the level directions right and towards the viewer."""
    across: Array
    front: Array
    """How near the viewer the room comes, at each of the places `across`."""

    @classmethod
    def of(cls, sample: Array, azimuth: float) -> Self | None:
        """None unless a level ceiling lies over a level floor, most of which furniture may hide."""
        lows, highs = _columns(sample)
        floor, ceiling = float(np.quantile(lows, 0.1)), float(np.median(highs))
        height = ceiling - floor
        between = (np.abs(lows - floor) < height / 10) & (np.abs(highs - ceiling) < height / 25)
        # A canopy can be level too, but it is not a thin layer.
        in_ceiling = np.abs(sample[:, 2] - ceiling) < height / 40
        is_enclosed = between.mean() > 0.2 and in_ceiling.mean() > 0.07
        if not (is_enclosed and ROOM_HEIGHTS[0] < height < ROOM_HEIGHTS[1] and len(sample) >= ROOM_POINTS):
            return None
        axes = View(azimuth, 0).axes[::2]
        right, nearness = axes @ sample.T
        edges = np.linspace(right.min(), right.max(), 101)
        front = np.full(100, nearness.min())
        np.maximum.at(front, np.digitize(right, edges[1:-1]), nearness)
        return cls(floor, floor + 0.75 * height, axes, (edges[:-1] + edges[1:]) / 2, front)

    def in_near_wall(self, xyz: Array) -> Array:
        right, nearness = self.axes @ xyz.T
        is_near: Array = nearness > np.interp(right, self.across, self.front) - WALL_DEPTH
        return is_near & (xyz[:, 2] > self.floor + SKIRTING)


class Stage:
    def __init__(self, sample: Array) -> None:
        """`sample` is (N, 3), finite."""
        low, high = np.quantile(sample, (0.01, 0.99), axis=0, method="nearest")
        reach = (high - low).max() / 2 or np.inf
        self.fence = (low - reach, high + reach)
        self.sample = sample[self.holds(sample)]
        turn, length = _long_axis(self.sample)
        self.top = View(turn, TOP.elevation)
        # Seen at the usual angle, a strip would cross a picture that is otherwise empty.
        azimuth = turn + OBLIQUE.azimuth * min(1, max(4 / length, 0.3))
        self.cutaway = Cutaway.of(self.sample, azimuth)
        self.oblique = View(azimuth, ROOM_ELEVATION if self.cutaway else OBLIQUE.elevation)

    def holds(self, xyz: Array) -> Array:
        """(N,) bool: the points that have a position and do not stray far from the rest."""
        bounded = zip(xyz.T, *self.fence, strict=True)
        held: Array = np.logical_and.reduce([(axis > low) & (axis < high) for axis, low, high in bounded])
        return held

    def shows(self, xyz: Array, view: View) -> Array | slice:
        """Selects those of the held points that are not cut away in this view."""
        if self.cutaway is None:
            return slice(None)
        below: Array = xyz[:, 2] < self.cutaway.top
        return below if view == self.top else below & ~self.cutaway.in_near_wall(xyz)


def _long_axis(sample: Array) -> tuple[float, float]:
    """The azimuth that lays a long plan across the picture, 0 for any other, and its length in widths."""
    few, degrees = sample[:: len(sample) // 3000 + 1], np.arange(-89, 91)
    turns = np.radians(degrees)
    lengths = np.ptp(np.stack([np.cos(turns), np.sin(turns)], axis=1) @ few[:, :2].T, axis=1) + 1e-6
    widths = np.roll(lengths, 90)
    areas = lengths * widths * np.where(degrees % 90, 1, 0.9)  # in doubt, keep to the axes
    tightest = np.where(lengths >= widths, areas, np.inf).argmin()
    length = float(lengths[tightest] / widths[tightest])
    return float(degrees[tightest]) if length > 1.8 else 0, length


def _columns(sample: Array) -> tuple[Array, Array]:
    """The lowest and highest z in each occupied cell of a grid over the plan."""
    plan = sample[:, :2] - sample[:, :2].min(0)
    side = np.sqrt(np.prod(plan.max(0)) * 50 / len(sample)) or 1
    x, y = (plan // side).T
    cells, cell = np.unique(x + 1j * y, return_inverse=True)
    lows, highs = np.full(len(cells), np.inf), np.full(len(cells), -np.inf)
    np.minimum.at(lows, cell, sample[:, 2])
    np.maximum.at(highs, cell, sample[:, 2])
    return lows, highs
