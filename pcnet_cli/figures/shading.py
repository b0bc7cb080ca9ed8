"""Light from depth alone, so that points need no normals: a form of eye-dome lighting.

Each function takes (height, width) nearness, in cells and -inf where nothing is drawn, and gives factors for colours.
"""

import math
from collections.abc import Callable

import numpy as np

from pcnet_cli.cloud import Array

LIGHT_FROM = math.radians(225)
"""The upper left, since rows count downwards."""
GOLDEN_ANGLE = math.pi * (3 - math.sqrt(5))
SHADOW_PROBES = 32


def shifter(cells: Array, reach: float, outside: float) -> Callable[[float, float], Array]:
    """Gives each cell's neighbour at an angle and a distance of up to `reach`."""
    (height, width), border = cells.shape, math.ceil(reach)
    padded = np.pad(cells, border, constant_values=outside)

    def neighbors(angle: float, distance: float) -> Array:
        top, left = border + round(distance * math.sin(angle)), border + round(distance * math.cos(angle))
        return padded[top : top + height, left : left + width]

    return neighbors


def relief(nearness: Array, reach: float) -> Array:
    """Darker on outlines, and on slopes that face away from the light."""
    neighbors, own = shifter(nearness, reach, -np.inf), np.where(np.isfinite(nearness), nearness, np.inf)
    light = np.full_like(nearness, 1.06)
    for angle in np.arange(4) * math.pi / 2 + LIGHT_FROM:
        slope = ((neighbors(angle, reach) - own) / reach).clip(-1.5, 2.5)
        light -= 0.05 * np.abs(slope) + 0.08 * math.cos(angle - LIGHT_FROM) * slope
    return light


def shadows(nearness: Array, reach: float) -> Array:
    """Darker where more of the surroundings rises above a cell. The probes lie on a spiral, which leaves no bands."""
    neighbors, own = shifter(nearness, reach, -np.inf), np.where(np.isfinite(nearness), nearness, np.inf)
    light = np.full_like(nearness, 1.06)
    for probe in range(1, SHADOW_PROBES + 1):
        angle, distance = probe * GOLDEN_ANGLE, max(reach * probe / SHADOW_PROBES, 1)
        cover = (neighbors(angle, distance) - own).clip(0, 2 * distance)
        light -= cover * ((1 + 0.6 * math.cos(angle - LIGHT_FROM)) * 0.9 / (2 * distance * SHADOW_PROBES))
    return light
