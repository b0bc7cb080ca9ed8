"""Write the synthetic sample data, the same on every run."""

import argparse
from collections import Counter
from datetime import date
from pathlib import Path

import laspy
import layouts
import numpy as np
from airborne import survey
from numpy.random import default_rng
from objects import chair, surface
from rooms import PLANS, Room, scan
from street import facade

SEED = 1
LABELLED_TILES = ["train/village_1", "train/village_2", "train/village_3", "train/village_4", "test/village_5"]
LABELLED_ROOMS = {
    "Area_1": ["office_1", "office_2", "conferenceRoom_1"],
    "Area_2": ["office_1", "conferenceRoom_1", "lounge_1"],
    "Area_3": ["office_1", "lounge_1"],
    "Area_5": ["office_1", "lounge_1"],
}
ROOM_CORNER = (1, 1, 0.1)  # no minus signs, which keeps the text small


def write_las(las: laspy.LasData, path: Path) -> None:
    las.header.system_identifier = "pcnet synthetic sample"
    las.header.creation_date = date(2025, 1, 1)  # today's date would change the file on every run
    path.parent.mkdir(parents=True, exist_ok=True)
    las.write(path)


def write_airborne(folder: Path) -> None:
    *labelled, unlabelled = default_rng(SEED).spawn(len(LABELLED_TILES) + 1)
    for index, (name, rng) in enumerate(zip(LABELLED_TILES, labelled, strict=True)):
        corner = (501_000 + 1000 * index, 5_400_000, 210 + 35 * index)
        write_las(survey(rng, side=75, corner=corner), folder / "scans" / f"{name}.laz")

    tile = survey(unlabelled, side=100, corner=(500_000, 5_402_000, 320))
    tile.classification[:] = 0
    write_las(tile, folder / "tile.laz")


def write_s3dis(folder: Path) -> None:
    rng = default_rng(SEED)
    for area, names in LABELLED_ROOMS.items():
        for name in names:
            annotations = folder / "s3dis" / area / name / "Annotations"
            annotations.mkdir(parents=True, exist_ok=True)
            room = Room(rng, PLANS[name.partition("_")[0]])
            xyz, rgb, owners = scan(rng, room, count=9_200)
            rows = np.hstack([xyz + ROOM_CORNER, rgb])
            seen: Counter[str] = Counter()
            for owner in np.unique(owners):
                label = room.items[owner].label
                seen[label] += 1
                np.savetxt(annotations / f"{label}_{seen[label]}.txt", rows[owners == owner], "%.3f %.3f %.3f %d %d %d")


def write_coloured(xyz: np.ndarray, rgb: np.ndarray, path: Path) -> None:
    header = laspy.LasHeader(version="1.2", point_format=2)
    header.scales = np.full(3, 0.001)
    las = laspy.LasData(header)
    las.xyz = xyz
    las.red, las.green, las.blue = rgb.T.astype(np.uint16) * 257
    las.return_number[:] = las.number_of_returns[:] = 1
    write_las(las, path)


def write_unlabelled(folder: Path) -> None:
    rng = default_rng(SEED + 1)
    xyz, rgb, _ = scan(rng, Room(rng, PLANS["office"]), count=20_000)
    write_coloured(xyz + ROOM_CORNER, rgb, folder / "scan.las")
    xyz, rgb, _ = facade(rng, count=2_000)
    write_coloured(xyz + np.array([0, 0.5, 0]), rgb, folder / "facade.laz")
    parts = chair(rng)
    layouts.write_off(folder / "chair.off", parts)
    layouts.write_ply(folder / "chair.ply", surface(rng, parts, count=1024)[0])


def write_benchmarks(folder: Path) -> None:
    streams = iter(default_rng(SEED + 2).spawn(6))
    layouts.write_modelnet(folder / "modelnet10", next(streams), layouts.MODELNET10)
    layouts.write_modelnet(folder / "modelnet40", next(streams), layouts.MODELNET40)
    layouts.write_shapes(folder / "shapes", next(streams))
    layouts.write_shapenet(folder / "shapenet", next(streams))
    layouts.write_scannet(folder / "scannet", next(streams))
    layouts.write_ruemonge(folder / "ruemonge", next(streams))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=Path(__file__).parent, help="default: this script's")
    folder = parser.parse_args().folder
    write_airborne(folder)
    write_s3dis(folder)
    write_benchmarks(folder)
    write_unlabelled(folder)
