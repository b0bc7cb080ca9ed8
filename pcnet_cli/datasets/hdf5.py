"""The HDF5 files in which benchmarks keep many shapes each."""

import threading
from functools import lru_cache
from pathlib import Path, PureWindowsPath

import numpy as np

from pcnet_cli.cloud import Array
from pcnet_cli.datasets.downloads import damaged, parsing, read_lines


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
