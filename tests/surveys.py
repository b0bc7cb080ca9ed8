"""A synthetic survey that spans several of aerial's blocks, and ways to cut it into tiles."""

import laspy
import numpy as np

from tests.scenes import TILE


def survey():
    """A part of the bundled tile, moved so that it lies across four blocks that can be joined."""
    scan = laspy.read(TILE)
    scan = scan[np.arange(0, len(scan), 2)]
    scan.x += 100 - scan.x.min() % 200 - 0.7 * np.ptp(scan.x)
    scan.y += 100 - scan.y.min() % 200 - 0.3 * np.ptp(scan.y)
    scan.update_header()
    return scan


def quarters(scan, margin=0, turn=0):
    """The rows of four tiles, whose cuts may be turned by some radians."""
    x, y = scan.x - np.median(scan.x), scan.y - np.median(scan.y)
    u, v = np.asarray(x + turn * y), np.asarray(y - turn * x)
    halves = [[axis < margin, axis >= -margin] for axis in (u, v)]
    return {f"t_{i}_{j}": np.flatnonzero(halves[0][i] & halves[1][j]) for i in (0, 1) for j in (0, 1)}


def write_tiles(folder, scan, tiles):
    folder.mkdir(parents=True, exist_ok=True)
    for name, rows in tiles.items():
        scan[rows].write(folder / f"{name}.laz")
    return tiles


def agreement(folder, tiles, expected):
    found = [laspy.read(folder / f"{name}.laz").classification == expected[rows] for name, rows in tiles.items()]
    return np.concatenate(found).mean()
