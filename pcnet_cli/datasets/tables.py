"""The rows of text in which benchmarks keep their points."""

from pathlib import Path

import numpy as np

from pcnet_cli.cloud import Array
from pcnet_cli.datasets.downloads import damaged, parsing
from pcnet_cli.errors import InputError


def read_columns(path: Path, heading: str, delimiter: str = " ") -> Array:
    """(C, N) numbers, N > 0, from a file with the columns of a `heading` such as "x y z"."""
    with parsing(path):
        columns = parse_columns(path.read_bytes(), path, heading, delimiter)
    if not columns.size:
        raise damaged(path, "it is empty")
    return columns


def parse_columns(text: bytes, path: Path, heading: str, delimiter: str = " ") -> Array:
    import pyarrow
    from pyarrow import csv

    from pcnet_cli.formats.text import arrow_copy

    types = {f"f{column}": pyarrow.float64() for column in range(len(heading.split(delimiter)))}
    if not text or text.isspace():
        return np.empty((len(types), 0))
    try:
        table = csv.read_csv(
            arrow_copy(text),
            csv.ReadOptions(autogenerate_column_names=True),
            csv.ParseOptions(delimiter=delimiter),
            csv.ConvertOptions(column_types=types, include_columns=list(types), null_values=[]),
        )
    except pyarrow.ArrowException as error:
        raise InputError(f"{path} is not rows of `{heading}` ({error}). Unpack the dataset again.") from error
    return np.stack([column.to_numpy() for column in table.columns])
