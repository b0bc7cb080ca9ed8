import io
import signal
import struct
from functools import partial

import laspy
import numpy as np
import pytest
from laspy.vlrs.vlrlist import VLRList
from pyproj import CRS

from pcnet_cli.classes import Classes
from pcnet_cli.errors import InputError
from pcnet_cli.formats import Hints, check_output, open_scan, read_cloud, write_labelled
from pcnet_cli.formats.labelling import Labelling
from pcnet_cli.formats.las_writer import write_laz
from pcnet_cli.workers import map_ahead
from tests.formats.samples import (
    COUNT,
    STAMP,
    XYZ,
    assert_same_fields,
    label,
    las_data,
    overwrite,
    patch,
    prediction,
    wkt_record,
    write_las,
    write_ply,
    write_scan,
)

EXTRA = [("flag", "u1"), ("normal", "3i2"), ("height", "i4", "", np.array([5.0]), np.array([0.1]))]


def extra_names(path):
    return list(laspy.read(path).point_format.extra_dimension_names)


@pytest.mark.parametrize("point_format", range(11))
def test_every_field_and_flag_is_kept(tmp_path, point_format):
    source = write_las(tmp_path / "in.las", point_format, extra=EXTRA)
    before, after = laspy.read(source), laspy.read(label(source, "out.las"))
    assert_same_fields(before, after)
    assert (after.header.version, after.point_format.id) == (before.header.version, point_format)
    np.testing.assert_array_equal(after.xyz, before.xyz)
    np.testing.assert_array_equal(after.confidence, prediction().confidence, strict=True)


@pytest.mark.parametrize("name", ["out.las", "out.laz"])
def test_records_before_and_after_the_points_are_kept(tmp_path, name):
    wkt = CRS("EPSG:2263").to_wkt()
    las = las_data(7, vlrs=[laspy.VLR("vendor", 7, "notes", b"\1\2\3")])
    las.evlrs = VLRList([wkt_record(wkt), laspy.VLR("vendor", 8, "", bytes(70_000))])
    las.write(source := tmp_path / "in.laz")
    after = laspy.read(label(source, name))
    assert after.vlrs[0] == laspy.VLR("vendor", 7, "notes", b"\1\2\3")
    assert (after.evlrs[0].string, after.evlrs[1].record_data) == (wkt, bytes(70_000))


def test_records_that_laspy_would_tidy_are_kept_as_they_are(tmp_path):
    names = struct.pack("<B15s", 2, b"bare-earth (1)")
    source = write_las(tmp_path / "in.las", vlrs=[laspy.VLR("LASF_Spec", 0, "", names)])
    assert names in label(source, "out.las").read_bytes()


def test_waveforms_are_compressed_only_where_that_keeps_them(tmp_path):
    las = las_data(9)
    las.write(source := tmp_path / "in.las")
    with pytest.raises(InputError, match="scanner channels"):
        label(source, "out.laz")
    with pytest.raises(InputError, match="scanner channels"):
        check_output(tmp_path / "out.laz", open_scan(source))
    check_output(tmp_path / "out.las", open_scan(source))
    las.scanner_channel[:] = 2
    las.write(source)
    assert_same_fields(las, laspy.read(label(source, "out.laz")))


def test_copc_records_are_dropped(tmp_path):
    las = las_data(6, vlrs=[laspy.VLR("cop_", 1, "", bytes(160))])
    las.evlrs = VLRList([laspy.VLR("cop_", 1000, "", bytes(32))])
    las.write(source := tmp_path / "in.laz")
    source.write_bytes(source.read_bytes().replace(b"cop_", b"copc"))
    assert b"copc" not in label(source, "out.laz").read_bytes()


def test_stale_bounds_are_put_right(tmp_path):
    overwrite(source := write_las(tmp_path / "in.las"), 179, bytes(48))
    header = laspy.read(label(source, "out.laz")).header
    np.testing.assert_allclose([header.mins, header.maxs], [XYZ.min(axis=0), XYZ.max(axis=0)], rtol=0, atol=1e-8)


def test_an_existing_confidence_is_replaced_by_float32(tmp_path):
    source = write_las(tmp_path / "in.laz", extra=[("a", "u2"), ("confidence", "u1"), ("b", "u2")])
    after = laspy.read(output := label(source, "out.laz"))
    assert extra_names(output) == ["a", "b", "confidence"]
    assert_same_fields(laspy.read(source), after, but=("classification", "confidence"))
    np.testing.assert_array_equal(after.confidence, prediction().confidence, strict=True)


def test_labelling_an_output_again_leaves_one_stamp_and_no_stale_confidence(tmp_path):
    first = label(write_las(tmp_path / "in.las"), "first.las", stamp="old stamp")
    assert extra_names(label(first, "second.las")) == ["confidence"]
    assert extra_names(third := label(first, "third.las", stamp="new", confidence=False)) == []
    assert open_scan(third).stamp == "new" and b"old stamp" not in third.read_bytes()


def test_without_confidence_a_vendors_own_is_kept(tmp_path):
    source = write_las(tmp_path / "in.las", extra=[("confidence", "u1")])
    twice = label(label(source, "first.las", confidence=False), "second.las", confidence=False)
    assert_same_fields(laspy.read(source), laspy.read(twice))


def test_descriptions_of_extra_fields_that_laspy_cannot_read_are_kept(tmp_path):
    source = write_las(tmp_path / "in.laz", extra=[("blob", "8u1", "caf_")])
    patch(source, b"caf_", b"caf\xe9")
    output = label(source, "out.laz")
    assert b"caf\xe9" in output.read_bytes()
    np.testing.assert_allclose(read_cloud(output).xyz, XYZ, rtol=0, atol=1e-8)


def test_undescribed_extra_bytes_stay_in_their_place(tmp_path):
    source = write_las(tmp_path / "in.las", 0, extra=[("secret", "u8")])
    patch(source, b"LASF_Spec", b"some_firm")
    after = laspy.read(label(source, "out.las"))
    assert after.points.array.view(np.uint8).reshape(COUNT, 32)[:, 20:28].tobytes() == (
        laspy.read(source)["ExtraBytes"].tobytes()
    )
    np.testing.assert_array_equal(after.confidence, prediction().confidence)


@pytest.mark.parametrize(("old", "new"), [(0, 6), (1, 6), (2, 7), (3, 7), (4, 9), (5, 10)])
def test_a_code_above_31_moves_to_a_newer_point_format(tmp_path, caplog, old, new):
    source = write_las(tmp_path / "in.las", old, extra=EXTRA)
    before, after = laspy.read(source), laspy.read(label(source, "out.las", codes=(2, 64)))
    assert after.point_format.id == new and f"point format {new}" in caplog.text
    assert after.classification.tolist() == [2, 64] * 50
    assert_same_fields(before, after, but=("classification", "scan_angle_rank"))
    np.testing.assert_allclose(after.scan_angle * 0.006, before.scan_angle_rank, atol=0.003)


@pytest.mark.parametrize(("source", "code"), [("in.las", 32), ("in.ply", 300)])
def test_a_label_that_the_format_cannot_hold_is_never_wrapped(tmp_path, source, code):
    scan, classes = open_scan(write_scan(tmp_path / source)), Classes(("ground",), ((2,),))
    with pytest.raises(InputError, match=f"class {code}"):
        write_labelled(scan, tmp_path / "out.las", prediction(codes=(2, code)), classes, STAMP)


@pytest.mark.parametrize("count", [COUNT - 1, COUNT + 1])
def test_another_number_of_labels_never_changes_the_number_of_points(tmp_path, count):
    scan, classes = open_scan(write_las(tmp_path / "in.las")), Classes.parse("ground=2 building=6")
    with pytest.raises(ValueError, match=f"{count} labels"):
        write_labelled(scan, tmp_path / "out.las", prediction(count), classes, STAMP)


def test_laz_is_read_and_written_in_threads_after_the_main_one_has_read_some(tmp_path):
    """A forked child would hang here."""
    read_cloud(source := write_las(tmp_path / "in.laz"))
    for output in map_ahead(partial(label, source), ["a.laz", "b.laz"], threads=2):
        assert_same_fields(laspy.read(source), laspy.read(output))


def test_a_point_without_a_label_keeps_its_flags(tmp_path):
    scan, classes = open_scan(write_las(tmp_path / "in.las")), Classes(("ground",), ((2,),))
    write_labelled(scan, target := tmp_path / "out.las", prediction(codes=(2, -1)), classes, STAMP)
    assert np.asarray(laspy.read(target).classification).tolist() == [2, 0] * 50
    assert_same_fields(laspy.read(scan.path), laspy.read(target))


def test_confidence_is_described_without_a_range_and_beside_a_field_in_another_case(tmp_path):
    output = label(write_las(tmp_path / "in.las", extra=[("Confidence", "u1")]), "out.las")
    assert extra_names(output) == ["Confidence", "confidence"]
    assert laspy.read(output).vlrs.get("ExtraBytesVlr")[0].extra_bytes_structs[1].options == 0


@pytest.mark.parametrize("name", ["out.las", "out.laz"])
def test_an_unfinished_file_is_no_las_file(tmp_path, name):
    fronts = []
    label(
        write_las(tmp_path / "in.las", vlrs=[laspy.VLR("vendor", 1, "", bytes(60_000))] * 3),
        name,
        on_progress=lambda _: fronts.extend(path.read_bytes()[:4] for path in tmp_path.rglob("*.partial")),
    )
    assert set(fronts) == {bytes(4)}


def test_ctrl_c_while_compressing_is_not_taken_for_a_full_disk(tmp_path):
    class Interrupted(io.BytesIO):
        def write(self, data):
            if self.tell() and not signals:
                signals.append(signal.SIGINT)
                signal.raise_signal(signal.SIGINT)
            return super().write(data)

    signals, scan, classes = [], open_scan(write_las(tmp_path / "in.las")), Classes(("ground",), ((2,),))
    with pytest.raises(KeyboardInterrupt):
        write_laz(Labelling(scan, prediction(), classes, STAMP, True, lambda _: None), Interrupted())


def test_ply_colour_is_widened_and_returns_are_carried(tmp_path):
    values = np.resize(np.uint8([1, 2]), COUNT)
    source = write_ply(
        tmp_path / "in.ply",
        red=values,
        green=values * 0,
        blue=values * 0 + 255,
        ReturnNumber=values,
        NumberOfReturns=values,
    )
    after = laspy.read(label(source, "out.laz"))
    assert (after.red[1], after.green[1], after.blue[1]) == (514, 0, 65535)
    np.testing.assert_array_equal([after.return_number, after.number_of_returns], [values, values])


@pytest.mark.parametrize(
    ("stored", "written"), [([3, 900], [3, 900]), ([0.2, 1], [13107, 65535]), ([-20, 20], [0, 65535]), ([0, 0], [0, 0])]
)
def test_ply_intensity_is_stretched_only_if_it_does_not_fit(tmp_path, stored, written):
    source = write_ply(tmp_path / "in.ply", intensity=np.resize(np.float32(stored), COUNT))
    assert laspy.read(label(source, "out.las")).intensity[:2].tolist() == written


def test_points_without_a_position_are_left_out_with_a_warning(tmp_path, caplog):
    xyz = XYZ.copy()
    xyz[:32, 0], xyz[40, 2] = np.nan, np.inf
    after = laspy.read(label(write_ply(tmp_path / "in.ply", xyz), "out.laz"))
    kept = np.delete(np.arange(COUNT), [*range(32), 40])
    np.testing.assert_allclose(after.xyz, XYZ[kept], rtol=0, atol=1e-8)
    np.testing.assert_array_equal(after.confidence, prediction().confidence[kept])
    assert "33 points" in caplog.text


def test_a_scan_without_any_position_is_refused(tmp_path):
    with pytest.raises(InputError, match="finite"):
        label(write_ply(tmp_path / "in.ply", XYZ * np.nan), "out.laz")


def test_a_stray_point_coarsens_the_scale_instead_of_overflowing(tmp_path, caplog):
    xyz = np.vstack([XYZ, [0, 0, 0]])
    after = laspy.read(label(write_ply(tmp_path / "in.ply", xyz), "out.las"))
    np.testing.assert_allclose(after.xyz, xyz, rtol=0, atol=0.005)
    assert "stray" in caplog.text


def test_a_ply_in_millimetres_stays_in_millimetres(tmp_path):
    output = label(write_ply(tmp_path / "in.ply", XYZ * 1000), "out.laz", hints=Hints.parse("mm"))
    np.testing.assert_allclose(laspy.read(output).xyz, XYZ * 1000, rtol=0, atol=0.05)
    np.testing.assert_allclose(read_cloud(output).xyz, XYZ, rtol=0, atol=1e-4)
