"""Reading LAS and LAZ."""

import json
from collections.abc import Callable, Iterator
from copy import copy as shallow_copy
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import BinaryIO, Self

import laspy
import lazrs
import numpy as np
from laspy import DecompressionSelection as Layers

from pcnet_cli.cloud import Array, Box, Cloud
from pcnet_cli.errors import InputError
from pcnet_cli.formats import las_records
from pcnet_cli.formats.fields import LABELS, codes_of
from pcnet_cli.formats.las_crs import LasCrs
from pcnet_cli.formats.las_fields import field_readers
from pcnet_cli.formats.laz_chunks import read_chunk_sizes
from pcnet_cli.formats.scan import Scan
from pcnet_cli.formats.units import Units, units_from_text

ALL_LAYERS = Layers.all()
# From point format 6 on, LAZ compresses each field apart, and those that a Cloud lacks can be skipped.
CLOUD_LAYERS = Layers.base() | Layers.Z | Layers.CLASSIFICATION | Layers.FLAGS | Layers.INTENSITY | Layers.RGB
LAYER_OF_FIELD = {"intensity": Layers.INTENSITY, "color": Layers.RGB}
LARGEST_PARALLEL_CHUNK = 2_000_000
"""The parallel decompressor holds a whole chunk of points."""
WAVEFORMS_BY_CHANNEL = (9, 10)  # point formats


class LasScan(Scan):
    asprs = True
    _in_parallel = False
    _layers = CLOUD_LAYERS
    _copy: Path | None = None

    def read_header(self) -> Units | None:
        with self.path.open("rb") as stream:
            if stream.read(4) != b"LASF":
                raise self.misnamed("a LAS or LAZ")
            header, self.vlrs = las_records.read_header(stream)
            self.header, self.count = header, header.point_count
            self._laszip = las_records.data_of(self.vlrs, las_records.LASZIP)
            self._check_length(stream)
            self.evlrs = las_records.read_evlrs(stream, header)
        records = self.vlrs + self.evlrs
        container = "LAZ" if header.are_points_compressed else "LAS"
        self.format = f"{container} {header.version}, point format {header.point_format.id}"
        self.stamp = las_records.text_of(records, las_records.STAMP) or None
        readers = field_readers(header, records) if self.hints.label_field else {}
        if (chosen := self.chosen_label_field(list(readers))) in (None, LABELS):
            self._read_labels = None
            legend = json.loads(las_records.text_of(records, las_records.LEGEND) or "{}")
            self.names = {int(code): str(name) for code, name in legend.items()}
        else:
            self._read_labels, self.asprs = readers[chosen], False
        self.coordinate_system = LasCrs(records)
        # Projected data is sometimes tagged with only its geographic base.
        could_be_degrees = bool(np.abs([header.mins[:2], header.maxs[:2]]).max() <= 360)
        self.in_degrees = self.coordinate_system.is_geographic and could_be_degrees
        own_units = las_records.text_of(records, las_records.UNITS)
        return self.coordinate_system.units or (units_from_text(own_units) if own_units else None)

    @property
    def crs(self) -> str | None:
        return self.coordinate_system.name

    @property
    def crs_identity(self) -> str | None:
        return self.coordinate_system.identity

    @property
    def stated_box(self) -> Box | None:
        header = self.header
        with self.reading(), self.path.open("rb") as stream:
            # LAZ leaves its first point uncompressed, behind the offset of its table of chunks.
            stream.seek(header.offset_to_point_data + 8 * header.are_points_compressed)
            first = np.frombuffer(stream.read(8), "<i4") * header.scales[:2] + header.offsets[:2]
        is_inside = (abs(first.clip(header.mins[:2], header.maxs[:2]) - first) <= header.scales[:2]).all()
        west, south, east, north = np.append(header.mins[:2], header.maxs[:2]) * self.units[0]
        return (west, south, east, north) if is_inside and self.hints.up in (None, "z") else None

    @property
    def record_size(self) -> int:
        return int(self.header.point_format.size)

    def chunks_in_file_units(self) -> Iterator[Cloud]:
        for points in self.point_records(ALL_LAYERS if self._read_labels else self._layers):
            cloud = replace(_cloud_of(points, self._layers), asprs=self.asprs, names=self.names)
            yield replace(cloud, codes=codes_of(self._read_labels(points))) if self._read_labels else cloud

    def without(self, *fields: str) -> Self:
        same = shallow_copy(self)
        for field in fields:
            same._layers &= ~LAYER_OF_FIELD[field]
        return same

    def decoded_once(self, copy: Path) -> Self:
        same = shallow_copy(self)
        same._copy = copy if self.header.are_points_compressed else None
        return same

    def require_compressible(self) -> None:
        if self.header.point_format.id in WAVEFORMS_BY_CHANNEL and self._channel_count > 1:
            raise InputError(
                f"{self.path} has waveforms from several scanner channels, which compression would garble. "
                "Write a .las file."
            )

    @cached_property
    def _channel_count(self) -> int:
        chunks = self.point_records(Layers.base())
        return len({channel for points in chunks for channel in np.unique(points.scanner_channel)})

    def point_records(self, layers: Layers = ALL_LAYERS) -> Iterator[laspy.ScaleAwarePointRecord]:
        """Each chunk's points as the file has them."""
        header, copy = self.header, self._copy
        start = header.offset_to_point_data
        if copy is None:
            chunks = self._rows(self.path, start, layers if header.are_points_compressed else None)
        elif copy.exists():
            chunks = self._rows(copy, 0, None)
        else:
            chunks = _copied(self._rows(self.path, start, ALL_LAYERS), copy)
        for rows in chunks:
            yield laspy.ScaleAwarePointRecord(rows, header.point_format, header.scales, header.offsets)

    def _rows(self, path: Path, start: int, layers: Layers | None) -> Iterator[Array]:
        """`layers` are those to decompress, or None for plain records."""
        with self.reading(), path.open("rb") as stream:
            stream.seek(start)
            read = partial(np.fromfile, stream) if layers is None else self._decompressing(stream, layers)
            for span in self.spans():
                rows = read(self.header.point_format.dtype(), span.stop - span.start)
                self.require_points(span.start + len(rows), span.stop)
                yield rows

    def _decompressing(self, stream: BinaryIO, layers: Layers) -> Callable[[np.dtype[np.void], int], Array]:
        decompressor_type = lazrs.ParLasZipDecompressor if self._in_parallel else lazrs.LasZipDecompressor
        decompressor = decompressor_type(stream, self._laszip, layers.to_lazrs())

        def read(dtype: np.dtype[np.void], count: int) -> Array:
            rows = np.empty(count, dtype)
            decompressor.decompress_many(rows.view(np.uint8))
            return rows

        return read

    def _check_length(self, stream: BinaryIO) -> None:
        header = self.header
        if not header.are_points_compressed:
            room = max(self.path.stat().st_size - header.offset_to_point_data, 0)
            self.require_points(room // header.point_format.size, self.count)
        elif self.count:
            sizes = read_chunk_sizes(stream, header.offset_to_point_data, self._laszip, header.point_format.size)
            if sizes is not None:
                self.require_points(sum(sizes), self.count)
                self._in_parallel = max(sizes) <= LARGEST_PARALLEL_CHUNK


def _copied(chunks: Iterator[Array], target: Path) -> Iterator[Array]:
    """The copy gets its name once it is whole."""
    with (unfinished := target.with_suffix(".partial")).open("wb") as file:
        for rows in chunks:
            file.write(rows.view(np.uint8).data)
            yield rows
    unfinished.replace(target)


def _cloud_of(points: laspy.ScaleAwarePointRecord, layers: Layers) -> Cloud:
    xyz = np.empty((len(points), 3), order="F")
    for column, name, scale, offset in zip(xyz.T, "XYZ", points.scales, points.offsets, strict=True):
        np.multiply(points.array[name], scale, out=column)
        column += offset
    has_color = Layers.RGB in layers and "red" in points.array.dtype.names
    return Cloud(
        xyz,
        codes=np.asarray(points.classification).astype(np.int32),
        color=_columns(points, "red", "green", "blue") if has_color else None,
        returns=_columns(points, "return_number", "number_of_returns"),
        intensity=points.array["intensity"].copy() if Layers.INTENSITY in layers else None,
        withheld=np.asarray(points.withheld).view(bool),
    )


def _columns(points: laspy.ScaleAwarePointRecord, *names: str) -> Array:
    return np.stack([np.asarray(points[name]) for name in names]).T
