"""Draws points as shaded beads, through a depth buffer that takes them in any number of chunks, in any order."""

import itertools
import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pcnet_cli.cloud import Array, Cloud
from pcnet_cli.datasets.survey import survey
from pcnet_cli.figures.camera import OBLIQUE, Camera, View
from pcnet_cli.figures.shading import relief, shadows, shifter

FINE = 2
"""The buffer has this many cells along a pixel's side, which smooths the edges."""
RADII = (0.6, 14.0)
"""The least and the greatest that a bead gets from the spacing, in pixels."""
DISTINCT = 9
"""From this radius on, the eye sees single beads, and the gaps between them stay open."""
GROWTHS = (1.4, 2, 2.8, 4, 5.6)
SHADOW_REACH = 24
WHITE = (255, 255, 255)

# A cell is one integer, nearness above 24 bits of colour, so that a plain maximum keeps the nearest point's colour.
COLOR_BITS = 24
DEPTH_STEPS = 64
DEEPEST = 2**30
EMPTY = -(2**62)


def draw_points(
    xyz: Array, colors: Array, view: View = OBLIQUE, size: tuple[int, int] = (800, 600), radius: float | None = None
) -> Array:
    """(height, width, 3) uint8 on white, from (N, 3) finite points, z up, and their (N, 3) colours from 0 to 255.

    `radius` is a point's least, in pixels. By default it follows the spacing.
    """
    camera = Camera.framing(xyz, view, size)
    raster = Raster(camera, radius or bead_radius(camera, survey([Cloud(xyz)], len(xyz)).spacing))
    raster.add(xyz, colors)
    return raster.image()


def bead_radius(camera: Camera, spacing: float | None) -> float:
    """In pixels: large enough that neighbours close a surface."""
    return float(np.clip(1.1 * (spacing or math.inf) * camera.scale, *RADII))


def packed(colors: Array) -> Array:
    """One integer for each of (N, 3) colours."""
    red, green, blue = colors.T.astype(np.int32, order="C")
    bits: Array = red | green << 8 | blue << 16
    return bits


class Raster:
    def __init__(self, camera: Camera, radius: float) -> None:
        self.camera, self.radius = camera, FINE * radius
        self.radii = [self.radius, *(self.radius * growth for growth in GROWTHS if radius * growth < DISTINCT)]
        self.border = math.ceil(self.radii[-1])
        self.width, self.height = (FINE * side for side in camera.size)
        self.cells = np.full((self.height + 2 * self.border, self.width + 2 * self.border), EMPTY)

    def add(self, xyz: Array, colors: Array) -> None:
        self.put(*self.locate(xyz), packed(colors))

    def locate(self, xyz: Array) -> tuple[Array, Array]:
        """Each finite point's cell, and its key but for the colour. Outside the picture, a key always loses."""
        seen = self.camera.project(xyz)
        seen *= np.array([[FINE], [FINE], [FINE * DEPTH_STEPS]])
        inside = (seen[0] >= 0) & (seen[0] < self.width) & (seen[1] >= 0) & (seen[1] < self.height)
        column, row, steps = seen.clip(-DEEPEST, DEEPEST, out=seen).astype(np.int64)
        cells, keys = (row + self.border) * self.cells.shape[1] + (column + self.border), steps << COLOR_BITS
        if not inside.all():
            cells[~inside], keys[~inside] = 0, EMPTY - 2**COLOR_BITS
        return cells, keys

    def put(self, cells: Array, keys: Array, colors: Array) -> None:
        """`colors` are `packed`."""
        np.maximum.at(self.cells.ravel(), cells, keys | colors)

    def image(self, background: tuple[int, int, int] = WHITE) -> Array:
        """(height, width, 3) uint8."""
        keys = self._beads()[self.border : -self.border, self.border : -self.border]
        if self.radius < FINE * DISTINCT:
            keys = self._closed(keys)
        drawn = keys > EMPTY
        nearness = np.where(drawn, (keys >> COLOR_BITS).astype(np.float32) / DEPTH_STEPS, -np.inf)
        shade = shadows(nearness[::FINE, ::FINE] / FINE, SHADOW_REACH).repeat(FINE, 0).repeat(FINE, 1)
        light = relief(nearness, max(self.radius / 3, FINE)) * shade
        colors = keys.astype("<i4")[..., None].view(np.uint8)
        return np.dstack([_averaged(np.where(drawn, colors[..., i] * light, background[i])) for i in range(3)])

    def _closed(self, keys: Array) -> Array:
        """Plugs the gaps that have beads on opposite sides. Larger beads would do that too, but swell every outline."""
        reach, sunk = self.radius / 2, round(DEPTH_STEPS * self.radius) << COLOR_BITS
        neighbors, plugs = shifter(keys, reach, EMPTY), np.full_like(keys, EMPTY)
        for angle in np.arange(4) * math.pi / 4:
            np.maximum(plugs, np.minimum(neighbors(angle, reach), neighbors(angle, -reach)), out=plugs)
        closed: Array = np.maximum(keys, plugs - sunk)
        return closed

    def _beads(self) -> Array:
        """The cells, with each point grown into a ball. The cost depends on the picture's size alone."""
        grown, occupied = np.full_like(self.cells, EMPTY).ravel(), np.flatnonzero(self.cells != EMPTY)
        sizes = self._sizes(occupied)
        for size in np.unique(sizes):
            places, radius = occupied[sizes == size], self.radii[size]
            keys, steps = self.cells.ravel()[places], range(-int(radius), int(radius) + 1)
            for down, right in itertools.product(steps, steps):
                if (squared_bulge := radius**2 - down**2 - right**2) >= 0:
                    bulge = round(DEPTH_STEPS * math.sqrt(squared_bulge)) << COLOR_BITS
                    np.maximum.at(grown, places + (down * self.cells.shape[1] + right), keys + bulge)
        return grown.reshape(self.cells.shape)

    def _sizes(self, places: Array) -> Array:
        """Which of `radii` each of these cells gets: larger ones where points thin out, as far from a tripod."""
        side = math.ceil(7 * self.radius)
        rows, columns = (index // side for index in np.divmod(places, self.cells.shape[1]))
        counts = np.zeros(np.array(self.cells.shape) // side + 1, np.int64)
        np.add.at(counts.ravel(), rows * counts.shape[1] + columns, 1)
        # A block on the outline is partly empty, so the fullest one beside it speaks for it.
        fullest = sliding_window_view(np.pad(counts, 1), (3, 3)).max((2, 3))
        sizes: Array = np.searchsorted(self.radii[1:], 1.4 * side / np.sqrt(fullest.clip(min=1)))[rows, columns]
        return sizes


def _averaged(channel: Array) -> Array:
    """From cells to pixels."""
    total = sum(channel[down::FINE, right::FINE] for down in range(FINE) for right in range(FINE))
    pixels: Array = np.rint(total / FINE**2).clip(0, 255).astype(np.uint8)
    return pixels
