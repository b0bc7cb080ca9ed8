"""Writes a large survey by laying shifted copies of a folder's LAS tiles side by side, in a square.

python benchmarks/mosaic.py FOLDER OUTPUT.laz POINTS [--shuffled]
python benchmarks/mosaic.py FOLDER OUTPUT POINTS --tiles METRES

It is made in memory, at about 70 bytes a point.
"""

import argparse
import itertools
from collections.abc import Iterator
from pathlib import Path

import laspy
import numpy as np

CORNER = np.array([500_000, 5_400_000, 100])
FIELDS = ("intensity", "return_number", "number_of_returns", "classification", "gps_time")


def mosaic(folder: Path, points: int) -> laspy.LasData:
    header = laspy.LasHeader(version="1.4", point_format=6)
    header.offsets, header.scales = CORNER, np.full(3, 0.01)
    tiles = [laspy.read(path) for path in sorted(folder.glob("*.la[sz]"))]
    rows = np.concatenate(list(_copies(tiles, header, points)))
    return laspy.LasData(header, laspy.PackedPointRecord(rows[:points], header.point_format))


def _copies(tiles: list[laspy.LasData], header: laspy.LasHeader, points: int) -> Iterator[np.ndarray]:
    sides = np.array([np.ptp(tile.xyz[:, :2], axis=0) for tile in tiles])
    row_length = np.sqrt(points / sum(map(len, tiles)) * sides[:, 0].sum() * sides[:, 1].max())
    x = y = depth = 0.0
    for tile in itertools.cycle(tiles):
        xyz = tile.xyz - (*tile.header.mins[:2], np.median(tile.z))
        record = laspy.ScaleAwarePointRecord.zeros(len(xyz), header=header)
        record.x, record.y, record.z = (xyz + CORNER + (x, y, 0)).T
        for field in FIELDS:
            record[field] = np.asarray(tile[field])
        yield record.array
        if (points := points - len(xyz)) <= 0:
            return
        x, depth = x + xyz[:, 0].max(), max(depth, xyz[:, 1].max())
        if x > row_length:
            x, y, depth = 0, y + depth, 0


def write_tiles(scan: laspy.LasData, folder: Path, side: float) -> dict[str, np.ndarray]:
    """Returns the scan's rows in each file."""
    folder.mkdir(parents=True, exist_ok=True)
    column, row = (np.asarray(axis) // side - axis.min() // side for axis in (scan.x, scan.y))
    places = itertools.product(range(int(column.max()) + 1), range(int(row.max()) + 1))
    tiles = {f"t_{i}_{j}.laz": rows for i, j in places if len(rows := np.flatnonzero((column == i) & (row == j)))}
    for name, rows in tiles.items():
        scan[rows].write(folder / name)
    return tiles


def shuffling(count: int) -> np.ndarray:
    return np.random.default_rng(0).permutation(count)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("points", type=int)
    parser.add_argument("--shuffled", action="store_true")
    parser.add_argument("--tiles", type=float, help="the side of each")
    arguments = parser.parse_args()
    survey = mosaic(arguments.folder, arguments.points)
    survey = survey[shuffling(len(survey))] if arguments.shuffled else survey
    if arguments.tiles:
        write_tiles(survey, arguments.output, arguments.tiles)
    else:
        survey.write(arguments.output)
