"""The variable-length records of a LAS file, and laspy's view of its header.

Records stay bytes: laspy rewrites those that it understands, cuts their texts, and fails on some valid ones.
"""

import io
import struct
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import BinaryIO, Self

import laspy
from laspy.vlrs.known import ExtraBytesStruct

from pcnet_cli.formats.las_header import Header

Kind = tuple[bytes, int]
"""A record's user ID and record ID."""

WKT = (b"LASF_Projection", 2112)
GEO_KEYS = (b"LASF_Projection", 34735)
GEO_DOUBLES = (b"LASF_Projection", 34736)
GEO_TEXT = (b"LASF_Projection", 34737)
EXTRA_BYTES = (b"LASF_Spec", 4)
LASZIP = (b"laszip encoded", 22204)
COPC_INFO = (b"copc", 1)
COPC_HIERARCHY = (b"copc", 1000)
STAMP = (b"pcnet", 1)
UNITS = (b"pcnet", 2)
LEGEND = (b"pcnet", 3)

VLR_HEAD = struct.Struct("<H16sHH32s")
EVLR_HEAD = struct.Struct("<H16sHQ32s")
MAX_VLR_SIZE = 65535
MAX_HELD = 2**20
"""Bytes. A larger record, such as gigabytes of waveforms, stays in its file."""
CUT_SHORT = "it ends before its last record does"


@dataclass(frozen=True)
class Record:
    reserved: int
    user_id: bytes
    record_id: int
    description: bytes
    data: bytes
    start: int = 0
    """Where its head was in the file."""
    unread: range = range(0)
    """Where its content is, if that is too large for `data`."""

    @classmethod
    def new(cls, kind: Kind, description: str, data: bytes) -> Self:
        return cls(0, *kind, description.encode(), data)

    @property
    def kind(self) -> Kind:
        return self.user_id.partition(b"\0")[0], self.record_id

    def packed(self, head: struct.Struct) -> bytes:
        """All but the `unread` part."""
        size = len(self.data) + len(self.unread)
        return head.pack(self.reserved, self.user_id, self.record_id, size, self.description) + self.data


def read_front(stream: BinaryIO) -> tuple[Header, list[Record], bytes]:
    """All that comes before the points: the header, its records, and any bytes after those."""
    stream.seek(0)
    header_size, points_start, count = struct.unpack("<94xHII", stream.read(104))
    if points_start > stream.seek(0, io.SEEK_END):
        raise EOFError("it ends before its points begin")
    stream.seek(0)
    header = Header(stream.read(header_size))
    if len(bytes(header)) > header_size:
        raise ValueError("its header is too short for its version")
    vlrs = _read_records(stream, VLR_HEAD, header_size, count)
    if stream.tell() > points_start:
        raise ValueError("its records run into its points")
    return header, vlrs, stream.read(points_start - stream.tell())


def read_header(stream: BinaryIO) -> tuple[laspy.LasHeader, list[Record]]:
    """A header without records, whose extra fields are one run of bytes, and the records that follow it."""
    header, vlrs, _ = read_front(stream)
    fields = header.fields
    points_start = int(fields["points_start"])
    # laspy fails on some dates, and overlooks a count that LAS 1.4 has only in the older of its two places.
    fields["day_and_year"], fields["count"] = 0, fields["count"] or fields["legacy_count"]
    fields["vlr_count"], fields["points_start"] = 0, fields["size"]
    parsed = laspy.LasHeader.read_from(io.BytesIO(bytes(header)))
    parsed.offset_to_point_data = points_start
    return parsed, vlrs


def read_evlrs(stream: BinaryIO, header: laspy.LasHeader) -> list[Record]:
    """With the record of waveforms, which LAS 1.3 has, and which LAS 1.4 does not always count."""
    evlrs = _read_records(stream, EVLR_HEAD, header.start_of_first_evlr, header.number_of_evlrs)
    waveforms = header.start_of_waveform_data_packet_record
    if header.global_encoding.waveform_data_packets_internal and waveforms not in (0, *(r.start for r in evlrs)):
        evlrs += _read_records(stream, EVLR_HEAD, waveforms, count=1)
    return evlrs


def data_of(records: Iterable[Record], kind: Kind) -> bytes:
    """The content of the first record of a kind; empty if there is none."""
    return next((record.data for record in records if record.kind == kind), b"")


def text_of(records: Iterable[Record], kind: Kind) -> str:
    return data_of(records, kind).rstrip(b"\0").decode(errors="replace")


def extra_descriptors(records: Iterable[Record]) -> Iterator[ExtraBytesStruct]:
    size = ExtraBytesStruct.size()
    # Some producers write one record for each field.
    for record in records:
        if record.kind == EXTRA_BYTES:
            for index in range(len(record.data) // size):
                yield ExtraBytesStruct.from_buffer_copy(record.data, index * size)


def without(records: Iterable[Record], *kinds: Kind) -> list[Record]:
    return [record for record in records if record.kind not in kinds]


def _read_records(stream: BinaryIO, head: struct.Struct, start: int, count: int) -> list[Record]:
    file_size, records = stream.seek(0, io.SEEK_END), []
    stream.seek(min(start, file_size))
    for _ in range(count):
        start = stream.tell()
        _require(start + head.size, file_size)
        reserved, user_id, record_id, size, description = head.unpack(stream.read(head.size))
        content = range(stream.tell(), stream.tell() + size)
        _require(content.stop, file_size)
        data, unread = (stream.read(size), range(0)) if size <= MAX_HELD else (b"", content)
        records.append(Record(reserved, user_id, record_id, description, data, start, unread))
        stream.seek(content.stop)
    return records


def _require(end: int, file_size: int) -> None:
    if end > file_size:
        raise EOFError(CUT_SHORT)
