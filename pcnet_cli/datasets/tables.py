"""The tables in which benchmarks keep their points: rows of text, and HDF5 files of many shapes."""

import threading
from functools import lru_cache
from pathlib import Path, PureWindowsPath

import numpy as np

from pcnet_cli.cloud import Array
from pcnet_cli.datasets.downloads import damaged, parsing, read_lines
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


class Hdf5Shapes:
    """PointNet's files: a row of `data` and of `label` per shape, and of each of the `extras` that they have."""

    def __init__(self, *extras: str) -> None:
        self._extras, self._lock = extras, threading.Lock()
        # Compressed chunks span many shapes, so a file is read whole. Threads may straddle two files.
        self._arrays = lru_cache(maxsize=2)(self._load)

    def listed_in(self, listing: Path, names: list[str]) -> list[tuple[Path, int, str]]:
        """Each shape's file, its row there, and the one of `names` that its label stands for."""
        import h5py

        shapes = []
        for entry in read_lines(listing):
            path = listing.with_name(PureWindowsPath(entry).name)  # the entry has its author's folders
            with parsing(path), h5py.File(path, "r") as file:
                labels, size = file["label"][:].ravel().tolist(), file["data"].shape
            if size[0] != len(labels) or size[2:] != (3,):
                raise damaged(path, f"it has {len(labels)} labels for points of size {size}")
            if strays := set(labels).difference(range(len(names))):
                raise damaged(path, f"it has the label {min(strays)}, and there are {len(names)} names")
            shapes += [(path, row, names[int(label)]) for row, label in enumerate(labels)]
        return shapes

    def read(self, path: Path, row: int) -> dict[str, Array]:
        with self._lock:
            return {name: array[row].astype(np.float64) for name, array in self._arrays(path).items()}

    def _load(self, path: Path) -> dict[str, Array]:
        import h5py

        with parsing(path), h5py.File(path, "r") as file:
            arrays = {name: file[name][:] for name in ("data", *self._extras) if name in file}
        if len({array.shape[:2] for array in arrays.values()}) > 1:
            raise damaged(path, f"its {' and '.join(arrays)} differ in length")
        return arrays
