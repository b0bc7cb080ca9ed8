"""Writing LAS and LAZ: labels, confidence and stamp, added to a draft of the file."""

import errno
import json
from typing import BinaryIO

import laspy
import lazrs
import numpy as np
from laspy.vlrs.known import ExtraBytesStruct
from laspy.vlrs.vlrlist import VLRList

from pcnet_cli.cloud import Array, Prediction
from pcnet_cli.errors import InputError
from pcnet_cli.formats import las_records
from pcnet_cli.formats.labelling import Labelling
from pcnet_cli.formats.las import LasScan
from pcnet_cli.formats.las_copy import draft_from_las
from pcnet_cli.formats.las_draft import Draft, ExtraField
from pcnet_cli.formats.las_new import draft_from_clouds

MAX_VLR_SIZE = 65535
FLOAT32_TYPE = 9
CONFIDENCE = ExtraBytesStruct(b"confidence", FLOAT32_TYPE, description=b"pcnet: probability of the class")
CONFIDENCE.options = 0  # no minimum or maximum is recorded


def write_laz(job: Labelling, stream: BinaryIO) -> None:
    if isinstance(job.source, LasScan) and _has_waveforms_of_several_channels(job.source):
        raise InputError(
            f"{job.source.path} has waveforms from several scanner channels, which compression would garble. "
            "Write a .las file."
        )
    try:
        write_las(job, stream, compress=True)
    except lazrs.LazrsError as error:
        # lazrs hides the OSError that the stream raised.
        raise OSError(errno.EIO, "the disk took only part of it") from error


def write_las(job: Labelling, stream: BinaryIO, compress: bool = False) -> None:
    draft = draft_from_las(job, job.source) if isinstance(job.source, LasScan) else draft_from_clouds(job)
    kept = [field for field in draft.extra_fields if not _is_replaced(field, job.with_confidence)]
    header = _finished_header(draft, [field.descriptor for field in kept], job)
    standard = slice(0, header.point_format.num_standard_bytes)
    copied = _joined([standard, *(field.place for field in kept)])
    # The header's own text may be in any encoding; "ignore" lets its bytes through.
    with laspy.LasWriter(stream, header, compress, closefd=False, encoding_errors="ignore") as writer:
        for rows, prediction in draft.chunks:
            writer.write_points(_labelled(rows, copied, prediction, header.point_format, job.with_confidence))
        if draft.evlrs:
            writer.write_evlrs(VLRList(draft.evlrs))
        writer.header.start_of_waveform_data_packet_record = _waveform_start(draft, writer.header.start_of_first_evlr)


def _has_waveforms_of_several_channels(scan: LasScan) -> bool:
    if scan.header.point_format.id not in (9, 10):
        return False
    return len({channel for points in scan.point_records() for channel in np.unique(points.scanner_channel)}) > 1


def _is_replaced(field: ExtraField, with_confidence: bool) -> bool:
    is_ours = field.descriptor.description == CONFIDENCE.description
    return bool(field.descriptor.name == CONFIDENCE.name and (with_confidence or is_ours))


def _finished_header(draft: Draft, descriptors: list[ExtraBytesStruct], job: Labelling) -> laspy.LasHeader:
    header = draft.header
    header.vlrs[:] = [*draft.vlrs, laspy.VLR(*las_records.STAMP, "Model, input and options", job.stamp.encode())]
    if len(legend := json.dumps(job.classes.legend).encode()) <= MAX_VLR_SIZE:
        header.vlrs.append(laspy.VLR(*las_records.LEGEND, "Class names, as JSON", legend))
    if job.with_confidence:
        descriptors = [*descriptors, CONFIDENCE]
    if descriptors:
        # To laspy they are one opaque field, or it would rewrite their descriptors and get their ranges wrong.
        size = sum(descriptor.dtype().itemsize for descriptor in descriptors)
        header.point_format.add_extra_dimension(laspy.ExtraBytesParams("extra", np.dtype((np.uint8, (size,)))))
        header.vlrs.append(laspy.VLR(*las_records.EXTRA_BYTES, "Extra bytes", b"".join(map(bytes, descriptors))))
    return header


def _joined(places: list[slice]) -> list[slice]:
    """The same bytes in as few runs as possible."""
    runs = places[:1]
    for place in places[1:]:
        if place.start == runs[-1].stop:
            runs[-1] = slice(runs[-1].start, place.stop)
        else:
            runs.append(place)
    return runs


def _labelled(
    rows: Array, copied: list[slice], prediction: Prediction, point_format: laspy.PointFormat, with_confidence: bool
) -> laspy.PackedPointRecord:
    """New records: the `copied` bytes of the (N, size) `rows`, then the confidence."""
    parts = [rows[:, run] for run in copied]
    if with_confidence:
        parts.append(prediction.confidence.astype("<f4").view(np.uint8).reshape(-1, 4))
    points = laspy.PackedPointRecord(np.hstack(parts).view(point_format.dtype()).ravel(), point_format)
    # A negative code would spill into the flags that share its byte.
    points["classification"] = prediction.labels.clip(min=0).astype(np.uint8)
    return points


def _waveform_start(draft: Draft, position: int) -> int:
    for record in draft.evlrs:
        if las_records.kind_of(record) == las_records.WAVEFORMS:
            return position
        position += las_records.EVLR_HEAD.size + len(record.record_data)
    return 0
