"""Reading OFF, OBJ and STL meshes, whose points are their vertices.

trimesh reads STL only: it drops and reorders the vertices of OBJ, and takes a cut OFF file for a whole one.
"""

import codecs
import io
import re
import threading
from abc import abstractmethod
from collections.abc import Iterator, Sequence

import numpy as np

from pcnet_cli.cloud import Array
from pcnet_cli.errors import InputError
from pcnet_cli.formats.fields import RGB, XYZ, records
from pcnet_cli.formats.polygons import triangles_of, triangles_of_lines
from pcnet_cli.formats.table import TableScan

STL_HEADER, STL_TRIANGLE = 84, 50

_latest = threading.local()
"""The mesh that a thread parsed last. Scans keep none, since all those of a folder are open at once."""


class MeshScan(TableScan):
    @abstractmethod
    def parse(self, data: bytes) -> tuple[Array, Array]:
        """(N, 3) vertices, or (N, 6) with colour, and (F, 3) triangles."""

    def read_header(self) -> None:
        vertices, triangles = self._load()
        self.count, self.is_mesh = len(vertices), len(triangles) > 0
        self.format = f"{self.path.suffix[1:].upper()}, {len(triangles):,} triangles"
        self.set_properties((*XYZ, *RGB)[: vertices.shape[1]])

    def batches(self, wanted: Sequence[str]) -> Iterator[Array]:
        yield records(dict(zip(self.properties, self._mesh()[0].T, strict=True)))

    def triangles(self) -> Array:
        with self.reading():
            return self._mesh()[1]

    def _mesh(self) -> tuple[Array, Array]:
        return _latest.mesh if getattr(_latest, "scan", None) is self else self._load()

    def _load(self) -> tuple[Array, Array]:
        self.require_loadable("a mesh")
        _latest.scan = _latest.mesh = None
        mesh = self.parse(self.path.read_bytes())
        _latest.scan, _latest.mesh = self, mesh
        return mesh


class OffScan(MeshScan):
    def parse(self, data: bytes) -> tuple[Array, Array]:
        data = re.sub(rb"#.*", b"", data.removeprefix(codecs.BOM_UTF8))
        # Many of ModelNet's files have the counts right after the keyword.
        if not (header := re.match(rb"\s*(?:ST)?(C?)(N?)OFF\s*(\d+)\s+(\d+).*", data)):
            raise InputError(f"{self.path} is not an OFF file in text form. Export it again, or as PLY.")
        count, faces = int(header[3]), int(header[4])
        lines = list(filter(bytes.strip, data[header.end() :].splitlines()))
        if len(lines) < count:
            raise self.damaged(f"it ends after {len(lines):,} of its {count:,} points")
        has_color, has_normals = header[1], header[2]
        colors = ((6, 7, 8) if has_normals else (3, 4, 5)) if has_color else ()
        return _vertices(lines[:count], colors), triangles_of_lines(lines[count : count + faces], faces)


class ObjScan(MeshScan):
    def parse(self, data: bytes) -> tuple[Array, Array]:
        data = re.sub(rb"\\\r?\n", b" ", re.sub(rb"#.*", b"", data.removeprefix(codecs.BOM_UTF8)))
        vertices, faces, known = list[bytes](), list[bytes](), list[int]()
        for line in map(bytes.lstrip, data.splitlines()):
            if line[:2] in (b"v ", b"v\t"):
                vertices.append(line[2:])
            elif line[:2] in (b"f ", b"f\t"):
                faces.append(line[2:])
                known.append(len(vertices))
        sizes = np.array([len(face.split()) for face in faces], np.int64)
        corners = np.array(list(map(int, re.sub(rb"/\S*", b"", b" ".join(faces)).split())), np.int64)
        # Indices start at 1, and negative ones count back from the latest vertex.
        corners += np.where(corners < 0, np.repeat(np.array(known, np.int64), sizes), -1)
        has_color = bool(vertices) and all(len(vertex.split()) >= 6 for vertex in vertices)
        return _vertices(vertices, (3, 4, 5) if has_color else ()), triangles_of(corners, sizes)


class StlScan(MeshScan):
    def parse(self, data: bytes) -> tuple[Array, Array]:
        from trimesh.exchange import stl

        if len(data) == STL_HEADER + STL_TRIANGLE * int.from_bytes(data[STL_HEADER - 4 : STL_HEADER], "little"):
            loaded = stl.load_stl_binary(io.BytesIO(data))
        elif b"endsolid" in data.rstrip().rpartition(b"\n")[2].lower():
            loaded = stl.load_stl_ascii(io.StringIO(data.decode(errors="replace")))
        else:
            raise self.damaged("it is not an STL file with all its triangles")
        solids = loaded["geometry"].values() if "geometry" in loaded else [loaded]
        corners = np.concatenate([np.empty((0, 3)), *(solid["vertices"] for solid in solids)]) + 0.0  # no -0.0
        # STL repeats a vertex in each of its triangles. It counts once, where it first appears.
        _, first, vertex = np.unique(corners.view("V24").ravel(), return_index=True, return_inverse=True)
        kept = np.sort(first)
        return corners[kept], kept.searchsorted(first)[vertex].reshape(-1, 3)


def _vertices(lines: list[bytes], colors: tuple[int, ...]) -> Array:
    return np.loadtxt(lines, usecols=(0, 1, 2, *colors), ndmin=2) if lines else np.empty((0, 3))
