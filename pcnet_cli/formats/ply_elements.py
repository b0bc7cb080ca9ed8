"""The layout of a PLY file, and its vertices and faces.

NumPy reads rows of one length. plyfile reads the others, value by value.
"""

import io
import itertools
from dataclasses import dataclass, field
from typing import BinaryIO

import numpy as np

from pcnet_cli.cloud import Array
from pcnet_cli.formats.polygons import triangles_of, triangles_of_lines
from pcnet_cli.formats.rows import header_lines, with_double_coordinates

TYPES = {"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4"}
TYPES |= {"float": "f4", "double": "f8"}
TYPE_OF_NAME = TYPES | {np.dtype(code).name: code for code in TYPES.values()}
BYTE_ORDERS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}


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
        return _least_size(self._through("vertex")) if self.vertices.count else 0

    def _through(self, name: str) -> list[Element]:
        return list(self.elements.values())[: list(self.elements).index(name) + 1]

    def read_through(self, name: str, stream: BinaryIO) -> Array:
        """The rows of an element, by way of all those before it."""
        from plyfile import PlyData

        body, elements = stream.read(), self._through(name)
        if _least_size(elements) > len(body):
            raise ValueError("its header claims more than the file can hold")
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


def read_irregular_rows(stream: BinaryIO, layout: Layout) -> Array:
    """All vertices, when they are not a table."""
    return layout.read_through("vertex", stream)[list(layout.vertices.types)]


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
