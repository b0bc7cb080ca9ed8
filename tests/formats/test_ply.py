import struct

import laspy
import numpy as np
import pytest
from plyfile import PlyData, PlyElement

from pcnet_cli.classes import Classes
from pcnet_cli.cloud import UNLABELLED
from pcnet_cli.errors import InputError
from pcnet_cli.formats import open_scan, read_cloud, write_labelled
from tests.formats.samples import COUNT, US_FOOT, XYZ, keys_record, label, patch, prediction, write_las, write_ply

every_encoding = pytest.mark.parametrize("encoding", [{"text": True}, {"byte_order": "<"}, {"byte_order": ">"}])
FACES = PlyElement.describe(np.array([([0, 1, 2],)], [("vertex_indices", "i4", (3,))]), "face")
RAMP = np.arange(COUNT)


def vertices(path):
    return PlyData.read(path)["vertex"].data


def grey(values):
    return {"red": values, "green": values, "blue": values}


@every_encoding
@pytest.mark.parametrize("others", [{}, {"after": [FACES]}, {"before": [FACES]}])
def test_vertices_are_read_from_any_encoding_and_the_rest_is_ignored(tmp_path, encoding, others):
    source = write_ply(tmp_path / "in.ply", **encoding, **others, comments=["caf_"], intensity=RAMP.astype("u2"))
    patch(source, b"caf_", "café".encode())
    for cloud in read_cloud(source), read_cloud(label(source, "out.ply")):
        np.testing.assert_array_equal(cloud.xyz, XYZ)
        np.testing.assert_array_equal(cloud.intensity, RAMP.astype("u2"), strict=True)
    assert read_cloud(source).codes is None


@pytest.mark.parametrize("text", [True, False])
def test_a_list_on_the_vertices_is_ignored(tmp_path, text):
    rows = np.array([(1, [7, 8], 2, 3), (4, [9, 9], 5, 6)], [("x", "f4"), ("views", "i4", 2), ("y", "f4"), ("z", "f4")])
    PlyData([PlyElement.describe(rows, "vertex")], text).write(source := tmp_path / "in.ply")
    assert read_cloud(label(source, "out.ply")).xyz.tolist() == [[1, 2, 3], [4, 5, 6]]


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("block", [7, 100])
def test_binary_vertices_among_lists_are_read_in_blocks_at_any_size(tmp_path, monkeypatch, order, block):
    monkeypatch.setattr("pcnet_cli.formats.ply_elements.BLOCK", block)
    monkeypatch.setattr("pcnet_cli.formats.scan.MAX_LOADED", 10)
    header = (
        f"ply\nformat binary_{'little' if order == '<' else 'big'}_endian 1.0\n"
        "element camera 2\nproperty short focus\nelement face 9\nproperty list uchar int vertex_indices\n"
        f"element vertex {COUNT}\nproperty double x\nproperty list uint short views\nproperty double y\n"
        "property list uchar uchar tags\nproperty double z\nend_header\n"
    )
    faces = [struct.pack(f"{order}B{4 * n}x", n) for n in range(9)]
    rows = [struct.pack(f"{order}dI{i % 5 * 2}xdB{i % 3}xd", x, i % 5, y, i % 3, z) for i, (x, y, z) in enumerate(XYZ)]
    (path := tmp_path / "in.ply").write_bytes(b"".join([header.encode(), bytes(4), *faces, *rows]))
    np.testing.assert_array_equal(read_cloud(path).xyz, XYZ)
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(InputError, match="cut short"):
        read_cloud(path)


def test_text_that_is_loaded_whole_is_refused_on_opening_if_it_is_too_large(tmp_path, monkeypatch):
    monkeypatch.setattr("pcnet_cli.formats.scan.MAX_LOADED", 10)
    with pytest.raises(InputError, match="too large"):
        open_scan(write_ply(tmp_path / "in.ply", text=True, before=[FACES]))
    assert len(read_cloud(write_ply(tmp_path / "in.ply", text=True, after=[FACES]))) == COUNT


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "i4", "u4"])
def test_integer_labels_below_zero_are_none(tmp_path, dtype):
    labels = np.array([0, 100, -5 if dtype[0] == "i" else 5], dtype)
    codes = read_cloud(write_ply(tmp_path / "in.ply", XYZ[:3], byte_order=">", label=labels)).codes
    np.testing.assert_array_equal(codes, np.int32([0, 100, UNLABELLED if dtype[0] == "i" else 5]), strict=True)


def test_a_name_may_be_padded_with_nul(tmp_path):
    patch(path := write_ply(tmp_path / "in.ply", label=RAMP.astype("u1")), b"label", b"label\0")
    assert read_cloud(path).codes.tolist() == RAMP.tolist()


def test_text_from_windows_keeps_all_its_digits(tmp_path):
    header = (
        "ply\nformat ascii 1.0\nelement vertex 1\nproperty float x\nproperty float y\nproperty float z\nend_header\n"
    )
    (path := tmp_path / "in.ply").write_text(header + "\n500000.01 5400000.01 1\n", newline="\r\n")
    assert read_cloud(path).xyz.tolist() == [[500000.01, 5400000.01, 1]]


@pytest.mark.parametrize("lines", [20, 39, 50])
def test_cut_text_is_refused(tmp_path, lines):
    path = write_ply(tmp_path / "in.ply", text=True)
    path.write_bytes(b"".join(path.read_bytes().splitlines(keepends=True)[:lines]))
    with pytest.raises(InputError, match=f"after {lines - 7} of its 100 points"):
        read_cloud(path)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [(b"double z", b"double w", "no x, y and z"), (b"double z", b"quad z", "quad z"), (b"x 100", b"x 0", "no points")],
)
def test_a_header_that_gives_no_points_is_refused(tmp_path, old, new, cause):
    patch(path := write_ply(tmp_path / "in.ply"), old, new)
    with pytest.raises(InputError, match=cause):
        open_scan(path)


@pytest.mark.parametrize(
    ("dtype", "white"), [("u1", 255), ("u2", 255), ("u2", 65535), ("f4", 1), ("f4", 255), ("f8", 65535)]
)
def test_colour_depth_is_decided_by_the_whole_file(tmp_path, dtype, white):
    shades = np.full(COUNT, white / 255)
    shades[-1] = white
    color = read_cloud(write_ply(tmp_path / "in.ply", **grey(shades.astype(dtype)))).color
    assert color.dtype == np.uint16
    assert color.tolist() == [[257] * 3] * 99 + [[65535] * 3]


@pytest.mark.parametrize("name", ["scalar_Classification", "classification", "Label", "scalar_class"])
def test_only_whole_labels_from_zero_up_count(tmp_path, name):
    labels = np.array([2, 300, 0, 2**31 - 1, 2.5, -1, -3, np.nan, np.inf, 2**31])
    cloud = read_cloud(write_ply(tmp_path / "in.ply", XYZ[:10], **{name: labels}))
    assert cloud.codes.tolist() == [2, 300, 0, 2**31 - 1] + [UNLABELLED] * 6


@pytest.mark.parametrize(
    "names",
    [
        ("returnnumber", "numberofreturns", "intensity"),
        ("scalar_Return_Number", "scalar_Number_Of_Returns", "scalar_Intensity"),
    ],
)
def test_returns_and_intensity_are_found_under_other_programs_names(tmp_path, names):
    cloud = read_cloud(
        write_ply(tmp_path / "in.ply", XYZ[:1], **dict(zip(names, np.float32([[1], [3], [0.5]]), strict=True)))
    )
    assert (cloud.returns.tolist(), cloud.intensity.tolist()) == ([[1, 3]], [0.5])


def test_the_output_is_what_viewers_expect(tmp_path):
    source = write_las(tmp_path / "in.las")
    las, ply = laspy.read(source), PlyData.read(label(source, "out.ply"))
    rows = ply["vertex"].data
    assert (ply.text, ply.byte_order) == (False, "<")
    assert rows.dtype.descr[:8] == [
        *((axis, "<f8") for axis in "xyz"),
        *((channel, "|u1") for channel in ("red", "green", "blue")),
        ("scalar_classification", "<i4"),
        ("scalar_confidence", "<f4"),
    ]
    assert rows[["red", "green", "blue"]][:2].tolist() == [(166, 124, 82), (215, 60, 50)]
    np.testing.assert_array_equal(rows["scalar_confidence"], prediction().confidence)
    for name in "red", "green", "blue", "return_number", "number_of_returns", "intensity":
        np.testing.assert_array_equal(rows[f"scalar_{name}"], las[name])
    assert "class 6 building" in ply.comments


@pytest.mark.parametrize("color", [{}, grey(RAMP.astype("u1"))])
def test_the_palette_is_never_taken_for_colour(tmp_path, color):
    source = write_ply(tmp_path / "in.ply", **color)
    twice = label(label(source, "first.ply"), "second.ply")
    np.testing.assert_array_equal(read_cloud(twice).color, np.c_[RAMP, RAMP, RAMP] * 257 if color else None)


def test_the_output_stays_in_the_inputs_units_and_remembers_them(tmp_path):
    source = write_las(tmp_path / "in.las", vlrs=[keys_record({3072: 26910, 4099: 9003})])
    output = label(source, "out.ply")
    np.testing.assert_array_equal(vertices(output)["z"], laspy.read(source).z)
    np.testing.assert_allclose(read_cloud(output).xyz, XYZ * [1, 1, US_FOOT])


def test_assumed_units_are_not_recorded_as_known(tmp_path):
    assert not open_scan(label(write_ply(tmp_path / "in.ply"), "out.ply")).units_known


def test_other_properties_are_kept_and_old_results_replaced(tmp_path):
    ramp = RAMP.astype("f4")
    source = write_ply(
        tmp_path / "in.ply", nx=ramp, label=ramp, scalar_Z=ramp, scalar_Classification=ramp, Confidence=ramp
    )
    rows = vertices(output := label(source, "out.ply"))
    assert rows.dtype.names[6:] == ("scalar_classification", "scalar_confidence", "nx", "label", "scalar_Z")
    np.testing.assert_array_equal(rows["nx"], ramp, strict=True)
    np.testing.assert_array_equal(read_cloud(output).xyz, XYZ)
    assert read_cloud(output).codes.tolist() == [2, 6] * 50
    assert "scalar_confidence" not in vertices(label(output, "again.ply", confidence=False)).dtype.names


def test_points_without_a_position_keep_their_place(tmp_path):
    xyz = np.array([[1, 2, 3], [np.nan, 0, np.inf]])
    scan, target = open_scan(write_ply(tmp_path / "in.ply", xyz)), tmp_path / "out.ply"
    write_labelled(scan, target, prediction(2, (300, UNLABELLED)), Classes(("forêt\nmixte",), ((300,),)), "stamp")
    np.testing.assert_array_equal(read_cloud(target).xyz, xyz)
    assert vertices(target)["scalar_classification"].tolist() == [300, -1]
