"""Draws one point's two rings on a shape, and their members in order as seen from the tip of its normal.

python benchmarks/ring_order.py SHAPE PICTURE.png
"""

import sys
from pathlib import Path

import numpy as np
from matplotlib.colors import to_rgb
from matplotlib.patches import Circle

from pcnet_cli import kernels
from pcnet_cli.datasets.shape import Shape
from pcnet_cli.figures.canvas import FAINT_INK, INK, picture
from pcnet_cli.figures.raster import draw_points
from pcnet_cli.formats import read_shape

POINTS = 1024
RINGS = {"#1f6fd0": (0, 0.1, 16), "#e07b00": (0.1, 0.2, 48)}
"""Those of A-CNN's first layer, by colour."""


def main(source: str, target: str) -> None:
    points = Shape.of(read_shape(Path(source)), source).points[:POINTS]
    points -= points.mean(0)
    points /= np.linalg.norm(points, axis=1).max()
    normals = kernels.estimate_normals(points)
    level = np.flatnonzero(normals[:, 2] > 0.99)
    centre = level[np.linalg.norm(points[level] - (0, 0, 0.2), axis=1).argmin()]
    across = np.cross((0, 1, 0), normals[centre])
    flat = (points - points[centre]) @ np.array([across, np.cross(normals[centre], across)]).T / np.linalg.norm(across)

    colors = np.full((len(points), 3), 205.0)
    with picture(Path(target), 1100, 560) as figure:
        figure.subplots_adjust(0, 0.01, 1, 0.92, 0)
        shape, plane = figure.subplots(1, 2)
        for color, (inner, outer, k) in RINGS.items():
            members, _ = kernels.ring_neighbors(points, normals, np.array([centre]), inner, outer, k)
            colors[members] = np.multiply(to_rgb(color), 255)
            plane.add_patch(Circle((0, 0), outer, fill=False, color=FAINT_INK, linestyle=":"))
            plane.plot(*flat[[*members, members[0]]].T, "o-", color=color, markersize=17, linewidth=1)
            for number, member in enumerate(members, 1):
                plane.text(*flat[member], number, color="white", ha="center", va="center", size=9)
        colors[centre] = np.multiply(to_rgb(INK), 255)
        shape.imshow(draw_points(points, colors, size=(550, 520), radius=6))
        shape.set_title(f"{POINTS:,} points, and the rings of the black one")
        plane.set(title="The same members, in order about the normal", aspect="equal")
        for panel in (shape, plane):
            panel.set_axis_off()


if __name__ == "__main__":
    main(*sys.argv[1:])
