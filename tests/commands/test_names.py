"""What users call their classes and files stays text."""

import sys
from pathlib import Path

import numpy as np
import pytest

from pcnet_cli import read_cloud
from tests.scenes import write_scene

pytestmark = pytest.mark.filterwarnings("error")


def test_info_shows_names_without_codes_markup_or_control_characters(pcnet):
    Path("[b].csv").write_text("x,y,z,label\n0,0,0,[/b]\n1,1,1,[/B]\n2,2,2,a\x1b[2Jb\n")
    assert pcnet("info", "[b].csv", "--json").json()["classes"] == {
        "[/b]": {"codes": [], "points": 2},
        "a\x1b[2Jb": {"codes": [], "points": 1},
    }
    assert all(text in pcnet("info", "[b].csv").out for text in ("[b].csv", "[/b]", r"a\x1b[2Jb"))


@pytest.mark.parametrize("up", ["z", "y", "-y"])
def test_info_gives_the_files_own_bounds_of_any_size(pcnet, up):
    np.save("in.npy", np.linspace((1, -20, 300), (2, 10, 1e300), 100))
    facts = pcnet("info", "in.npy", "--up", up, "--units", "cm,ft", "--json").json()
    assert [*facts["low"], *facts["high"]] == pytest.approx([1, -20, 300, 2, 10, 1e300])
    assert facts["spacing"] is None


def test_points_without_a_position_come_back_as_they_were_with_up(pcnet, trained):
    xyz = np.array([[1, 2, 3], [4, 0, 6], [7, 8, np.inf]])
    xyz.view(np.uint64)[1, 1] = 0x7FF0_0000_0000_0001  # a signalling NaN
    np.save("in.npy", xyz)
    pcnet("predict", "in.npy", "-o", "out.npy", "--up=-y", "--units", "ft", "--workdir", trained.root)
    assert read_cloud("out.npy").xyz.tobytes() == xyz.tobytes()
    assert (np.load("out.npy")["classification"] == -1).tolist() == [False, True, True]


def test_an_output_that_holds_less_than_las_says_so(pcnet, trained):
    write_scene(Path("in/a.las"))
    for kind in ("xyz", "laz"):
        done = pcnet("predict", "in", "-o", kind, "--format", kind, "--workdir", trained.root)
        assert Path(kind, f"a.{kind}").exists() and ("LAS and LAZ keep all" in done.err) == (kind == "xyz")


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere, file names are always text")
def test_a_path_that_is_not_utf_8_is_shown_but_not_stored(pcnet):
    path = write_scene(Path("caf\udce9.las"))
    assert r"caf\udce9.las" in pcnet("info", path).out
    assert "not UTF-8" in pcnet("prepare", "scans", path).err
