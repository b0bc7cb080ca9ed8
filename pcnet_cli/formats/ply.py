"""Reading PLY."""

import re
from collections.abc import Iterator, Sequence

from pcnet_cli.cloud import Array
from pcnet_cli.formats.fields import RGB
from pcnet_cli.formats.ply_elements import read_faces, read_irregular_rows, read_layout
from pcnet_cli.formats.rows import read_rows
from pcnet_cli.formats.scan import OVERSTATED
from pcnet_cli.formats.table import TableScan
from pcnet_cli.formats.units import Units, units_from_text

STAMP_COMMENT = "pcnet stamp "
UNITS_COMMENT = "pcnet metres per unit (xy, z) "


class PlyScan(TableScan):
    def read_header(self) -> Units | None:
        with self.path.open("rb") as stream:
            if stream.readline(16).strip() != b"ply":
                raise self.misnamed("a PLY")
            self.layout = layout = read_layout(stream)
        self.count, self.is_mesh = layout.vertices.count, layout.faces.count > 0
        self.format = f"PLY, {layout.encoding.replace('_', ' ')}"
        self.stamp = self._comment(STAMP_COMMENT)
        # In pcnet's own output, red, green and blue only show the labels.
        self.set_properties([name for name in layout.vertices.types if not (self.stamp is not None and name in RGB)])
        if self.stamp is not None:
            classes = filter(None, (re.fullmatch(r"class (\d+) (.+)", text) for text in layout.comments))
            self.names = {int(match[1]): match[2].encode().decode("unicode_escape") for match in classes}
        room = self.path.stat().st_size - layout.body_start
        if self.count and layout.is_table and not layout.is_text:
            self.require_points(room // layout.dtype.itemsize, self.count)
        elif layout.least_size > room:
            raise self.damaged(OVERSTATED)
        if layout.is_text and not layout.is_table:
            self.require_loadable("a text PLY file with lists on its vertices, or anything before them,")
        units = self._comment(UNITS_COMMENT)
        return units_from_text(units) if units else None

    def batches(self, wanted: Sequence[str]) -> Iterator[Array]:
        layout = self.layout
        with self.path.open("rb") as stream:
            stream.seek(layout.body_start)
            if layout.is_table:
                yield from read_rows(stream, layout.dtype, layout.is_text, self.spans())
            else:
                yield from read_irregular_rows(stream, layout)

    def triangles(self) -> Array:
        self.require_loadable("a mesh")
        with self.reading(), self.path.open("rb") as stream:
            stream.seek(self.layout.body_start)
            return read_faces(stream, self.layout)

    def _comment(self, prefix: str) -> str | None:
        return next((text.removeprefix(prefix) for text in self.layout.comments if text.startswith(prefix)), None)
