"""What all formats but LAS have in common: points are rows of named properties."""

import logging
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from pcnet_cli.cloud import Array, Cloud
from pcnet_cli.errors import InputError
from pcnet_cli.formats.fields import LABELS, NORMALS, RETURNS, RGB, SPELLINGS, XYZ, codes_of, find_fields, plain
from pcnet_cli.formats.scan import Scan

log = logging.getLogger(__name__)

WHITE = 65535


class TableScan(Scan):
    properties: list[str]
    """The columns that are read as numbers."""
    words: Sequence[str] = ()
    """The columns that hold text."""
    property_of: dict[str, str]
    """The column that holds each field."""

    @abstractmethod
    def batches(self, wanted: Sequence[str]) -> Iterator[Array]:
        """The file's rows as structured arrays of any length, with at least the wanted properties."""

    def set_properties(self, names: Sequence[str]) -> None:
        self.properties, self.property_of = list(names), find_fields(names)
        if self.count and not self._has(XYZ):
            raise InputError(f"{self.path} has no x, y and z for its points. Export it again with coordinates.")
        if chosen := self.chosen_label_field(names):
            self.property_of[LABELS] = chosen
        elif len(rivals := [name for name in names if plain(name) in SPELLINGS[LABELS][1:]]) > 1:
            message = "%s has both %s. Its labels are taken to be %s; --label-field picks another."
            log.warning(message, self.path, " and ".join(rivals), self.property_of[LABELS])
        self.has_labels = LABELS in self.property_of

    def rows(self, wanted: Sequence[str]) -> Iterator[Array]:
        """The rows of each of `spans()`."""
        with self.reading():
            batches, held = self.batches(wanted), list[Array]()
            for span in self.spans():
                size = span.stop - span.start
                while (found := sum(map(len, held))) < size and (batch := next(batches, None)) is not None:
                    held.append(batch)
                self.require_points(span.start + found, span.stop)
                rows = held[0] if len(held) == 1 else np.concatenate(held)
                held = [rows[size:]] if found > size else []
                yield rows[:size]

    def chunks_in_file_units(self) -> Iterator[Cloud]:
        return map(self._cloud_of, self.rows(list(self.property_of.values())))

    def _cloud_of(self, rows: Array) -> Cloud:
        labels, intensity = self.property_of.get(LABELS), self.property_of.get("intensity")
        # Any bits may stand in a float, and casting some kinds of NaN warns.
        with np.errstate(invalid="ignore", over="ignore"):
            return Cloud(
                self._columns(rows, XYZ),
                codes=self._codes(rows[labels]) if labels else None,
                color=self._whole(rows, RGB, np.uint16, self._color_gain) if self._has(RGB) else None,
                returns=self._whole(rows, RETURNS, np.uint8) if self._has(RETURNS) else None,
                intensity=rows[intensity].astype(rows[intensity].dtype.newbyteorder("=")) if intensity else None,
                normals=self._columns(rows, NORMALS) if self._has(NORMALS) else None,
                names=self.names,
            )

    def _codes(self, labels: Array) -> Array:
        return codes_of(labels)

    @cached_property
    def _color_gain(self) -> int:
        """What widens the colours to 16 bits. Only the brightest value of the whole file tells their depth."""
        brightest = 0.0
        for rows in self.rows([self.property_of[channel] for channel in RGB]):
            kind, colors = rows[self.property_of["red"]].dtype, self._columns(rows, RGB)
            brightest = colors.max(where=np.isfinite(colors), initial=brightest)
            if kind.itemsize == 1 or brightest > 255:
                break
        if brightest > 255:
            return 1
        return WHITE if kind.kind == "f" and brightest <= 1 else WHITE // 255

    def _has(self, fields: tuple[str, ...]) -> bool:
        return all(field in self.property_of for field in fields)

    def _columns(self, rows: Array, fields: tuple[str, ...]) -> Array:
        return np.stack([rows[self.property_of[field]] for field in fields], dtype=np.float64).T

    def _whole(self, rows: Array, fields: tuple[str, ...], dtype: type[np.unsignedinteger], gain: int = 1) -> Array:
        """The columns times `gain`, rounded and clipped unless their types show that they need neither."""
        columns, most = [rows[self.property_of[field]] for field in fields], np.iinfo(dtype).max
        if all(values.dtype.kind == "u" and np.iinfo(values.dtype).max * gain <= most for values in columns):
            whole: Array = np.stack(columns, dtype=dtype).T * dtype(gain)
        else:
            whole = np.rint(np.nan_to_num(self._columns(rows, fields) * gain).clip(0, most)).astype(dtype)
        return whole
