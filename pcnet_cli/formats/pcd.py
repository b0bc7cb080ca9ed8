"""Reading PCD, the format of the Point Cloud Library."""

import io
import struct
from collections.abc import Iterator, Sequence
from typing import BinaryIO

import numpy as np
from pypcd4 import Encoding, MetaData, PointCloud

from pcnet_cli.cloud import Array
from pcnet_cli.formats.fields import RGB, records
from pcnet_cli.formats.rows import header_lines, read_rows, with_double_coordinates
from pcnet_cli.formats.scan import OVERSTATED
from pcnet_cli.formats.table import TableScan

PACKED_COLORS = ("rgb", "rgba")
PADDING = "#"  # how pypcd4's names for the fields `_` begin
MAX_VALUES = 10_000  # per point
MAX_COMPRESSION = 88  # LZF takes 3 bytes for a repeat of at most 264


class PcdScan(TableScan):
    def read_header(self) -> None:
        with self.path.open("rb") as stream:
            if not stream.read(7).startswith((b"#", b"VERSION", b"FIELDS")):
                raise self.misnamed("a PCD")
            stream.seek(0)
            header = self._header = _read_metadata(stream)
            self._body_start = stream.tell()
            self.count, self._dtype = header.points, header.build_dtype()
            self._is_text = header.data == Encoding.ASCII
            self._is_compressed = header.data not in (Encoding.ASCII, Encoding.BINARY)
            self._check_length(stream)
        self.format = f"PCD, {header.data.value.replace('_', ' ')}"
        names = [name for name in self._dtype.names if not name.startswith(PADDING)]
        self._packed = next((name for name in names if name in PACKED_COLORS and self._dtype[name].itemsize == 4), None)
        self._stored = [name for name in names if name != self._packed]
        self.set_properties([*self._stored, *(RGB if self._packed else ())])

    def batches(self, wanted: Sequence[str]) -> Iterator[Array]:
        with self.path.open("rb") as stream:
            stream.seek(self._body_start)
            if self._is_compressed:
                # With the header as it was checked, which pypcd4 might read otherwise.
                whole = io.BytesIO(self._header.compose_header().encode() + stream.read())
                yield self._unpacked(PointCloud.from_fileobj(whole).pc_data)
            else:
                dtype = with_double_coordinates(self._dtype) if self._is_text else self._dtype
                yield from map(self._unpacked, read_rows(stream, dtype, self._is_text, self.spans()))

    def _unpacked(self, rows: Array) -> Array:
        if not self._packed:
            return rows
        blue, green, red, _ = np.ascontiguousarray(rows[self._packed]).view(np.uint8).reshape(-1, 4).T
        return records({name: rows[name] for name in self._stored} | {"red": red, "green": green, "blue": blue})

    def _check_length(self, stream: BinaryIO) -> None:
        room = self.path.stat().st_size - self._body_start
        if self._is_text:
            if self.count * len(self._dtype) > room:
                raise self.damaged(OVERSTATED)
        elif not self._is_compressed:
            self.require_points(room // self._dtype.itemsize, self.count)
        elif self.count:
            packed, unpacked = struct.unpack("<II", stream.read(8))
            if packed > room - 8 or not self.count * self._dtype.itemsize == unpacked <= MAX_COMPRESSION * packed:
                raise self.damaged(OVERSTATED)
            self.require_loadable("a compressed PCD file", unpacked)


def _read_metadata(stream: BinaryIO) -> MetaData:
    lines = {}
    for line in filter(None, header_lines(stream)):
        lines[line.split()[0]] = line
        if "DATA" in lines:
            break
    # Older versions differ only in what they leave out.
    lines.pop("VERSION", None)
    lines.setdefault("COUNT", "COUNT" + " 1" * len(lines.get("FIELDS", "").split()[1:]))
    try:
        header = MetaData.parse_header(list(lines.values()))
    except ValueError:
        raise ValueError("its header is not that of a PCD file") from None
    if sum(header.count) > MAX_VALUES:
        raise ValueError(f"its points have more than {MAX_VALUES:,} values each")
    return header
