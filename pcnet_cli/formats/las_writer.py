"""Writing LAS and LAZ: labels, confidence and stamp, added to a draft of the file."""

import errno
import json
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import BinaryIO

import laspy
import lazrs
import numpy as np
from laspy.vlrs.known import ExtraBytesStruct

from pcnet_cli.errors import InputError
from pcnet_cli.formats import las_records as records
from pcnet_cli.formats.labelling import Labelling
from pcnet_cli.formats.las import LasScan
from pcnet_cli.formats.las_copy import draft_from_las
from pcnet_cli.formats.las_draft import Draft, ExtraField, rows_of
from pcnet_cli.formats.las_header import COMPRESSED, Header
from pcnet_cli.formats.las_new import MAX_RETURNS, draft_from_clouds
from pcnet_cli.formats.las_records import Record
from pcnet_cli.formats.scan import Scan

FLOAT32_TYPE = 9
CONFIDENCE = ExtraBytesStruct(b"confidence", FLOAT32_TYPE, description=b"pcnet: probability of the class")
CONFIDENCE.options = 0  # no minimum or maximum is recorded


def write_laz(job: Labelling, stream: BinaryIO) -> None:
    write_las(job, stream, compress=True)


def write_las(job: Labelling, stream: BinaryIO, compress: bool = False) -> None:
    draft = draft_from_las(job, job.source) if isinstance(job.source, LasScan) else draft_from_clouds(job)
    kept = [field for field in draft.extra_fields if not _is_replaced(field, job.with_confidence)]
    descriptors = [field.descriptor for field in kept] + ([CONFIDENCE] if job.with_confidence else [])
    if job.with_confidence or len(kept) < len(draft.extra_fields):
        draft = _describing(draft, descriptors, job.source)
    point_format = _point_format(draft.format_id, descriptors)
    laszip = lazrs.LazVlr.new_for_compression(point_format.id, point_format.num_extra_bytes)
    vlrs = [*draft.vlrs, *_own_records(job)]
    if compress:
        vlrs.append(Record.new(records.LASZIP, "Compression", laszip.record_data()))

    header, fields = draft.header, draft.header.fields
    fields["size"] = len(bytes(header))
    fields["vlr_count"] = len(vlrs)
    fields["point_format"] = point_format.id | (COMPRESSED if compress else 0)
    fields["point_size"] = point_format.size
    # The header comes last, so that no program takes an unfinished file for a shorter one.
    stream.write(b"".join([bytes(len(bytes(header))), *(vlr.packed(records.VLR_HEAD) for vlr in vlrs), draft.padding]))
    fields["points_start"] = stream.tell()
    chunks = _tallied(_labelled(draft, kept, point_format, job), header)
    if compress:
        _write_compressed(chunks, laszip, stream)
    else:
        stream.writelines(chunks)
    _write_evlrs(draft.evlrs, header, job.source, stream)
    stream.seek(0)
    stream.write(bytes(header))


def _is_replaced(field: ExtraField, with_confidence: bool) -> bool:
    is_ours = field.descriptor.description == CONFIDENCE.description
    return bool(field.descriptor.name == CONFIDENCE.name and (with_confidence or is_ours))


def _describing(draft: Draft, descriptors: list[ExtraBytesStruct], source: Scan) -> Draft:
    """With these as its extra fields, in the first record that had any: most programs read no other."""
    if len(data := b"".join(map(bytes, descriptors))) > records.MAX_VLR_SIZE:
        raise InputError(f"{source.path} has too many extra fields for LAS to take another. Use --no-confidence.")
    vlrs = [*draft.vlrs, Record.new(records.EXTRA_BYTES, "Extra bytes", b"")]
    first = [vlr.kind for vlr in vlrs].index(records.EXTRA_BYTES)
    described = [replace(vlrs[first], data=data)] if data else []
    vlrs = [*vlrs[:first], *described, *records.without(vlrs[first:], records.EXTRA_BYTES)]
    return replace(draft, vlrs=vlrs, evlrs=records.without(draft.evlrs, records.EXTRA_BYTES))


def _point_format(format_id: int, descriptors: list[ExtraBytesStruct]) -> laspy.PointFormat:
    point_format = laspy.PointFormat(format_id)
    if size := sum(descriptor.dtype().itemsize for descriptor in descriptors):
        point_format.add_extra_dimension(laspy.ExtraBytesParams("extra", np.dtype((np.uint8, (size,)))))
    return point_format


def _own_records(job: Labelling) -> Iterator[Record]:
    yield Record.new(records.STAMP, "Model, input and options", job.stamp.encode())
    if len(legend := json.dumps(job.classes.legend).encode()) <= records.MAX_VLR_SIZE:
        yield Record.new(records.LEGEND, "Class names, as JSON", legend)


def _labelled(
    draft: Draft, kept: list[ExtraField], point_format: laspy.PointFormat, job: Labelling
) -> Iterator[laspy.PackedPointRecord]:
    """New records: the standard fields, the kept ones, then the confidence."""
    copied = _joined([slice(0, point_format.num_standard_bytes), *(field.place for field in kept)])
    max_code = point_format.dimension_by_name("classification").max
    for rows, prediction in draft.chunks:
        if (code := prediction.labels.max(initial=0)) > max_code:
            raise InputError(
                f"{job.source.path} has class {code}, and this LAS stops at {max_code}. Write a .ply file."
            )
        parts = [rows[:, run] for run in copied]
        if job.with_confidence:
            parts.append(prediction.confidence.astype("<f4").view(np.uint8).reshape(-1, 4))
        points = laspy.PackedPointRecord(np.hstack(parts).view(point_format.dtype()).ravel(), point_format)
        # A negative code would spill into the flags that share its byte.
        points["classification"] = prediction.labels.clip(min=0).astype(np.uint8)
        yield points


def _joined(places: list[slice]) -> list[slice]:
    """The same bytes in as few runs as possible."""
    runs = places[:1]
    for place in places[1:]:
        if place.start == runs[-1].stop:
            runs[-1] = slice(runs[-1].start, place.stop)
        else:
            runs.append(place)
    return runs


def _tallied(chunks: Iterator[laspy.PackedPointRecord], header: Header) -> Iterator[memoryview]:
    """Each chunk's bytes. After the last, the header has their counts and bounds."""
    by_return, extremes = np.zeros(MAX_RETURNS + 1, np.int64), []
    for points in filter(len, chunks):
        by_return += np.bincount(points["return_number"], minlength=len(by_return))
        extremes.append([(steps.min(), steps.max()) for steps in (points.array[axis].copy() for axis in "XYZ")])
        yield rows_of(points).ravel().data
    header.state_counts(by_return.sum(), by_return[1:])
    header.state_bounds(np.column_stack([np.min(extremes, (0, 2)), np.max(extremes, (0, 2))]))


def _write_compressed(chunks: Iterator[memoryview], laszip: lazrs.LazVlr, stream: BinaryIO) -> None:
    # lazrs turns whatever the stream raises into its own error. In another thread, that is never Ctrl-C.
    with ThreadPoolExecutor(1) as thread:
        try:
            compressor = thread.submit(lazrs.ParLasZipCompressor, stream, laszip).result()
            for chunk in chunks:
                thread.submit(compressor.compress_many, chunk).result()
            thread.submit(compressor.done).result()
        except lazrs.LazrsError as error:
            raise OSError(errno.EIO, "the disk took only part of it") from error


def _write_evlrs(evlrs: Sequence[Record], header: Header, source: Scan, stream: BinaryIO) -> None:
    fields, waveforms = header.fields, int(header.fields["waveforms_start"])
    fields["evlrs_start"] = stream.tell() if evlrs else 0
    fields["evlr_count"] = len(evlrs)
    for evlr in evlrs:
        if evlr.start == waveforms:
            fields["waveforms_start"] = stream.tell()
        stream.write(evlr.packed(records.EVLR_HEAD))
        stream.writelines(_pieces(source, evlr.unread))


def _pieces(source: Scan, place: range) -> Iterator[bytes]:
    with source.reading(), source.path.open("rb") as stream:
        stream.seek(place.start)
        for start in place[:: records.MAX_HELD]:
            size = min(records.MAX_HELD, place.stop - start)
            if len(piece := stream.read(size)) < size:
                raise EOFError(records.CUT_SHORT)
            yield piece
