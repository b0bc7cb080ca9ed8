"""Draws how Ψ-CNN's octree thins a shape level by level, as Fig. 6 of its paper does.

python benchmarks/coarsening.py SHAPE PICTURE.png
"""

import sys
from pathlib import Path

from matplotlib import colormaps

from pcnet_cli import kernels
from pcnet_cli.datasets.shape import Shape
from pcnet_cli.figures.camera import OBLIQUE, Camera
from pcnet_cli.figures.canvas import picture
from pcnet_cli.figures.raster import Raster
from pcnet_cli.formats import read_shape

DEPTH = 5
RADII = (1.6, 2.2, 3, 4, 9, 11, 13)
"""Of each level's beads, in pixels."""
PANEL = (240, 320)


def main(source: str, target: str) -> None:
    points = Shape.of(read_shape(Path(source)), source).points
    levels = [points, *kernels.build_octree(points, DEPTH).positions]
    camera, (low, high) = Camera.framing(points * 1.15, OBLIQUE, PANEL), (points[:, 2].min(), points[:, 2].max())
    with picture(Path(target), PANEL[0] * len(levels), PANEL[1] + 60) as figure:
        figure.subplots_adjust(0, 0, 1, 0.84, 0)
        for level, (panel, nodes) in enumerate(zip(figure.subplots(1, len(levels)), levels, strict=True)):
            raster = Raster(camera, RADII[level])
            raster.add(nodes, colormaps["viridis"]((nodes[:, 2] - low) / (high - low), bytes=True)[:, :3])
            panel.imshow(raster.image())
            panel.set_axis_off()
            panel.set_title(f"{f'Level {level}' if level else 'Input'}: {len(nodes):,}")


if __name__ == "__main__":
    main(*sys.argv[1:])
