import os
import re
import subprocess
import sys
from pathlib import Path

import laspy
import numpy as np
import pytest

from pcnet_cli.datasets.kinds import KINDS
from pcnet_cli.formats import NO_HINTS

SAMPLE_DATA = Path(__file__).parents[1] / "sample_data"
S3DIS_CLASSES = {"ceiling", "floor", "wall", "beam", "column", "window", "door"}
S3DIS_CLASSES |= {"table", "chair", "sofa", "bookcase", "board", "clutter"}


def files(folder: Path, pattern: str) -> list[str]:
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob(pattern))


@pytest.fixture(scope="module")
def regenerated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sample_data")
    one_thread = os.environ | {"OPENBLAS_NUM_THREADS": "1"}  # on a busy machine, more only wait for each other
    subprocess.run([sys.executable, SAMPLE_DATA / "generate.py", folder], check=True, env=one_thread)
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


@pytest.mark.parametrize("name", ["tile.laz", "scan.las", "facade.laz"])
def test_the_scans_to_label_are_unlabelled(name):
    assert not np.any(laspy.read(SAMPLE_DATA / name).classification)


@pytest.mark.parametrize("name", ["tile.laz", *files(SAMPLE_DATA, "village_*.laz")])
def test_pulses_have_several_returns_numbered_in_order(name):
    las = laspy.read(SAMPLE_DATA / name)
    _, returns = np.unique(las.gps_time, return_counts=True)
    assert returns.max() >= 3
    np.testing.assert_array_equal(las.number_of_returns, np.repeat(returns, returns))
    np.testing.assert_array_equal(las.return_number, [number + 1 for count in returns for number in range(count)])


def test_the_script_reproduces_every_other_committed_file(regenerated):
    def contents(folder):
        paths = (folder / name for name in files(folder, "[!.]*.*") if not re.search(r"\.(la[sz]|pyc?|md)$", name))
        # Git may change the line endings.
        return {path.relative_to(folder): path.read_bytes().replace(b"\r\n", b"\n") for path in paths}

    fresh, committed = contents(regenerated), contents(SAMPLE_DATA)
    assert [name for name in fresh | committed if fresh.get(name) != committed.get(name)] == []


@pytest.mark.parametrize("areas", ["Area_[123]", "Area_5"])
def test_both_splits_of_the_rooms_have_all_13_classes(areas):
    objects = SAMPLE_DATA.glob(f"s3dis/{areas}/*/Annotations/*.txt")
    assert {path.name.partition("_")[0] for path in objects} == S3DIS_CLASSES


def test_the_room_to_label_has_16_bit_colour():
    assert laspy.read(SAMPLE_DATA / "scan.las").red.max() > 255


@pytest.mark.parametrize(("name", "classes"), [("modelnet10", 10), ("modelnet40", 4), ("shapes", 3), ("shapenet", 3)])
def test_both_splits_of_the_shapes_have_every_class_and_read(name, classes):
    shapes = KINDS[name].find(SAMPLE_DATA / name, NO_HINTS).shapes
    for split in ("train", "test"):
        assert len({shape.category for shape in shapes if shape.split == split}) == classes
    for shape in shapes:
        assert abs(shape.read().xyz[:, 2].min()) < 0.05, f"{shape.name} does not stand on the floor"


@pytest.mark.parametrize("name", ["scannet", "ruemonge"])
@pytest.mark.parametrize("split", ["train", "test"])
def test_both_splits_of_the_scenes_have_every_class(name, split):
    sources = [source for source in KINDS[name].find(SAMPLE_DATA / name, NO_HINTS) if source.split == split]
    codes = np.concatenate([cloud.codes for source in sources for cloud in source.read()[0]])
    assert set(KINDS[name].classes.listed_codes) - set(codes.tolist()) == set()


@pytest.mark.parametrize("name", KINDS)
def test_every_kind_has_a_scan_to_label(name):
    assert (SAMPLE_DATA / KINDS[name].sample_scan).is_file()
