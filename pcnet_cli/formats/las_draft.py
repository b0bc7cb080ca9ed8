"""A LAS file that is about to be written."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import laspy
import numpy as np
from laspy.vlrs.known import ExtraBytesStruct

from pcnet_cli.cloud import Array, Prediction


@dataclass(frozen=True)
class ExtraField:
    descriptor: ExtraBytesStruct
    place: slice
    """Its bytes within a point's record."""


@dataclass(frozen=True)
class Draft:
    """Everything but labels, confidence and stamp."""

    header: laspy.LasHeader
    """Its point format has the standard fields only."""
    chunks: Iterator[tuple[Array, Prediction]]
    """(N, size) uint8 point records, with the labels that they are to get."""
    vlrs: Sequence[laspy.VLR]
    evlrs: Sequence[laspy.VLR] = ()
    extra_fields: Sequence[ExtraField] = ()


def rows_of(points: laspy.PackedPointRecord) -> Array:
    """A view of the records as (N, size) uint8."""
    rows: Array = points.array.view(np.uint8).reshape(len(points), points.array.itemsize)
    return rows
