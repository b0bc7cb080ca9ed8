"""The table of a LAZ file's chunks, checked.

lazrs allocates whatever a size in the file asks for, and ends the process if that fails.
"""

import io
import struct
from typing import Any, BinaryIO

import lazrs

POINTWISE_COMPRESSOR = 1
ITEMS_START = 34  # within the LASzip record
LAYERS_OF_ITEM = {10: 9, 11: 1, 12: 2, 13: 1}  # point, colour, colour and infrared, waveform
LAYERED_BYTES_ITEM = 14  # a layer for each extra byte


def read_chunk_sizes(stream: BinaryIO, start: int, laszip: bytes, point_size: int) -> list[int] | None:
    """How many points each chunk has room for. None for the oldest files, which have no chunks."""
    record = lazrs.LazVlr(laszip)
    if record.item_size() != point_size:
        raise ValueError("its compressed points are not of the size that its header states")
    if int.from_bytes(laszip[:2], "little") == POINTWISE_COMPRESSOR:
        return None
    end = _table_position(stream, start)
    most_chunks = (end - start) // point_size + 1
    if end <= start or _read(stream, end, "<II")[1] > most_chunks:
        raise ValueError("the table that follows its points is not one")
    stream.seek(start)
    table = lazrs.read_chunk_table(stream, record)
    position, layers = start + 8, _layer_count(laszip)
    for _, size in table:
        # A layered chunk starts with one plain point, its number of points and the size of each layer.
        sizes = _read(stream, position + point_size + 4, f"<{layers}I") if layers and size else ()
        position += size
        if position > end or sum(sizes) > size:
            raise ValueError("a chunk of its points claims more than the file holds")
    return [points for points, _ in table]


def _table_position(stream: BinaryIO, start: int) -> int:
    # A writer that could not go back puts it at the very end.
    (position,) = _read(stream, start, "<q")
    return int(position if position > start else _read(stream, stream.seek(-8, io.SEEK_END), "<q")[0])


def _layer_count(laszip: bytes) -> int:
    items = struct.iter_unpack("<3H", laszip[ITEMS_START:][: 6 * laszip[ITEMS_START - 2]])
    return sum(size if kind == LAYERED_BYTES_ITEM else LAYERS_OF_ITEM.get(kind, 0) for kind, size, _ in items)


def _read(stream: BinaryIO, position: int, layout: str) -> tuple[Any, ...]:
    if position + struct.calcsize(layout) > stream.seek(0, io.SEEK_END):
        raise ValueError("the table that follows its points is missing")
    stream.seek(position)
    return struct.unpack(layout, stream.read(struct.calcsize(layout)))
