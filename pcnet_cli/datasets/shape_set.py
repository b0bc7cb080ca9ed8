"""A prepared dataset of whole shapes, each with a category and perhaps with parts."""

from collections import Counter
from pathlib import Path

import numpy as np

from pcnet_cli.classes import Category
from pcnet_cli.cloud import Array
from pcnet_cli.datasets.dataset import Dataset, Manifest, SourceFile, require_end_to_end
from pcnet_cli.datasets.shape import Shape
from pcnet_cli.datasets.splits import SplitName, assign_shapes
from pcnet_cli.models.settings import Task

# One raw file each. A shape without normals or parts has no rows in that file.
SHAPE_COLUMNS: dict[str, np.dtype[np.generic]] = {
    "points": np.dtype(("<f4", 3)),
    "normals": np.dtype(("<f4", 3)),
    "codes": np.dtype("<i4"),
}


class ShapeFile(SourceFile):
    category: str
    identity: str
    origin: tuple[float, ...]
    usable: int
    rows: dict[str, tuple[int, int]]
    """By column."""


class ShapeManifest(Manifest):
    layout: str
    categories: tuple[Category, ...]
    files: list[ShapeFile]


class ShapeSet(Dataset[Shape]):
    manifest: ShapeManifest

    def __init__(self, folder: Path, manifest: ShapeManifest) -> None:
        super().__init__(folder, manifest)
        self.task = Task.PARTS if manifest.categories[0].parts else Task.CLASSIFICATION
        columns = {name: _mapped(folder / f"{name}.bin", dtype) for name, dtype in SHAPE_COLUMNS.items()}
        for name, values in columns.items():
            require_end_to_end([file.rows[name] for file in manifest.files if name in file.rows], values)
        self.shapes = [
            Shape(
                origin=file.origin,
                usable=file.usable,
                category=file.category,
                **{name: columns[name][slice(*rows)] for name, rows in file.rows.items()},
            )
            for file in manifest.files
        ]
        names = {category.name for category in manifest.categories}
        if self.task is Task.CLASSIFICATION:
            names &= set(self.classes.names)
        if not all(shape.category in names and 0 < shape.usable <= len(shape.points) for shape in self.shapes):
            raise ValueError("a shape does not match the manifest")

    def split(self, name: SplitName, test: str | None = None) -> list[Shape]:
        splits = assign_shapes(
            [(file.category, file.identity) for file in self.manifest.files], self.manifest.splits(test)
        )
        return [shape for shape, split in zip(self.shapes, splits, strict=True) if split == name]

    def count_per_class(self, items: list[Shape]) -> Array:
        if self.task is Task.CLASSIFICATION:
            counts = Counter(shape.category for shape in items)
            return np.array([counts[name] for name in self.classes.names])
        labels = (self.classes.indices_of(shape.codes) + 1 for shape in items if shape.codes is not None)
        size = len(self.classes) + 1
        return sum((np.bincount(own, minlength=size) for own in labels), np.zeros(size, np.int64))[1:]

    @property
    def scale(self) -> tuple[float, float]:
        is_benchmark = self.manifest.kind != "shapes"
        return 0, 0 if is_benchmark else float(np.median([shape.extent for shape in self.shapes]))

    def _geometry(self) -> object:
        return [(file.category, file.identity) for file in self.manifest.files]


def _mapped(file: Path, dtype: np.dtype[np.generic]) -> Array:
    return np.asarray(np.memmap(file, dtype, "r")) if file.stat().st_size else np.empty(0, dtype)
