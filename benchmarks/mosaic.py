"""Writes a large scan by laying shifted copies of a folder's LAS tiles side by side, row after row.

python benchmarks/mosaic.py FOLDER OUTPUT.laz POINTS
"""

import itertools
import sys
from pathlib import Path

import laspy
import numpy as np

ROW_LENGTH = 500
CORNER = np.array([500_000, 5_400_000, 100])
FIELDS = ("intensity", "return_number", "number_of_returns", "classification", "gps_time")


def write_mosaic(tiles: list[laspy.LasData], output: Path, points: int) -> None:
    header = laspy.LasHeader(version="1.4", point_format=6)
    header.offsets, header.scales = CORNER, np.full(3, 0.01)
    x = y = depth = 0.0
    with laspy.open(output, "w", header=header) as writer:
        for tile in itertools.cycle(tiles):
            xyz = tile.xyz - (*tile.header.mins[:2], np.median(tile.z))
            record = laspy.ScaleAwarePointRecord.zeros(len(xyz), header=header)
            record.x, record.y, record.z = (xyz + CORNER + (x, y, 0)).T
            for field in FIELDS:
                record[field] = np.asarray(tile[field])
            writer.write_points(record)
            if writer.header.point_count >= points:
                return
            x, depth = x + xyz[:, 0].max(), max(depth, xyz[:, 1].max())
            if x > ROW_LENGTH:
                x, y, depth = 0, y + depth, 0


if __name__ == "__main__":
    folder, output, points = sys.argv[1:]
    write_mosaic([laspy.read(path) for path in sorted(Path(folder).glob("*.la[sz]"))], Path(output), int(points))
