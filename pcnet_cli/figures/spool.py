"""Keeps what a picture needs of a scan on disk until its frame is known, so that the scan is decoded only once."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np

from pcnet_cli.atomic import unwritable
from pcnet_cli.cloud import Array, Cloud

BLOCK = 2**16
"""Points: few enough to stay in the processor's cache while they are drawn."""
SINGLE_REACH = 2**13
"""In metres. Within this of a block's first point, float32 is good to half a millimetre."""


@dataclass(frozen=True)
class Points:
    xyz: Array
    codes: Array | None
    color: Array | None
    true_codes: Array | None
    """UNLABELLED where the true file withholds a point."""

    def __len__(self) -> int:
        return len(self.xyz)


class Spool:
    """Takes all chunks, and then gives them back in blocks."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file = file

    def add(self, chunk: Cloud, true_codes: Array | None) -> None:
        others = [_narrowed(chunk.codes), chunk.color, _narrowed(true_codes)]
        for start in range(0, len(chunk), BLOCK):
            block = slice(start, start + BLOCK)
            parts = (np.empty(0) if values is None else values[block] for values in others)
            for values in (*_shifted(chunk.xyz[block]), *parts):
                np.save(self.file, values)

    def __iter__(self) -> Iterator[Points]:
        end = self.file.tell()
        self.file.seek(0)
        while self.file.tell() < end:
            origin, offsets, *others = (np.load(self.file) for _ in range(5))
            yield Points(offsets + origin, *(values if len(values) else None for values in others))


@contextmanager
def spool_beside(target: Path) -> Iterator[Spool]:
    """The system removes its file however the process ends."""
    try:
        with tempfile.TemporaryFile(dir=target.parent) as file:
            yield Spool(file)
    except OSError as error:
        raise unwritable(target, error) from error


@np.errstate(over="ignore", invalid="ignore")
def _shifted(xyz: Array) -> tuple[Array, Array]:
    """An origin, and offsets from it that are float32 where that is precise enough."""
    offsets = np.subtract(xyz, xyz[0], out=np.empty(xyz.shape, np.float32, "F"))
    return (xyz[0], offsets) if np.abs(offsets).max() < SINGLE_REACH else (np.zeros(3), np.asfortranarray(xyz))


def _narrowed(codes: Array | None) -> Array | None:
    return codes.astype(np.int8) if codes is not None and -128 <= codes.min() <= codes.max() < 128 else codes
