import subprocess
import sys
from pathlib import Path

import laspy
import numpy as np
import pytest

SAMPLE_DATA = Path(__file__).parents[1] / "sample_data"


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


def test_the_tile_to_label_is_unlabelled():
    assert not np.any(laspy.read(SAMPLE_DATA / "tile.laz").classification)


@pytest.mark.parametrize("name", files(SAMPLE_DATA, "*.laz"))
def test_pulses_have_several_returns_numbered_in_order(name):
    las = laspy.read(SAMPLE_DATA / name)
    _, returns = np.unique(las.gps_time, return_counts=True)
    assert returns.max() >= 3
    np.testing.assert_array_equal(las.number_of_returns, np.repeat(returns, returns))
    np.testing.assert_array_equal(las.return_number, [number + 1 for count in returns for number in range(count)])
