"""Compares a LAS file with its labelled copy: byte by byte after the specification, and as PDAL reads them."""

import json
import shutil
import struct
import subprocess
from types import SimpleNamespace

import lazrs
import numpy as np
import pytest
from laspy.vlrs.known import ExtraBytesStruct
from pyarrow import csv
from pyproj import CRS

from tests.formats.samples import prediction

needs_pdal = pytest.mark.skipif(not shutil.which("pdal"), reason="PDAL is not installed")

DESCRIPTOR_SIZE = 192
# Places of the points and the later records, the number of records, compression, the size of a point.
LAYOUT_BYTES = [*range(96, 107), *range(227, 247)]
COUNTS_BY_RETURN = [*range(111, 131), *range(255, 375)]
BOUNDS = range(179, 227)


def parts_of(path):
    data = path.read_bytes()
    size, start, vlr_count, point_format, point_size, count = struct.unpack_from("<HIIBHI", data, 94)
    waveforms = struct.unpack_from("<Q", data, 227)[0] if data[25] >= 3 and data[6] & 2 else 0
    evlr_start, evlr_count = waveforms, int(waveforms > 0)
    if data[25] >= 4:
        evlr_start, evlr_count, count = struct.unpack_from("<QIQ", data, 235)
    vlrs, end = _records(data, "<2s16sHH32s", size, vlr_count)
    points = bytearray(count * point_size)
    if point_format & 128:
        with path.open("rb") as stream:
            stream.seek(start)
            laszip = next(vlr.content for vlr in vlrs if vlr.kind == (b"laszip encoded", 22204))
            lazrs.LasZipDecompressor(stream, laszip).decompress_many(points)
    else:
        points[:] = data[start : start + len(points)]
    return SimpleNamespace(
        header=data[:size],
        vlrs=vlrs,
        padding=data[end:start],
        point_format=point_format & 63,
        rows=np.frombuffer(points, np.uint8).reshape(count, point_size),
        evlrs=_records(data, "<2s16sHQ32s", evlr_start, evlr_count)[0],
        waveforms=waveforms and _records(data, "<2s16sHQ32s", waveforms, 1)[0],
    )


def _records(data, head, position, count):
    records = []
    for _ in range(count):
        reserved, user, number, size, description = struct.unpack_from(head, data, position)
        position += struct.calcsize(head) + size
        kind, content = (user.partition(b"\0")[0], number), data[position - size : position]
        records.append(SimpleNamespace(kind=kind, texts=(reserved, user, description), content=content))
    return records, position


def assert_same_bytes(source, output):
    """A `confidence` of the source's own must be its last field."""
    before, after = parts_of(source), parts_of(output)
    assert (after.point_format, after.padding, after.waveforms) == (
        before.point_format,
        before.padding,
        before.waveforms,
    )

    kept = [_copied(records) for records in (before.vlrs, after.vlrs, before.evlrs, after.evlrs)]
    described = next((vlr for vlr in kept[0] if vlr.kind == (b"LASF_Spec", 4)), None)
    last = described and ExtraBytesStruct.from_buffer_copy(described.content[-DESCRIPTOR_SIZE:])
    if last and last.name == b"confidence":
        described.content, before.rows = described.content[:-DESCRIPTOR_SIZE], before.rows[:, : -last.dtype().itemsize]

    label_bits = np.zeros(before.rows.shape[1], np.uint8)
    label_bits[15 if before.point_format < 6 else 16] = 31 if before.point_format < 6 else 255
    np.testing.assert_array_equal(after.rows[:, :-4] | label_bits, before.rows | label_bits)

    assert len(after.header) == len(before.header)
    changed = {place for place, (old, new) in enumerate(zip(before.header, after.header, strict=True)) if old != new}
    assert not changed - {*LAYOUT_BYTES, *COUNTS_BY_RETURN, *BOUNDS}
    _assert_put_right_only_if_wrong(before, after)

    extended = next(vlr for vlr in kept[1] if vlr.kind == (b"LASF_Spec", 4))
    assert extended.content[-DESCRIPTOR_SIZE:].startswith(b"\0\0\x09\0confidence\0")
    if described:
        extended.content = extended.content[: len(described.content)]
    else:
        kept[1].remove(extended)
    assert (kept[1], kept[3]) == (kept[0], kept[2])
    assert not any(record.kind[0] == b"copc" for record in after.vlrs + after.evlrs)


def _copied(records):
    return [record for record in records if record.kind[0] not in (b"laszip encoded", b"copc", b"pcnet")]


def _assert_put_right_only_if_wrong(before, after):
    scales, offsets = np.frombuffer(before.header, "<f8", 6, 131).reshape(2, 3)
    xyz = before.rows[:, :12].copy().view("<i4") * scales + offsets
    true = np.column_stack([xyz.max(0), xyz.min(0)])
    old, new = (np.frombuffer(parts.header, "<f8", 6, 179).reshape(3, 2) for parts in (before, after))
    margins = (old - true) * (1, -1) / scales[:, None]
    np.testing.assert_array_equal(new, np.where((margins >= 0) & (margins <= 1), old, true))

    returns = np.bincount(before.rows[:, 14] & (7 if before.point_format < 6 else 15), minlength=16)[1:].tolist()
    has_legacy_count = any(before.header[107:111])
    assert list(struct.unpack_from("<5I", after.header, 111)) == (returns[:5] if has_legacy_count else [0] * 5)
    if after.header[25] >= 4:
        assert list(struct.unpack_from("<15Q", after.header, 255)) == returns


def read_with_pdal(path):
    """Its metadata, and its points with every digit."""
    points, metadata = path.with_name(f"{path.name}.csv"), path.with_name(f"{path.name}.json")
    options = "--reader=readers.las", "--readers.las.use_eb_vlr=true", "--writers.text.precision=12"
    subprocess.run(["pdal", "translate", path, points, "--metadata", metadata, *options], check=True)
    return json.loads(metadata.read_text(errors="replace"))["stages"]["readers.las"], csv.read_csv(points)


def assert_same_to_pdal(source, output):
    """For an output of `samples.label`."""
    (old_facts, before), (new_facts, after) = read_with_pdal(source), read_with_pdal(output)
    # Up to point format 5, PDAL's overlap flag is the class 12.
    labels = {"Classification", "confidence", *["Overlap"] * (old_facts["dataformat_id"] < 6)}
    for name in set(before.column_names) - labels:
        np.testing.assert_array_equal(after[name], before[name], err_msg=name)
    np.testing.assert_array_equal(after["Classification"], prediction(len(before)).labels)
    np.testing.assert_allclose(after["confidence"], prediction(len(before)).confidence, atol=1e-7)
    bounds = {f"{end}{axis}" for end in ("min", "max") for axis in "xyz"}
    layout = {"compressed", "copc", "dataoffset", "filename", "point_length"}
    # PDAL numbers the records, so theirs are compared as bytes only.
    for name in {name for name in old_facts if not name.startswith("vlr_")} - bounds - layout:
        assert new_facts[name] == old_facts[name], name


def assert_same_system_to_pdal(source, output):
    before, after = (_system_to_pdal(path) for path in (source, output))
    assert after == before, f"{before} became {after}"


def _system_to_pdal(path):
    """The projection and units as PROJ parameters, and the vertical datum. None without a projection."""
    report = subprocess.run(["pdal", "info", "--metadata", path], capture_output=True, check=True).stdout
    system = json.loads(report.decode(errors="replace"))["metadata"]["srs"]
    parameters = dict(word.partition("=")[::2] for word in system.get("proj4", "").split())
    if "+proj" not in parameters:
        return None
    return parameters, CRS(system["vertical"]).datum.name if system.get("vertical") else "unknown"
