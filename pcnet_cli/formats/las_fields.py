"""The fields of a LAS point by name, for --label-field."""

from collections.abc import Callable
from functools import partial

import laspy
import numpy as np
from laspy.vlrs.known import ExtraBytesStruct

from pcnet_cli.cloud import Array
from pcnet_cli.formats.las_draft import rows_of
from pcnet_cli.formats.las_records import Record, extra_descriptors

Reader = Callable[[laspy.PackedPointRecord], Array]


def field_readers(header: laspy.LasHeader, records: list[Record]) -> dict[str, Reader]:
    """The standard fields, and the extra dimensions that hold one number."""
    point_format = header.point_format
    readers: dict[str, Reader] = {name: partial(_standard, name) for name in point_format.standard_dimension_names}
    start = point_format.num_standard_bytes
    for descriptor in extra_descriptors(records):
        stop = start + descriptor.dtype().itemsize
        if stop <= point_format.size and not descriptor.dtype().shape:
            readers[descriptor.name.decode(errors="replace")] = partial(_extra, descriptor, slice(start, stop))
        start = stop
    return readers


def _standard(name: str, points: laspy.PackedPointRecord) -> Array:
    return np.asarray(points[name])


def _extra(descriptor: ExtraBytesStruct, place: slice, points: laspy.PackedPointRecord) -> Array:
    stored = np.ascontiguousarray(rows_of(points)[:, place]).view(descriptor.dtype()).ravel()
    values = stored * (1.0 if descriptor.scale is None else descriptor.scale)
    values += 0 if descriptor.offset is None else descriptor.offset
    return values if descriptor.no_data is None else np.where(stored == descriptor.no_data, np.nan, values)
