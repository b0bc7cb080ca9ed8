"""An output differs from its source in labels, confidence and what the header must say of them."""

import struct
import tracemalloc

import laspy
import numpy as np
import pytest
from laspy.vlrs.vlrlist import VLRList

from pcnet_cli.formats import open_scan
from tests.formats.las_differences import assert_same_bytes, assert_same_to_pdal, needs_pdal, parts_of
from tests.formats.samples import COUNT, label, las_data, overwrite, patch, write_las

FORMATS_OF_MINOR = {0: range(2), 1: range(2), 2: range(4), 3: range(6), 4: range(11), 5: range(6, 11)}
KINDS = [(minor, point_format) for minor, formats in FORMATS_OF_MINOR.items() for point_format in formats]
every_container = pytest.mark.parametrize(("source", "output"), [("in.las", "out.laz"), ("in.laz", "out.las")])


def write_untidy(path, minor, point_format):
    """With all that laspy would drop, cut, move or replace."""
    las = las_data(point_format, f"1.{max(minor, 1)}", extra=[("flag", "u1"), ("h" * 32, "i4")])
    if point_format >= 6:
        las.scanner_channel[:] = 1
    las.vlrs.append(laspy.VLR("vendor", 1, "first", b"\1\2\3"))
    las.vlrs.append(laspy.VLR("vendor", 1, "of the same kind", b""))
    las.header.extra_header_bytes, las.header.extra_vlr_bytes = b"appendix", b"\xdd\xcc"
    if minor >= 4:
        las.evlrs = VLRList([laspy.VLR("vendor", 2, "last", b"\4\5")])
    las.write(path)
    for number, size, description in [(1, "H", b"first"), *[(2, "Q", b"last")] * (minor >= 4)]:
        head, length = struct.Struct(f"<H16sH{size}32s"), 4 - number
        new = head.pack(0xAABB, b"sixteen_letters!", number, length, b"\xe9" * 32)
        patch(path, head.pack(0, b"vendor", number, length, description), new)
    overwrite(path, 4, b"\7\1\1\x80" + bytes(range(16)) + bytes([1, minor]) + b"G\xe9o\0rest".ljust(32) + b"x" * 32)
    overwrite(path, 90, bytes(4))
    if minor == 4 and point_format < 6:
        overwrite(path, 107, struct.pack("<I", COUNT))
    return path


@every_container
@pytest.mark.parametrize(("minor", "point_format"), KINDS)
def test_no_other_byte_changes(tmp_path, minor, point_format, source, output):
    path = write_untidy(tmp_path / source, minor, point_format)
    assert_same_bytes(path, label(path, output))


@needs_pdal
@pytest.mark.parametrize(("minor", "point_format"), [(0, 0), (1, 1), (2, 2), (2, 3), (4, 3), (4, 6), (4, 7), (4, 8)])
def test_pdal_finds_no_other_change(tmp_path, minor, point_format):
    path = write_untidy(tmp_path / "in.las", minor, point_format)
    assert_same_to_pdal(path, label(path, "out.laz"))


@pytest.mark.parametrize("date", [(0, 1), (400, 2020), (65535, 9999)])
def test_a_date_that_is_none_is_kept(tmp_path, date):
    overwrite(source := write_las(tmp_path / "in.las"), 90, struct.pack("<2H", *date))
    assert_same_bytes(source, label(source, "out.las"))


def test_without_confidence_the_extra_bytes_need_no_description(tmp_path):
    patch(source := write_las(tmp_path / "in.las", extra=[("secret", "u8")]), b"LASF_Spec", b"some_firm")
    after = parts_of(label(source, "out.las", confidence=False))
    assert [vlr.kind[0] for vlr in after.vlrs] == [b"some_firm", b"pcnet", b"pcnet"]
    np.testing.assert_array_equal(after.rows[:, 16:], parts_of(source).rows[:, 16:])


def test_a_change_of_format_keeps_the_rest_of_the_header_and_the_records(tmp_path):
    before = parts_of(source := write_untidy(tmp_path / "in.las", 2, 3))
    after = parts_of(label(source, "out.las", codes=(2, 64)))
    assert after.header[4:8] == b"\7\1\x11\x80" and after.header[24:26] == b"\1\4"
    assert (after.header[8:24], after.header[26:94]) == (before.header[8:24], before.header[26:94])
    assert (after.header[107:131], after.header[375:], after.padding) == (bytes(24), b"appendix", b"\xdd\xcc")
    assert after.vlrs[1:3] == before.vlrs[1:3]


def with_waveforms(path, minor, content, user=b"LASF_Spec"):
    """Not counted among the EVLRs, as in LAS 1.3."""
    overwrite(write_las(path, 4, f"1.{minor}"), 6, b"\2\0")
    overwrite(path, 227, struct.pack("<Q", path.stat().st_size))
    path.write_bytes(path.read_bytes() + struct.pack("<2x16sHQ32x", user, 65535, len(content)) + content)
    return path


@pytest.mark.parametrize("codes", [(2, 6), (2, 64)])
@pytest.mark.parametrize(("minor", "user"), [(3, b"LASF_Spec"), (3, b"LAS_Spec"), (4, b"LASF_Spec")])
def test_waveforms_are_found_at_their_new_place(tmp_path, minor, user, codes):
    after = parts_of(label(with_waveforms(tmp_path / "in.las", minor, b"wave", user), "out.laz", codes))
    assert [record.content for record in after.waveforms] == [b"wave"] and after.evlrs == after.waveforms


def test_a_large_record_is_copied_without_being_held(tmp_path):
    source = with_waveforms(tmp_path / "in.las", 3, np.random.default_rng(0).bytes(20_000_001))
    label(write_las(tmp_path / "small.las"), "imports.las")
    tracemalloc.start()
    output = label(source, "out.las")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5_000_000
    assert_same_bytes(source, output)
    assert open_scan(output).count == COUNT


def test_waveforms_in_a_file_of_their_own_are_pointed_out(tmp_path, caplog):
    overwrite(source := write_las(tmp_path / "in.las", 4, "1.3"), 6, b"\4\0")
    (tmp_path / "in.wdp").touch()
    label(source, "out.las")
    assert "in.wdp" in caplog.text
