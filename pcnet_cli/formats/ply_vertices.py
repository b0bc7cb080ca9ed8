"""The layout of a PLY file, and its vertex table.

NumPy reads rows of one length: plyfile would parse text value by value, and read every face.
"""

import io
import itertools
from dataclasses import dataclass, field
from typing import BinaryIO

import numpy as np

from pcnet_cli.cloud import Array

TYPES = {"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4"}
TYPES |= {"float": "f4", "double": "f8"}
TYPE_OF_NAME = TYPES | {np.dtype(code).name: code for code in TYPES.values()}
BYTE_ORDERS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}


@dataclass
class Layout:
    """What the header says about the vertices."""

    encoding: str = ""
    comments: list[str] = field(default_factory=list)
    count: int = 0
    types: dict[str, str] = field(default_factory=dict)
    """The NumPy type of each property that is not a list."""
    declarations: list[str] = field(default_factory=list)
    """The lines that declare the vertices and the elements before them."""
    body_start: int = 0

    @property
    def is_text(self) -> bool:
        return self.encoding == "ascii"

    @property
    def is_table(self) -> bool:
        """Whether the vertices come first and have no lists."""
        return len(self.declarations) == 1 + len(self.types)

    @property
    def dtype(self) -> np.dtype[np.void]:
        # Text may have more digits than its declared type holds, and map coordinates need them all.
        types = self.types | {name: "f8" for name in self.types if self.is_text and name.lower() in ("x", "y", "z")}
        return np.dtype([(name, BYTE_ORDERS[self.encoding] + code) for name, code in types.items()])


def read_layout(stream: BinaryIO) -> Layout:
    layout, element, past_vertices = Layout(), "", False
    for raw_line in stream:
        line = raw_line.decode("ascii", errors="replace").replace("\ufffd", "?").strip()
        match line.split():
            case ["end_header"]:
                layout.body_start = stream.tell()
                return layout
            case ["format", encoding, _] if encoding in BYTE_ORDERS:
                layout.encoding = encoding
            case ["comment", *_]:
                layout.comments.append(line.removeprefix("comment").strip())
            case ["element", name, count] if count.isdigit():
                past_vertices, element = past_vertices or element == "vertex", name
                if element == "vertex":
                    layout.count = int(count)
            case ["property", type_name, name] if type_name in TYPE_OF_NAME:
                if element == "vertex":
                    layout.types[name] = TYPE_OF_NAME[type_name]
            case [] | ["ply"] | ["obj_info", *_] | ["property", "list", _, _, _]:
                pass
            case _:
                raise ValueError(f"its header has the line {line[:60]!r}")
        if line.startswith(("element", "property")) and not past_vertices:
            layout.declarations.append(line)
    raise ValueError("its header has no end")


def read_rows(stream: BinaryIO, layout: Layout, count: int) -> Array:
    """The next `count` vertices of a table, or as many as there are."""
    if not layout.is_text:
        return np.fromfile(stream, layout.dtype, count)
    lines = list(itertools.islice(filter(bytes.strip, stream), count))
    return np.loadtxt(lines, layout.dtype, comments=None, ndmin=1) if lines else np.empty(0, layout.dtype)


def read_irregular_rows(stream: BinaryIO, layout: Layout) -> Array:
    """All vertices, when they are not a table."""
    from plyfile import PlyData

    # This header leaves out the comments, which plyfile wants in ASCII, and whatever follows the vertices.
    header = "\n".join(["ply", f"format {layout.encoding} 1.0", *layout.declarations, "end_header\n"])
    rows: Array = PlyData.read(io.BytesIO(header.encode() + stream.read()), mmap=False)["vertex"].data
    return rows[list(layout.types)]
