import subprocess
import sys
from pathlib import Path

import laspy
import numpy as np
import pytest

SAMPLE_DATA = Path(__file__).parents[1] / "sample_data"
S3DIS_CLASSES = {"ceiling", "floor", "wall", "beam", "column", "window", "door"}
S3DIS_CLASSES |= {"table", "chair", "sofa", "bookcase", "board", "clutter"}


def files(folder: Path, pattern: str) -> list[str]:
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob(pattern))


@pytest.fixture(scope="module")
def regenerated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sample_data")
    subprocess.run([sys.executable, SAMPLE_DATA / "generate.py", folder], check=True)
    return folder


def test_the_script_reproduces_the_committed_scans(regenerated):
    names = files(regenerated, "*.la[sz]")
    assert names == files(SAMPLE_DATA, "*.la[sz]")
    for name in names:
        fresh, committed = laspy.read(regenerated / name), laspy.read(SAMPLE_DATA / name)
        np.testing.assert_array_equal(fresh.points.array, committed.points.array, err_msg=name)


def test_the_samples_stay_under_8_mb():
    assert sum(path.stat().st_size for path in SAMPLE_DATA.rglob("*")) < 8_000_000


@pytest.mark.parametrize("name", files(SAMPLE_DATA, "village_*.laz"))
def test_every_labelled_tile_has_all_four_classes(name):
    assert np.unique(laspy.read(SAMPLE_DATA / name).classification).tolist() == [1, 2, 5, 6]


@pytest.mark.parametrize("name", ["tile.laz", "scan.las"])
def test_the_scans_to_label_are_unlabelled(name):
    assert not np.any(laspy.read(SAMPLE_DATA / name).classification)


@pytest.mark.parametrize("name", files(SAMPLE_DATA, "*.laz"))
def test_pulses_have_several_returns_numbered_in_order(name):
    las = laspy.read(SAMPLE_DATA / name)
    _, returns = np.unique(las.gps_time, return_counts=True)
    assert returns.max() >= 3
    np.testing.assert_array_equal(las.number_of_returns, np.repeat(returns, returns))
    np.testing.assert_array_equal(las.return_number, [number + 1 for count in returns for number in range(count)])


def test_the_script_reproduces_the_committed_rooms(regenerated):
    names = files(regenerated, "*.txt")
    assert names == files(SAMPLE_DATA, "*.txt")
    for name in names:
        np.testing.assert_array_equal(np.loadtxt(regenerated / name), np.loadtxt(SAMPLE_DATA / name), err_msg=name)


@pytest.mark.parametrize("areas", ["Area_[123]", "Area_5"])
def test_both_splits_of_the_rooms_have_all_13_classes(areas):
    objects = SAMPLE_DATA.glob(f"s3dis/{areas}/*/Annotations/*.txt")
    assert {path.name.partition("_")[0] for path in objects} == S3DIS_CLASSES


def test_the_room_to_label_has_16_bit_colour():
    assert laspy.read(SAMPLE_DATA / "scan.las").red.max() > 255
