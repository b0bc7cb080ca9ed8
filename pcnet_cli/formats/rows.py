"""A header of text lines and then rows of one length, as PLY and PCD have them."""

import itertools
from collections.abc import Iterable, Iterator
from typing import BinaryIO

import numpy as np

from pcnet_cli.cloud import Array
from pcnet_cli.formats.fields import XYZ

MAX_HEADER = 2**20


def header_lines(stream: BinaryIO) -> Iterator[str]:
    """The caller stops at the header's last line."""
    while line := stream.readline(max(MAX_HEADER - stream.tell(), 0)):
        yield line.decode("ascii", errors="replace").replace("\ufffd", "?").replace("\0", " ").strip()
    raise ValueError("its header has no end")


def with_double_coordinates(dtype: np.dtype[np.void]) -> np.dtype[np.void]:
    """Text may have more digits than its declared type holds, and map coordinates need them all."""
    return np.dtype([(name, "f8" if name.lower() in XYZ else dtype[name]) for name in dtype.names or ()])


def read_rows(stream: BinaryIO, dtype: np.dtype[np.void], is_text: bool, spans: Iterable[slice]) -> Iterator[Array]:
    """The rows of each span, or as many as there are."""
    for span in spans:
        if not is_text:
            yield np.fromfile(stream, dtype, span.stop - span.start)
        elif lines := list(itertools.islice(filter(bytes.strip, stream), span.stop - span.start)):
            yield np.loadtxt(lines, dtype, comments=None, ndmin=1)
        else:
            return
