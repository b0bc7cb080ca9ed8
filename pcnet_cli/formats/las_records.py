"""The header and the variable-length records of a LAS file.

Records stay bytes: laspy rewrites those that it understands, and fails on some valid descriptions of extra fields.
"""

import io
import struct
from collections.abc import Iterable, Iterator
from typing import BinaryIO

import laspy
from laspy.vlrs.known import ExtraBytesStruct

Kind = tuple[str, int]
"""A record's user ID and record ID."""

WKT = ("LASF_Projection", 2112)
GEO_KEYS = ("LASF_Projection", 34735)
GEO_DOUBLES = ("LASF_Projection", 34736)
GEO_TEXT = ("LASF_Projection", 34737)
EXTRA_BYTES = ("LASF_Spec", 4)
WAVEFORMS = ("LASF_Spec", 65535)
LASZIP = ("laszip encoded", 22204)
COPC_INFO = ("copc", 1)
COPC_HIERARCHY = ("copc", 1000)
STAMP = ("pcnet", 1)
UNITS = ("pcnet", 2)
LEGEND = ("pcnet", 3)

VLR_COUNT = slice(100, 104)  # its place in the header
VLR_HEAD = struct.Struct("<2x16sHH32s")
EVLR_HEAD = struct.Struct("<2x16sHQ32s")


def read_header(stream: BinaryIO) -> tuple[laspy.LasHeader, list[laspy.VLR]]:
    """A header without records, whose extra fields are one run of bytes, and the records that follow it."""
    stream.seek(0)
    header_size, points_start, count = struct.unpack("<94xHII", stream.read(VLR_COUNT.stop))
    vlrs = _read_records(stream, VLR_HEAD, header_size, count)
    vlrs_size = stream.tell() - header_size
    if points_start > stream.seek(0, io.SEEK_END):
        raise EOFError("it ends before its points begin")
    stream.seek(0)
    front = bytearray(stream.read(points_start))
    front[VLR_COUNT] = bytes(4)
    header = laspy.LasHeader.read_from(io.BytesIO(front))
    if str(header.version) not in laspy.supported_versions() | {"1.0"}:
        raise ValueError(f"it claims to be LAS {header.version}")
    header.extra_vlr_bytes = header.extra_vlr_bytes[vlrs_size:]
    return header, vlrs


def read_evlrs(stream: BinaryIO, header: laspy.LasHeader) -> list[laspy.VLR]:
    waveforms = header.start_of_waveform_data_packet_record
    if header.version.minor == 3 and waveforms and header.global_encoding.waveform_data_packets_internal:
        return _read_records(stream, EVLR_HEAD, waveforms, count=1)
    return _read_records(stream, EVLR_HEAD, header.start_of_first_evlr, header.number_of_evlrs)


def kind_of(record: laspy.VLR) -> Kind:
    return record.user_id, record.record_id


def data_of(records: Iterable[laspy.VLR], kind: Kind) -> bytes:
    """The content of the first record of a kind; empty if there is none."""
    return next((record.record_data for record in records if kind_of(record) == kind), b"")


def text_of(records: Iterable[laspy.VLR], kind: Kind) -> str:
    return data_of(records, kind).rstrip(b"\0").decode(errors="replace")


def extra_descriptors(records: Iterable[laspy.VLR]) -> Iterator[ExtraBytesStruct]:
    size = ExtraBytesStruct.size()
    # Some producers write one record for each field.
    for record in records:
        if kind_of(record) == EXTRA_BYTES:
            for index in range(len(record.record_data) // size):
                yield ExtraBytesStruct.from_buffer_copy(record.record_data, index * size)


def without(records: Iterable[laspy.VLR], *kinds: Kind) -> list[laspy.VLR]:
    return [record for record in records if kind_of(record) not in kinds]


def _read_records(stream: BinaryIO, head: struct.Struct, start: int, count: int) -> list[laspy.VLR]:
    file_size = stream.seek(0, io.SEEK_END)
    stream.seek(start)
    records = []
    for _ in range(count):
        _require(head.size, stream, file_size)
        user_id, record_id, size, description = head.unpack(stream.read(head.size))
        _require(size, stream, file_size)
        records.append(laspy.VLR(_ascii(user_id), record_id, _ascii(description), stream.read(size)))
    return records


def _require(size: int, stream: BinaryIO, file_size: int) -> None:
    if stream.tell() + size > file_size:
        raise EOFError("it ends before its last record does")


def _ascii(text: bytes) -> str:
    # laspy writes nothing else.
    return text.partition(b"\0")[0].decode("ascii", errors="ignore")
