"""A stored scan's raster of lowest points. It is made where it is needed, in square sheets."""

import numpy as np

from pcnet_cli.cloud import Array
from pcnet_cli.datasets.excerpt import HANDY, Excerpt
from pcnet_cli.datasets.grid import in_cells
from pcnet_cli.datasets.rasters import nearly_lowest_of, pixels_of
from pcnet_cli.datasets.store import StoredScan

SHEET = 16
"""Pixels a side."""
MOST_SHEETS = 2**14


def lowest_at(scan: StoredScan, x: Array, y: Array, pitch: float, noise: tuple[int, ...]) -> Array:
    """The lowest z, strays aside, in the world's cell of this pitch around each (x, y), or infinity."""
    column, row = (np.floor(in_cells(axis, pitch)).astype(np.int64) for axis in (x, y))
    columns, rows = (range(axis.min() // SHEET, axis.max() // SHEET + 1) for axis in (column, row))
    if len(scan.sheets) > MOST_SHEETS:
        scan.sheets.clear()
    raster = np.block([[_sheet(scan, i, j, pitch, noise) for j in rows] for i in columns])
    lowest: Array = raster[column - columns.start * SHEET, row - rows.start * SHEET]
    return lowest


def _sheet(scan: StoredScan, column: int, row: int, pitch: float, noise: tuple[int, ...]) -> Array:
    if (sheet := scan.sheets.get(key := (column, row, pitch, noise))) is None:
        sheet = scan.sheets[key] = _square(scan, column * SHEET, row * SHEET, SHEET, pitch, noise)
    return sheet


def _square(scan: StoredScan, column: int, row: int, side: int, pitch: float, noise: tuple[int, ...]) -> Array:
    """Of `side` pixels, from this one on."""
    near = Excerpt.near(scan, (column + side / 2) * pitch, (row + side / 2) * pitch, (side / 2 + 1 / 8) * pitch)
    if len(near) > HANDY and (half := side // 2):
        steps = 0, half
        return np.block([[_square(scan, column + i, row + j, half, pitch, noise) for j in steps] for i in steps])
    rows = near.rows(noise)
    x, y = in_cells(near["x"].take(rows), pitch, column), in_cells(near["y"].take(rows), pitch, row)
    # A rim collects whatever lies farther out.
    return nearly_lowest_of(near["z"].take(rows), pixels_of(x, y, 1, -1, side + 2), side + 2)[1:-1, 1:-1]
