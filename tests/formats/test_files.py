import itertools
import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

from pcnet_cli.classes import Classes
from pcnet_cli.errors import InputError
from pcnet_cli.formats import check_output, open_scan, read_cloud, write_labelled
from pcnet_cli.formats.units import parse_units
from tests.formats.samples import COUNT, STAMP, US_FOOT, XYZ, label, prediction, write_las, write_ply, write_scan

SUFFIXES = (".las", ".laz", ".ply")
every_format = pytest.mark.parametrize("suffix", SUFFIXES)
every_pair = pytest.mark.parametrize(("source", "target"), list(itertools.product(SUFFIXES, repeat=2)))


@every_format
def test_chunks_come_in_file_order_as_often_as_asked(tmp_path, suffix):
    scan = open_scan(write_scan(tmp_path / f"forêt [1]{suffix.upper()}"))
    assert (scan.count, scan.stamp, scan.asprs) == (COUNT, None, suffix != ".ply")
    for _ in range(2):
        chunks = list(scan.chunks())
        assert [len(chunk) for chunk in chunks] == [32, 32, 32, 4]
        np.testing.assert_allclose(np.vstack([chunk.xyz for chunk in chunks]), XYZ, rtol=0, atol=1e-8)


@every_pair
def test_the_output_is_the_same_points_with_labels_and_a_stamp(tmp_path, source, target):
    progress = []
    output = label(write_scan(tmp_path / f"in{source}"), f"out{target}", on_progress=progress.append)
    cloud = read_cloud(str(output))
    np.testing.assert_allclose(cloud.xyz, XYZ, rtol=0, atol=1e-8)
    assert cloud.codes.tolist() == [2, 6] * 50
    assert open_scan(output).stamp == STAMP
    assert open_scan(output).format.startswith(target[1:].upper())
    assert progress == [32, 32, 32, 4]


@every_pair
@pytest.mark.skipif(not shutil.which("pdal"), reason="PDAL is not installed")
def test_pdal_finds_the_count_and_bounds(tmp_path, source, target):
    output = label(write_scan(tmp_path / f"in{source}"), f"out{target}", codes=(2, 64))
    report = json.loads(subprocess.run(["pdal", "info", output], capture_output=True, check=True).stdout)
    found = {entry["name"]: entry for entry in report["stats"]["statistic"]}
    for axis, values in zip("XYZ", XYZ.T, strict=True):
        assert found[axis]["count"] == COUNT
        assert [found[axis]["minimum"], found[axis]["maximum"]] == pytest.approx([values.min(), values.max()], abs=1e-3)


@every_format
@pytest.mark.parametrize(("content", "cause"), [(b"", "0 bytes"), (b"1 2 3\n" * 99, "is not a")])
def test_a_file_of_another_kind_is_refused(tmp_path, suffix, content, cause):
    (path := tmp_path / f"scan{suffix}").write_bytes(content)
    with pytest.raises(InputError, match=f"scan{suffix}.*{cause}"):
        open_scan(path)


@pytest.mark.parametrize(("name", "cause"), [("gone.las", "not exist"), ("dir.las", "folder"), ("a.doc", r"\.ply")])
def test_a_path_that_is_no_scan_is_refused(tmp_path, name, cause):
    (tmp_path / "dir.las").mkdir()
    (tmp_path / "a.doc").write_text("words")
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        open_scan(tmp_path / name)


@every_format
def test_a_file_cut_anywhere_is_refused_on_opening(tmp_path, suffix):
    data = (path := write_scan(tmp_path / f"scan{suffix}")).read_bytes()
    for size in [*range(4, len(data), 41), len(data) - 34, len(data) - 6]:
        path.write_bytes(data[:size])
        with pytest.raises(InputError, match="cut short"):
            open_scan(path)


@every_format
def test_a_file_cut_after_opening_is_refused_and_nothing_is_written(tmp_path, suffix):
    scan = open_scan(path := write_scan(tmp_path / f"scan{suffix}"))
    path.write_bytes(path.read_bytes()[: -34 * 12])
    with pytest.raises(InputError, match="cut short"):
        write_labelled(scan, tmp_path / "out.laz", prediction(), Classes.parse("a=2 b=6"), STAMP)
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("out.pcd", "extension"),
        ("in.las", "input"),
        ("link.las", "input"),
        ("dir.las", "folder"),
        ("no/a.las", "Create"),
    ],
)
def test_a_bad_target_is_refused_up_front(tmp_path, name, cause):
    scan = open_scan(write_las(tmp_path / "in.las"))
    (tmp_path / "link.las").hardlink_to(scan.path)
    (tmp_path / "dir.las").mkdir()
    with pytest.raises(InputError, match=cause):
        check_output(tmp_path / name, scan)


def test_a_folder_that_takes_no_files_is_refused_up_front(tmp_path):
    scan = open_scan(write_las(tmp_path / "in.las"))
    (locked := tmp_path / "locked").mkdir(mode=0o555)
    if os.access(locked, os.W_OK):
        pytest.skip("this user may write anywhere")
    with pytest.raises(InputError, match="Cannot write"):
        check_output(locked / "out.las", scan)


def test_a_code_above_255_needs_ply(tmp_path):
    scan, classes = open_scan(write_las(tmp_path / "in.las")), Classes.parse("a=2 b=300")
    check_output(tmp_path / "out.ply", scan, classes)
    with pytest.raises(InputError, match="300"):
        check_output(tmp_path / "out.laz", scan, classes)
    assert list(tmp_path.iterdir()) == [scan.path]


@every_format
def test_an_interrupted_write_leaves_the_old_output(tmp_path, suffix):
    def interrupt(points):
        raise KeyboardInterrupt

    source = write_las(tmp_path / "in.las")
    (target := tmp_path / f"out{suffix}").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        label(source, target.name, on_progress=interrupt)
    assert target.read_text() == "old"
    assert set(tmp_path.iterdir()) == {source, target}


@every_format
@pytest.mark.parametrize("room", [100, 2000])
def test_a_full_disk_is_reported_and_leaves_nothing(tmp_path, suffix, room):
    resource = pytest.importorskip("resource")
    source = write_las(tmp_path / "in.las")
    label(source, f"out{suffix}").unlink()  # imports the writer while files may still grow
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        with pytest.raises(InputError, match="Cannot write"):
            label(source, f"out{suffix}")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert list(tmp_path.iterdir()) == [source]


def test_an_output_has_the_permissions_of_any_new_file(tmp_path):
    source = write_las(tmp_path / "in.las")
    assert label(source, "out.laz").stat().st_mode == source.stat().st_mode


@pytest.mark.parametrize(("text", "units"), [("mm", (0.001, 0.001)), ("M, us-ft", (1, US_FOOT))])
def test_units_are_one_name_or_two(text, units):
    assert parse_units(text) == units


@pytest.mark.parametrize("text", ["", "yard", "m,", "m,m,m"])
def test_other_units_are_refused_with_the_choices(text):
    with pytest.raises(InputError, match="us-ft"):
        parse_units(text)


def test_ply_needs_no_library_of_another_format(tmp_path):
    code = "import sys, pcnet_cli.formats as f; f.read_cloud(sys.argv[1]); print(*sys.modules)"
    run = subprocess.run([sys.executable, "-c", code, write_ply(tmp_path / "a.ply")], capture_output=True, check=True)
    assert not {b"laspy", b"pyproj", b"plyfile", b"torch", b"numba"} & set(run.stdout.split())


def test_a_read_error_without_a_number_still_gives_its_cause(tmp_path):
    scan = open_scan(write_las(tmp_path / "in.las"))
    with pytest.raises(InputError, match=r"in\.las: the share has gone"), scan.reading():
        raise OSError("the share has gone")
