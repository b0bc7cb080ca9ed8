"""Square grids anchored to the world, so that a point's cell depends on nothing but where it is."""

from typing import TypeVar

import numpy as np

from pcnet_cli.cloud import Array

Keys = TypeVar("Keys", int, Array)

# Files round coordinates to centimetres, and round numbers would lie on grid lines, where float error picks the side.
NUDGE = 3e-7
# Cells are numbered in 32 bits per axis.
MAX_COORDINATE = 1e8
MIN_PITCH, MAX_PITCH = 0.1, 1000


def world_pitch(size: float) -> float:
    """The nearest size that divides 1000 m, so that whole kilometres shift the grid onto itself."""
    return 1000 / max(1, round(1000 / max(size, MIN_PITCH)))


def in_cells(coordinates: Array, pitch: float, shift: float = 0) -> Array:
    """Coordinates in units of the pitch, from a grid line that lies `shift` cells from the world's origin."""
    scaled = coordinates + NUDGE
    scaled /= pitch
    scaled -= shift
    return scaled


def cell_keys(x: Array, y: Array, pitch: float, shift: tuple[float, float] = (0, 0)) -> Array:
    """One int64 per point for its cell. Keys sort by column, then by row."""
    column, row = (np.floor(in_cells(v, pitch, s)).astype(np.int64) for v, s in zip((x, y), shift, strict=True))
    return key_of(column, row)


def key_of(column: Array, row: Array) -> Array:
    keys: Array = (column << 32) + (row + 2**31)
    return keys


def cell_of(keys: Keys) -> tuple[Keys, Keys]:
    return keys >> 32, (keys & (2**32 - 1)) - 2**31
