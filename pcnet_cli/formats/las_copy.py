"""The draft of a LAS output whose source is LAS: the same records, byte for byte."""

import logging
from collections.abc import Iterator

import laspy
import numpy as np
from laspy.vlrs.known import ExtraBytesStruct

from pcnet_cli.cloud import Array
from pcnet_cli.formats import las_records as records
from pcnet_cli.formats.labelling import Labelling
from pcnet_cli.formats.las import LasScan
from pcnet_cli.formats.las_draft import Draft, ExtraField, rows_of
from pcnet_cli.formats.las_header import CRS_IS_WKT, WAVEFORMS_BESIDE
from pcnet_cli.formats.las_records import Record

log = logging.getLogger(__name__)

MAX_LEGACY_CODE = 31
SUCCESSOR_OF_FORMAT = {0: 6, 1: 6, 2: 7, 3: 7, 4: 9, 5: 10}
DEGREES_PER_ANGLE_STEP = 0.006
# These describe how the source is laid out, or are written anew.
NOT_COPIED = (records.LASZIP, records.COPC_INFO, records.COPC_HIERARCHY, records.STAMP, records.LEGEND)
CRS_RECORDS = (records.WKT, records.GEO_KEYS, records.GEO_DOUBLES, records.GEO_TEXT)
# An untyped field keeps its size where others keep flags, and laspy takes 8 and 16 for "scaled".
MAX_UNTYPED_SIZE = 7


def draft_from_las(job: Labelling, scan: LasScan) -> Draft:
    with scan.reading(), scan.path.open("rb") as stream:
        header, _, padding = records.read_front(stream)
    vlrs, evlrs = records.without(scan.vlrs, *NOT_COPIED), records.without(scan.evlrs, *NOT_COPIED)
    format_id, top_code = scan.header.point_format.id, job.classes.written_codes.max()
    if top_code > MAX_LEGACY_CODE and format_id in SUCCESSOR_OF_FORMAT:
        old_id, format_id = format_id, SUCCESSOR_OF_FORMAT[format_id]
        message = "%s has point format %d, which cannot hold class %d. The output is LAS 1.4, point format %d."
        log.warning(message, scan.path, old_id, top_code, format_id)
        header.fields["minor"], header.fields["legacy_count"] = max(header.minor, 4), 0
        header.fields["encoding"] |= CRS_IS_WKT
        vlrs, evlrs = _with_wkt(vlrs, evlrs, scan)
    if header.fields["encoding"] & WAVEFORMS_BESIDE and (waveforms := scan.path.with_suffix(".wdp")).exists():
        log.warning("%s holds the waveforms. Copy it beside the output, under that one's name.", waveforms)
    rows = (_rows_in_format(points, format_id) for points in scan.point_records())
    extra_fields = list(_extra_fields(scan, start=laspy.PointFormat(format_id).size))
    return Draft(header, format_id, job.paired_with(rows), vlrs, evlrs, extra_fields, padding)


def _with_wkt(vlrs: list[Record], evlrs: list[Record], scan: LasScan) -> tuple[list[Record], list[Record]]:
    """Point formats from 6 on state their coordinate system as WKT, not as GeoTIFF keys."""
    system = scan.coordinate_system
    if system.of_wkt or not system.identity:
        return vlrs, evlrs
    if wkt := system.keys_as_wkt():
        stated = Record.new(records.WKT, "Coordinate system", wkt.encode() + b"\0")
        return [*records.without(vlrs, *CRS_RECORDS), stated], records.without(evlrs, *CRS_RECORDS)
    log.warning("The coordinate system of %s stays as GeoTIFF keys, which some programs ignore in LAS 1.4.", scan.path)
    return vlrs, evlrs


def _rows_in_format(points: laspy.PackedPointRecord, format_id: int) -> Array:
    if format_id == points.point_format.id:
        return rows_of(points)
    moved = laspy.PackedPointRecord.zeros(len(points), laspy.PointFormat(format_id))
    for name in set(points.point_format.standard_dimension_names) & set(moved.point_format.dimension_names):
        moved[name] = np.asarray(points[name])
    moved["scan_angle"] = np.rint(points["scan_angle_rank"] / DEGREES_PER_ANGLE_STEP)
    return np.hstack([rows_of(moved), rows_of(points)[:, points.point_format.num_standard_bytes :]])


def _extra_fields(scan: LasScan, start: int) -> Iterator[ExtraField]:
    """Every byte after the standard fields, which end at `start`. What the file does not describe is untyped."""
    end = start + scan.header.point_format.num_extra_bytes
    for descriptor in records.extra_descriptors(scan.vlrs + scan.evlrs):
        if (stop := start + descriptor.dtype().itemsize) > end:
            break
        yield ExtraField(descriptor, slice(start, stop))
        start = stop
    for first in range(start, end, MAX_UNTYPED_SIZE):
        size = min(MAX_UNTYPED_SIZE, end - first)
        yield ExtraField(ExtraBytesStruct(b"undocumented_%d" % first, (0, size)), slice(first, first + size))
