"""Scans to test with: the bundled ones, and small labelled files written on the spot."""

from dataclasses import fields, replace

import laspy
import numpy as np

from pcnet_cli.classes import Category
from pcnet_cli.models.settings import ShapeSampling
from pcnet_cli.samples import SAMPLE_DATA

TILE = SAMPLE_DATA / "tile.laz"
UNSEEN = SAMPLE_DATA / "scans" / "test" / "village_5.laz"


def select(cloud, rows):
    arrays = {field.name: getattr(cloud, field.name) for field in fields(cloud)}
    return replace(cloud, **{name: value[rows] for name, value in arrays.items() if isinstance(value, np.ndarray)})


def write_scene(path, seed=0, codes=(2, 6), points=3000, side=24, **extra):
    """Flat ground of the first code, with a raised stripe for each other code."""
    rng = np.random.default_rng(seed)
    x, y = rng.uniform(0, side, (2, points))
    stripe = (x // 2).astype(int) % len(codes)
    scan = laspy.create(point_format=7, file_version="1.4")
    scan.header.offsets = (500_000, 5_400_000, 0)
    scan.x, scan.y, scan.z = x + 500_000, y + 5_400_000, 3 * stripe + rng.normal(100, 0.02, points)
    scan.classification = np.array(codes)[stripe]
    for name, values in extra.items():
        scan[name] = np.broadcast_to(values, points)
    path.parent.mkdir(parents=True, exist_ok=True)
    scan.write(path)
    return path


def whole_shapes(categories=0):
    """The sampling of a network for whole shapes."""
    named = tuple(Category(str(index), (index,)) for index in range(categories))
    return ShapeSampling(points=1024, categories=named)
