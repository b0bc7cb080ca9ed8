"""A LAS file that is about to be written."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import laspy
import numpy as np
from laspy.vlrs.known import ExtraBytesStruct

from pcnet_cli.cloud import Array, Prediction
from pcnet_cli.formats.las_header import Header
from pcnet_cli.formats.las_records import Record


@dataclass(frozen=True)
class ExtraField:
    descriptor: ExtraBytesStruct
    place: slice
    """Its bytes within a point's record."""


@dataclass(frozen=True)
class Draft:
    """Everything but labels, confidence and stamp."""

    header: Header
    """Its sizes, places, counts and bounds are yet to be set."""
    format_id: int
    chunks: Iterator[tuple[Array, Prediction]]
    """(N, size) uint8 point records, with the labels that they are to get."""
    vlrs: Sequence[Record]
    evlrs: Sequence[Record] = ()
    extra_fields: Sequence[ExtraField] = ()
    padding: bytes = b""
    """What lies between the records and the points."""


def rows_of(points: laspy.PackedPointRecord) -> Array:
    """A view of the records as (N, size) uint8."""
    rows: Array = points.array.view(np.uint8).reshape(len(points), points.array.itemsize)
    return rows
