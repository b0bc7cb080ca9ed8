"""Files from other programs. PCNET_DATA names a folder that has them in formats/las, formats/ply and so on."""

import os
import re
import shutil
from pathlib import Path

import numpy as np
import pye57
import pypcd4
import pytest
import trimesh
from plyfile import PlyData

from pcnet_cli.errors import InputError
from pcnet_cli.formats import open_scan, read_cloud
from tests.formats.las_differences import assert_same_bytes, assert_same_system_to_pdal, assert_same_to_pdal, needs_pdal
from tests.formats.samples import US_FOOT, label

DATA = os.environ.get("PCNET_DATA")
pytestmark = pytest.mark.skipif(not DATA, reason="PCNET_DATA is not set")

FOLDER = Path(DATA or "") / "formats"
REFUSED = {"las/no-points.las": "no points", "ply/no_vertex.ply": "no points", "las/epsg_4326.las": "degrees"}
WITH_WAVEFORMS = {"fullwave.laz", "simple1_3.las"}
"""PDAL does not read their point formats."""


def usable(kind):
    return sorted(path.name for path in FOLDER.glob(f"{kind}/*") if f"{kind}/{path.name}" not in REFUSED)


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr("pcnet_cli.formats.scan.CHUNK", 10_000)


@pytest.mark.parametrize("output", ["out.las", "out.laz"])
@pytest.mark.parametrize("name", usable("las"))
def test_no_byte_of_las_changes_but_for_the_labels(tmp_path, name, output):
    source = Path(shutil.copy(FOLDER / "las" / name, tmp_path))
    assert_same_bytes(source, label(source, output))


@needs_pdal
@pytest.mark.parametrize("output", ["out.las", "out.laz"])
@pytest.mark.parametrize("name", sorted(set(usable("las")) - WITH_WAVEFORMS))
def test_pdal_finds_nothing_changed_but_the_labels(tmp_path, name, output):
    source = Path(shutil.copy(FOLDER / "las" / name, tmp_path))
    assert_same_to_pdal(source, label(source, output))


@needs_pdal
@pytest.mark.parametrize("name", sorted(set(usable("las")) - WITH_WAVEFORMS))
def test_pdal_finds_the_coordinate_system_after_a_change_of_format(tmp_path, name):
    source = Path(shutil.copy(FOLDER / "las" / name, tmp_path))
    assert_same_system_to_pdal(source, label(source, "out.laz", codes=(2, 64)))


@pytest.mark.parametrize("name", usable("las"))
def test_las_reads_the_same_after_a_change_of_format(tmp_path, name):
    source = Path(shutil.copy(FOLDER / "las" / name, tmp_path))
    for output in "out.ply", "out.laz":
        after = read_cloud(label(source, output, codes=(64, 2)))
        np.testing.assert_allclose(after.xyz, read_cloud(source).xyz, rtol=1e-12)
        np.testing.assert_array_equal(after.returns, read_cloud(source).returns)


@pytest.mark.parametrize("name", usable("ply"))
def test_ply_has_the_vertices_that_plyfile_finds(tmp_path, name):
    source = Path(shutil.copy(FOLDER / "ply" / name, tmp_path))
    rows = PlyData.read(source)["vertex"]
    for output in "out.ply", "out.laz":
        np.testing.assert_allclose(read_cloud(label(source, output)).xyz.T, [rows[axis] for axis in "xyz"], atol=1e-4)


def points_of_e57(path):
    with pye57.E57(str(path)) as file:
        scans = [file.read_scan(index, ignore_missing_fields=True) for index in range(file.scan_count)]
    return np.vstack([np.column_stack([scan[f"cartesian{axis}"] for axis in "XYZ"]) for scan in scans])


def points_of_text(path):
    rows = [re.findall(r"-?[\d.]+", line)[:3] for line in path.read_text().splitlines()]
    return np.array([row for row in rows if len(row) == 3], float)


OTHER_READERS = {
    "e57": points_of_e57,
    "mesh": lambda path: trimesh.load(path, process=False, maintain_order=True).vertices,
    "pcd": lambda path: pypcd4.PointCloud.from_path(path).numpy(["X", "Y", "Z"]),
    "text": points_of_text,
}


@pytest.mark.parametrize(("kind", "name"), [(kind, name) for kind in OTHER_READERS for name in usable(kind)])
def test_other_formats_have_the_points_that_another_reader_finds(tmp_path, kind, name):
    source = Path(shutil.copy(FOLDER / kind / name, tmp_path))
    expected = OTHER_READERS[kind](source)
    for output in "out.ply", "out.csv", "out.npy":
        np.testing.assert_allclose(read_cloud(label(source, output)).xyz, expected, rtol=1e-7)


@pytest.mark.parametrize(
    ("name", "units"),
    [("autzen_trim.laz", (0.3048, 0.3048)), ("lots_of_vlr.las", (US_FOOT, US_FOOT)), ("simple.copc.laz", (1, US_FOOT))],
)
def test_units_are_found(name, units):
    assert open_scan(FOLDER / "las" / name).units == pytest.approx(units, rel=1e-12)


@pytest.mark.parametrize(("name", "cause"), REFUSED.items())
def test_unusable_files_are_refused(name, cause):
    with pytest.raises(InputError, match=cause):
        read_cloud(FOLDER / name)
