"""Draws the README's picture: a scan by its heights, beside the labels that the bundled model gives it.

python scripts/before_and_after.py SCAN.laz docs/images/aerial.png
"""

import sys
from dataclasses import replace

import numpy as np
from matplotlib.image import imsave

from pcnet_cli import load_model, read_cloud
from pcnet_cli.figures import coloring
from pcnet_cli.figures.camera import Camera
from pcnet_cli.figures.raster import Raster, bead_radius
from pcnet_cli.figures.sheet import BACKDROP
from pcnet_cli.figures.stage import Stage
from pcnet_cli.palette import class_colors

SIZE = 800, 520

if __name__ == "__main__":
    cloud, model = replace(read_cloud(sys.argv[1]), codes=None), load_model("aerial")
    stage, halves = Stage(cloud.xyz), []
    camera, spacing = (
        Camera.framing(cloud.xyz, stage.oblique, SIZE),
        (np.ptp(cloud.xyz[:, :2], axis=0).prod() / len(cloud)) ** 0.5,
    )
    before = coloring.by_height(cloud.xyz, 1).paint(cloud)
    for colors in (before, class_colors(model.card.written, model.predict(cloud).labels)):
        raster = Raster(camera, bead_radius(camera, spacing))
        raster.add(cloud.xyz, colors)
        halves.append(raster.image(BACKDROP))
    imsave(sys.argv[2], np.hstack(halves))
