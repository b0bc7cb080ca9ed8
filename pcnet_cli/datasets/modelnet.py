"""The kinds `modelnet10` and `modelnet40`: Princeton's meshes, and the two sampled copies that PointNet made."""

import logging
from collections import Counter
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from pcnet_cli.classes import Category
from pcnet_cli.cloud import Cloud
from pcnet_cli.datasets.downloads import locate, not_the_layout, present, read_lines
from pcnet_cli.datasets.hdf5 import Hdf5Shapes
from pcnet_cli.datasets.kind import Collection, ShapeKind, ShapeSource, refuse_hints
from pcnet_cli.datasets.shapes import shapes_by_folder
from pcnet_cli.datasets.splits import TRAIN_AND_TEST
from pcnet_cli.datasets.tables import read_columns
from pcnet_cli.errors import InputError
from pcnet_cli.formats import Hints, z_up

log = logging.getLogger(__name__)

TEN = ("bathtub", "bed", "chair", "desk", "dresser", "monitor", "night_stand", "sofa", "table", "toilet")
FORTY = (
    *("airplane", "bathtub", "bed", "bench", "bookshelf", "bottle", "bowl", "car", "chair", "cone"),
    *("cup", "curtain", "desk", "door", "dresser", "flower_pot", "glass_box", "guitar", "keyboard", "lamp"),
    *("laptop", "mantel", "monitor", "night_stand", "person", "piano", "plant", "radio", "range_hood", "sink"),
    *("sofa", "stairs", "stool", "table", "tent", "toilet", "tv_stand", "vase", "wardrobe", "xbox"),
)
FOLDERS, RESAMPLED, HDF5 = "*/train", "modelnet[14]0_t*.txt", "t*_files.txt"


@dataclass(frozen=True)
class ModelNet:
    name: str
    classes: tuple[str, ...]
    sizes: tuple[int, int]
    """Of the official train and test splits."""

    def find(self, source: Path, hints: Hints) -> Collection:
        root, layout = locate(source, self.name, self._trees())
        if layout == FOLDERS:
            collection = self._folders(root, hints)
        else:
            refuse_hints(hints, self.name)
            collection = self._resampled(root) if layout == RESAMPLED else self._hdf5(root)
        if strays := {shape.category for shape in collection.shapes}.difference(self.classes):
            kind = "modelnet40" if strays.issubset(FORTY) else "shapes"
            raise InputError(f"{root} has the class {min(strays)!r}, and {self.name} does not. Use `prepare {kind}`.")
        if not collection.shapes:
            raise not_the_layout(source, self.name, self._trees())
        counts = Counter(shape.split for shape in collection.shapes)
        if (sizes := (counts["train"], counts["test"])) != self.sizes:
            log.info("This copy has %d training and %d test shapes; %s has %d and %d.", *sizes, self.name, *self.sizes)
        return collection

    def _trees(self) -> dict[str, str]:
        lists = f"{self.name.lower()}_train.txt, {self.name.lower()}_test.txt"
        return {
            RESAMPLED: f"{lists}\nbed/bed_0001.txt",
            HDF5: "train_files.txt, test_files.txt, shape_names.txt\nply_data_train0.h5 (ModelNet40 only)",
            FOLDERS: "bed/train/bed_0001.off\nbed/test/bed_0516.off",
        }

    def _folders(self, root: Path, hints: Hints) -> Collection:
        # People sample the meshes themselves, into files with any columns and any axis up.
        refuse_hints(replace(hints, up=None, columns=None), self.name)
        shapes, _ = shapes_by_folder(root, hints)
        is_raw = all(shape.path.suffix.lower() == ".off" for shape in shapes)
        return Collection("meshes" if is_raw else "point files", shapes)

    def _resampled(self, root: Path) -> Collection:
        shapes = []
        for split in TRAIN_AND_TEST:
            for name in read_lines(root / f"{self.name.lower()}_{split}.txt"):
                category = name.rpartition("_")[0]
                path = present(root / category / f"{name}.txt")
                shapes.append(ShapeSource(f"{category}/{path.name}", path, split, category, partial(_read_text, path)))
        return Collection("resampled text", shapes, is_even=True)

    def _hdf5(self, root: Path) -> Collection:
        if self.classes != FORTY:
            raise InputError(
                f"{root} is ModelNet40 as HDF5, which does not say which of its shapes are {self.name}'s. "
                "Use `prepare modelnet40`, or name the folder ModelNet10 or modelnet40_normal_resampled."
            )
        listing = root / "modelnet40_shape_names.txt"
        names = read_lines(listing if listing.is_file() else root / "shape_names.txt")
        files = Hdf5Shapes("normal")
        shapes = [
            ShapeSource(f"{category}/{path.stem}_{row}", path, split, category, partial(_read_hdf5, files, path, row))
            for split in TRAIN_AND_TEST
            for path, row, category in files.listed_in(root / f"{split}_files.txt", names)
        ]
        return Collection("HDF5", shapes, is_even=True)


def _read_text(path: Path) -> Cloud:
    columns = read_columns(path, "x,y,z,nx,ny,nz", ",")
    return Cloud(z_up(columns[:3].T, "y"), normals=z_up(columns[3:].T, "y"))


def _read_hdf5(files: Hdf5Shapes, path: Path, row: int) -> Cloud:
    turned = {name: z_up(vectors, "y") for name, vectors in files.read(path, row).items()}
    return Cloud(turned["data"], normals=turned.get("normal"))


def _kind(benchmark: ModelNet) -> ShapeKind:
    return ShapeKind(
        find=benchmark.find,
        where_from=f"The real {benchmark.name} is at modelnet.cs.princeton.edu, for academic research.",
        network="psicnn",
        sample_scan="chair.off",
        categories=tuple(map(Category, benchmark.classes)),
    )


TEN_SIZES, FORTY_SIZES = (3991, 908), (9843, 2468)
MODELNET10 = _kind(ModelNet("ModelNet10", TEN, TEN_SIZES))
MODELNET40 = _kind(ModelNet("ModelNet40", FORTY, FORTY_SIZES))
