"""Write the synthetic sample data, the same on every run."""

import argparse
from datetime import date
from pathlib import Path

import laspy
from airborne import survey
from numpy.random import default_rng

SEED = 1
LABELLED_TILES = ["train/village_1", "train/village_2", "train/village_3", "train/village_4", "test/village_5"]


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


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=Path(__file__).parent, help="default: this script's")
    folder = parser.parse_args().folder
    write_airborne(folder)
