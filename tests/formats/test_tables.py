"""PCD, .npy and E57, and the options that say how to read any file."""

import sys

import numpy as np
import pytest
from plyfile import PlyData

from pcnet_cli.errors import InputError
from pcnet_cli.formats import Hints, open_scan, read_cloud
from tests.formats.samples import (
    COUNT,
    XYZ,
    cartesian,
    label,
    las_data,
    patch,
    write_e57,
    write_pcd,
    write_ply,
    write_text,
)

CODES = np.resize(np.uint32([2, 6, 1203]), COUNT)
every_encoding = pytest.mark.parametrize("encoding", ["ascii", "binary", "binary_compressed"])


@every_encoding
def test_pcd_is_read_with_packed_colour_and_its_other_fields(tmp_path, encoding):
    rgb, ring = np.full(COUNT, 0xFF8001, np.uint32), np.arange(COUNT, dtype=np.uint16)
    rgb = rgb if encoding == "ascii" else rgb.view(np.float32)
    source = write_pcd(tmp_path / "in.pcd", XYZ, encoding, rgb=rgb, label=CODES, ring=ring)
    cloud = read_cloud(source)
    np.testing.assert_allclose(cloud.xyz, XYZ, rtol=0, atol=1e-8)
    assert (cloud.codes == CODES).all() and (cloud.color == np.array([255, 128, 1]) * 257).all()
    np.testing.assert_array_equal(PlyData.read(label(source, "out.ply"))["vertex"]["scalar_ring"], ring, strict=True)


def test_an_old_pcd_file_with_padding_is_read(tmp_path):
    header = "# old\nVERSION .5\nFIELDS x _ y z\nSIZE 4 1 4 4\nTYPE F U F F\nWIDTH 1\nPOINTS 1\nDATA ascii\n"
    source = write_text(tmp_path / "in.pcd", header + "500000.01  0 2 3 \n")
    assert label(source, "out.txt").read_text() == "x y z classification confidence\n500000.01 2 3 2 0\n"


@every_encoding
def test_a_pcd_header_that_claims_too_much_is_refused_on_opening(tmp_path, encoding):
    patch(path := write_pcd(tmp_path / "in.pcd", XYZ, encoding), b"POINTS 100", b"POINTS 100000000000")
    with pytest.raises(InputError, match="cut short"):
        open_scan(path)


@pytest.mark.parametrize("order", "CF")
def test_a_plain_array_has_labels_only_when_its_columns_are_named(tmp_path, order):
    np.save(path := tmp_path / "in.npy", np.column_stack([XYZ, CODES]).astype(">f8", order))
    np.testing.assert_array_equal(read_cloud(path).xyz, XYZ)
    assert read_cloud(path).codes is None
    assert (read_cloud(path, columns="x,y,z,label").codes == CODES).all()
    points = np.load(label(path, "out.npy"))
    assert points.dtype.names == ("x", "y", "z", "column_4", "classification", "confidence")
    assert (points["column_4"] == CODES).all()


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.array([{"points": XYZ}]), "Python objects"),
        (XYZ.T, "Transpose"),
        (XYZ[None], r"shape \(1, 100, 3\)"),
        (XYZ[:, :2], "2 columns"),
        (XYZ[:0], "no points"),
        (XYZ.astype(str), "not a table of numbers"),
    ],
)
def test_an_array_that_is_no_table_of_points_is_refused(tmp_path, array, cause):
    np.save(path := tmp_path / "in.npy", array)
    with pytest.raises(InputError, match=cause):
        open_scan(path)


def test_each_scan_of_an_e57_file_is_moved_by_its_pose(tmp_path):
    quarter_turn = {
        "rotation": {"z": 0.5**0.5, "x": 0, "y": 0, "w": 0.5**0.5},
        "translation": {"x": 10, "y": 0, "z": 1},
    }
    limits = {f"color{name}Maximum": 1023 for name in ("Red", "Green", "Blue")}
    colors = {"colorRed": [1023, 0], "colorGreen": [0, 0], "colorBlue": [0, 1023]}
    first = cartesian([[1, 0, 0], [5, 5, 5]]) | {"cartesianInvalidState": [0, 2]} | colors
    second = {"sphericalRange": [2], "sphericalAzimuth": [np.pi / 2], "sphericalElevation": [np.pi / 6]}
    path = write_e57(
        tmp_path / "in.e57", (first, {"pose": quarter_turn, "colorLimits": limits}), (cartesian(XYZ), {}), (second, {})
    )
    cloud = read_cloud(path)
    np.testing.assert_allclose(cloud.xyz, [[10, 1, 1], [np.nan] * 3, *XYZ, [0, 3**0.5, 1]], rtol=0, atol=1e-9)
    assert cloud.color[:3].tolist() == [[65535, 0, 0], [0, 0, 65535], [0, 0, 0]]


def test_e57_without_its_library_gives_the_command(tmp_path, monkeypatch):
    path = write_e57(tmp_path / "in.e57", (cartesian(XYZ), {}))
    monkeypatch.setitem(sys.modules, "pye57", None)
    with pytest.raises(InputError, match="pip install pye57"):
        open_scan(path)


@pytest.mark.parametrize(("up", "stored"), [("z", "1 2 3"), ("y", "1 3 -2"), ("-y", "1 -3 2")])
def test_up_turns_the_points_before_units_apply_and_not_the_output(tmp_path, up, stored):
    source = write_text(tmp_path / "in.xyz", stored)
    np.testing.assert_allclose(read_cloud(source, units="cm,mm", up=up).xyz, [[0.01, 0.02, 0.003]])
    for name in "out.xyz", "out.las", "out.ply":
        output = label(source, name, hints=Hints.parse("cm,mm", up))
        np.testing.assert_allclose(read_cloud(output, units="m").xyz, [list(map(float, stored.split()))])


@pytest.mark.parametrize("name", ["in.las", "in.laz"])
def test_the_label_field_of_las_is_any_dimension(tmp_path, name):
    las = las_data(6, extra=[("pair", "2u1"), ("Truth", "i4", "", np.array([1.0]), np.array([0.5]))])
    las.Truth, las.user_data = CODES, np.full(COUNT, 7)
    las.write(path := tmp_path / name)
    assert (read_cloud(path, label_field="truth").codes == CODES).all()
    cloud = read_cloud(path, label_field="user_data")
    assert (cloud.codes == 7).all() and not cloud.asprs
    assert read_cloud(path, label_field="Classification").asprs
    with pytest.raises(InputError, match=r"no field 'label'.*user_data.*Truth"):
        read_cloud(path, label_field="label")


def test_the_label_field_of_ply_is_any_property_and_columns_are_not_passed_over_in_silence(tmp_path, caplog):
    path = write_ply(tmp_path / "in.ply", label=CODES * 0, scalar_Truth=CODES)
    assert (read_cloud(path, columns="x,y,z,_,label", label_field="truth").codes == CODES).all()
    assert "--columns is not used" in caplog.text


@pytest.mark.parametrize("columns", ["", "x,y", "x,y,z,,label", "x y z"])
def test_columns_without_coordinates_are_refused(columns):
    with pytest.raises(InputError, match="--columns"):
        Hints.parse(columns=columns)
