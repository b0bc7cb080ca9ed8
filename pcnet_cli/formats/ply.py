"""Reading PLY."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from pcnet_cli.classes import MAX_CODE
from pcnet_cli.cloud import UNLABELLED, Array, Cloud
from pcnet_cli.errors import InputError
from pcnet_cli.formats.ply_vertices import read_irregular_rows, read_layout, read_rows
from pcnet_cli.formats.scan import Scan
from pcnet_cli.formats.units import Units, units_from_text

STAMP_COMMENT = "pcnet stamp "
UNITS_COMMENT = "pcnet metres per unit (xy, z) "

XYZ = ("x", "y", "z")
RGB = ("red", "green", "blue")
RETURNS = ("return_number", "number_of_returns")
# Each field's spellings as `plain` gives them, best first.
SPELLINGS = {
    **{axis: (axis,) for axis in XYZ},
    **{channel: (channel, f"diffuse{channel}") for channel in RGB},
    "return_number": ("returnnumber",),
    "number_of_returns": ("numberofreturns",),
    "intensity": ("intensity",),
    "classification": ("classification", "label", "class"),
}
WHITE = 65535


class PlyScan(Scan):
    def read_header(self) -> Units | None:
        with self.path.open("rb") as stream:
            if stream.readline(16).strip() != b"ply":
                raise InputError(f"{self.path} is not a PLY file. Give it the extension of its real format.")
            self.layout = layout = read_layout(stream)
        self.count = layout.count
        self.format = f"PLY, {layout.encoding.replace('_', ' ')}"
        self.stamp = self._comment(STAMP_COMMENT)
        # In pcnet's own output, red, green and blue only show the labels.
        self.properties = [name for name in layout.types if not (self.stamp is not None and name in RGB)]
        self.property_of = _find_fields(self.properties)
        if self.count and not self._has(XYZ):
            raise InputError(f"{self.path} has no x, y and z for its vertices. Export it again with coordinates.")
        if self.count and layout.is_table and not layout.is_text:
            self.require_points((self.path.stat().st_size - layout.body_start) // layout.dtype.itemsize, self.count)
        units = self._comment(UNITS_COMMENT)
        return units_from_text(units) if units else None

    def chunks_in_file_units(self) -> Iterator[Cloud]:
        return map(self._cloud_of, self.rows())

    def rows(self) -> Iterator[Array]:
        """Each chunk's vertices as the file has them, without lists."""
        with self.reading(), self.path.open("rb") as stream:
            stream.seek(self.layout.body_start)
            whole = None if self.layout.is_table else read_irregular_rows(stream, self.layout)
            for span in self.spans():
                rows = read_rows(stream, self.layout, span.stop - span.start) if whole is None else whole[span]
                self.require_points(span.start + len(rows), span.stop)
                yield rows

    def _cloud_of(self, rows: Array) -> Cloud:
        labels, intensity = self.property_of.get("classification"), self.property_of.get("intensity")
        return Cloud(
            self._columns(rows, XYZ),
            codes=_codes(rows[labels]) if labels else None,
            color=_rounded(self._columns(rows, RGB) * self._color_gain, np.uint16) if self._has(RGB) else None,
            returns=_rounded(self._columns(rows, RETURNS), np.uint8) if self._has(RETURNS) else None,
            intensity=rows[intensity].astype(self.layout.types[intensity]) if intensity else None,
        )

    @cached_property
    def _color_gain(self) -> int:
        """What widens the colours to 16 bits. Only the brightest value of the whole file tells their depth."""
        kind = np.dtype(self.layout.types[self.property_of["red"]])
        if kind.itemsize == 1:
            return WHITE // 255
        brightest = 0.0
        for rows in self.rows():
            colors = self._columns(rows, RGB)
            brightest = colors.max(where=np.isfinite(colors), initial=brightest)
            if brightest > 255:
                return 1
        return WHITE if kind.kind == "f" and brightest <= 1 else WHITE // 255

    def _has(self, fields: tuple[str, ...]) -> bool:
        return all(field in self.property_of for field in fields)

    def _columns(self, rows: Array, fields: tuple[str, ...]) -> Array:
        return np.stack([rows[self.property_of[field]] for field in fields], dtype=np.float64).T

    def _comment(self, prefix: str) -> str | None:
        return next((text.removeprefix(prefix) for text in self.layout.comments if text.startswith(prefix)), None)


def plain(name: str) -> str:
    """One form for `scalar_Return_Number`, `ReturnNumber` and `return_number`."""
    return name.lower().removeprefix("scalar_").replace("_", "")


def _find_fields(properties: list[str]) -> dict[str, str]:
    """The property that holds each field."""
    # A `scalar_red` is the true colour behind a palette, but a `scalar_Z` is only a copy of z.
    by_precedence = sorted(properties, key=lambda name: name.lower().startswith("scalar_") != (plain(name) in XYZ))
    property_of = {plain(name): name for name in by_precedence}
    found = {field: [property_of[name] for name in names if name in property_of] for field, names in SPELLINGS.items()}
    return {field: names[0] for field, names in found.items() if names}


def _codes(labels: Array) -> Array:
    values = labels.astype(np.float64)
    valid = (values >= 0) & (values <= MAX_CODE) & (values == np.floor(values))
    return np.where(valid, values, UNLABELLED).astype(np.int32)


def _rounded(values: Array, dtype: type[np.unsignedinteger]) -> Array:
    rounded: Array = np.rint(np.nan_to_num(values).clip(0, np.iinfo(dtype).max)).astype(dtype)
    return rounded
