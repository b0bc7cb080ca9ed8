"""The colour in which each class is shown."""

import colorsys

import numpy as np

from pcnet_cli.classes import Classes
from pcnet_cli.cloud import Array

GREY = (160, 160, 160)
COLOR_OF_NAME = {
    "other": (235, 200, 60),
    "unclassified": (235, 200, 60),
    "ground": (166, 124, 82),
    "low vegetation": (170, 215, 110),
    "medium vegetation": (100, 180, 80),
    "high vegetation": (40, 130, 55),
    "vegetation": (40, 130, 55),
    "building": (215, 60, 50),
    "water": (60, 130, 220),
    "low noise": GREY,
    "high noise": GREY,
    "ceiling": (225, 225, 200),
    "floor": (166, 124, 82),
    "wall": (150, 175, 200),
    "beam": (235, 200, 60),
    "column": (200, 90, 200),
    "window": (60, 200, 230),
    "door": (240, 140, 40),
    "table": (120, 70, 170),
    "chair": (215, 60, 50),
    "sofa": (245, 150, 170),
    "bookcase": (40, 130, 55),
    "board": (40, 70, 200),
    "clutter": (70, 70, 70),
}


def class_colors(classes: Classes, codes: Array) -> Array:
    """(N, 3) uint8: the colour of each code's class, grey where it has none."""
    palette = [COLOR_OF_NAME.get(name.lower()) or _distinct_color(i) for i, name in enumerate(classes.names)]
    return np.array([*palette, GREY], np.uint8).take(classes.indices_of(codes), axis=0)


def _distinct_color(index: int) -> tuple[int, ...]:
    # Steps of the golden ratio keep any number of hues apart.
    rgb = colorsys.hsv_to_rgb((0.55 + 0.618034 * index) % 1, (0.75, 0.5)[index % 2], (0.95, 0.8, 0.65)[index % 3])
    return tuple(round(255 * channel) for channel in rgb)
