"""The layout of a PLY file, and its vertices and faces.

NumPy reads rows of one length. Binary vertices among lists are streamed too; plyfile reads the rest, value by value.
"""

import io
import itertools
import struct
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import BinaryIO

import numpy as np

from pcnet_cli.cloud import Array
from pcnet_cli.formats.polygons import triangles_of, triangles_of_lines
from pcnet_cli.formats.rows import header_lines, with_double_coordinates
from pcnet_cli.formats.scan import OVERSTATED

TYPES = {"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4"}
TYPES |= {"float": "f4", "double": "f8"}
TYPE_OF_NAME = TYPES | {np.dtype(code).name: code for code in TYPES.values()}
BYTE_ORDERS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}
BLOCK = 2**22  # bytes


@dataclass
class Element:
    count: int = 0
    types: dict[str, str] = field(default_factory=dict)
    """The NumPy type of each property that is not a list."""
    lists: dict[str, tuple[str, str]] = field(default_factory=dict)
    """The NumPy types of each list's length and items."""
    declarations: list[str] = field(default_factory=list)


@dataclass
class Layout:
    encoding: str = ""
    comments: list[str] = field(default_factory=list)
    elements: dict[str, Element] = field(default_factory=dict)
    body_start: int = 0

    @property
    def vertices(self) -> Element:
        return self.elements.get("vertex", Element())

    @property
    def faces(self) -> Element:
        return self.elements.get("face", Element())

    @property
    def is_text(self) -> bool:
        return self.encoding == "ascii"

    @property
    def is_table(self) -> bool:
        """Whether the vertices come first and have no lists."""
        return list(self.elements)[:1] == ["vertex"] and not self.vertices.lists

    @property
    def dtype(self) -> np.dtype[np.void]:
        dtype = np.dtype([(name, BYTE_ORDERS[self.encoding] + code) for name, code in self.vertices.types.items()])
        return with_double_coordinates(dtype) if self.is_text else dtype

    @property
    def least_size(self) -> int:
        """Of the body up to the last vertex: no value takes less than a byte."""
        return _least_size(self.through("vertex")) if self.vertices.count else 0

    def through(self, name: str) -> list[Element]:
        return list(self.elements.values())[: list(self.elements).index(name) + 1]

    def read_through(self, name: str, stream: BinaryIO) -> Array:
        """The rows of an element, by way of all those before it."""
        from plyfile import PlyData

        body, elements = stream.read(), self.through(name)
        if _least_size(elements) > len(body):
            raise ValueError(OVERSTATED)
        # This header leaves out the comments, which plyfile wants in ASCII, and whatever follows the element.
        declarations = [line for element in elements for line in element.declarations]
        header = "\n".join(["ply", f"format {self.encoding} 1.0", *declarations, "end_header\n"])
        rows: Array = PlyData.read(io.BytesIO(header.encode() + body), mmap=False)[name].data
        return rows


def read_layout(stream: BinaryIO) -> Layout:
    layout, element = Layout(), Element()
    for line in header_lines(stream):
        match line.split():
            case ["end_header"] if layout.encoding:
                break
            case ["format", encoding, _] if encoding in BYTE_ORDERS:
                layout.encoding = encoding
            case ["comment", *_]:
                layout.comments.append(line.removeprefix("comment").strip())
            case ["element", name, count] if count.isdigit() and name not in layout.elements:
                element = layout.elements[name] = Element(int(count))
            case ["property", kind, name] if kind in TYPE_OF_NAME and name not in element.types:
                element.types[name] = TYPE_OF_NAME[kind]
            case ["property", "list", length, kind, name] if {length, kind} <= TYPE_OF_NAME.keys():
                element.lists[name] = TYPE_OF_NAME[length], TYPE_OF_NAME[kind]
            case [] | ["ply"] | ["obj_info", *_]:
                pass
            case _:
                raise ValueError(f"its header has the line {line[:60]!r}")
        if line.startswith(("element", "property")):
            element.declarations.append(line)
    layout.body_start = stream.tell()
    return layout


def read_irregular_rows(stream: BinaryIO, layout: Layout) -> Iterator[Array]:
    """The vertices, when they are not a table. Text comes all at once."""
    if layout.is_text:
        yield layout.read_through("vertex", stream)[list(layout.vertices.types)]
        return
    for element in layout.through("vertex"):
        for rows in _without_lists(stream, element, BYTE_ORDERS[layout.encoding]):
            if element is layout.vertices:
                yield np.frombuffer(rows, layout.dtype)


def _without_lists(stream: BinaryIO, element: Element, order: str) -> Iterator[bytes]:
    """Whole binary rows of an element's other properties, a block at a time. The stream ends up behind them."""
    lists, run = [], 0  # for each list: the bytes before it, its length's layout, and an item's size
    for name in (line.split()[-1] for line in element.declarations[1:]):
        if name in element.lists:
            length_type, item_type = map(np.dtype, element.lists[name])
            lists.append((run, struct.Struct(order + length_type.char), item_type.itemsize))
        run = 0 if name in element.lists else run + np.dtype(element.types[name]).itemsize
    left = element.count if run or lists else 0
    size = BLOCK
    while left:
        start, block = stream.tell(), stream.read(size)
        rows, end = [], 0
        with suppress(struct.error):  # the block ends within a row
            for _ in range(left):
                row, place = b"", end
                for before, length, item_size in lists:
                    row += block[place : place + before]
                    if (items := length.unpack_from(block, place + before)[0]) < 0:
                        raise ValueError("one of its lists has a negative length")
                    place += before + length.size + items * item_size
                if place + run > len(block):
                    break
                end = place + run
                rows.append(row + block[place:end])
        stream.seek(start + end)
        if rows:
            left -= len(rows)
            yield b"".join(rows)
        elif len(block) == size and place <= stream.seek(0, io.SEEK_END) - stream.seek(start):
            size *= 2
        else:
            raise ValueError(OVERSTATED)


def read_faces(stream: BinaryIO, layout: Layout) -> Array:
    """(F, 3) triangles."""
    faces = layout.faces
    if not faces.lists:
        raise ValueError("its faces have no corners")
    corners, (length, index) = next(iter(faces.lists.items()))
    if layout.is_table and list(layout.elements)[1] == "face" and len(faces.declarations) == 2:
        if layout.is_text:
            lines = itertools.islice(filter(bytes.strip, stream), layout.vertices.count, None)
            return triangles_of_lines(list(itertools.islice(lines, faces.count)), faces.count)
        order = BYTE_ORDERS[layout.encoding]
        triangle = np.dtype([("length", order + length), ("corners", order + index, 3)])
        body = stream.read()[layout.vertices.count * layout.dtype.itemsize :]
        rows = np.frombuffer(body, triangle, min(faces.count, len(body) // triangle.itemsize))
        if len(rows) == faces.count and (rows["length"] == 3).all():
            return rows["corners"].astype(np.int64)
        stream.seek(layout.body_start)
    polygons = layout.read_through("face", stream)[corners]
    return triangles_of(np.concatenate(list(polygons)), np.array([len(polygon) for polygon in polygons]))


def _least_size(elements: list[Element]) -> int:
    return sum(element.count * max(len(element.declarations) - 1, 1) for element in elements)
