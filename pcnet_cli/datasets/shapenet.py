"""The kind `shapenet`: the part benchmark, as two layouts of text and as HDF5."""

import logging
from functools import partial
from pathlib import Path

import numpy as np

from pcnet_cli.classes import Category
from pcnet_cli.cloud import Array, Cloud
from pcnet_cli.datasets.downloads import damaged, locate, not_the_layout, parsing, present, read_json, read_lines
from pcnet_cli.datasets.hdf5 import Hdf5Shapes
from pcnet_cli.datasets.kind import Collection, ShapeKind, ShapeSource, refuse_hints
from pcnet_cli.datasets.splits import SPLITS, SplitName
from pcnet_cli.datasets.tables import read_columns
from pcnet_cli.errors import InputError
from pcnet_cli.formats import Hints, z_up

log = logging.getLogger(__name__)

CATEGORY_OF_SYNSET = {
    "02691156": Category("Airplane", (0, 1, 2, 3)),
    "02773838": Category("Bag", (4, 5)),
    "02954340": Category("Cap", (6, 7)),
    "02958343": Category("Car", (8, 9, 10, 11)),
    "03001627": Category("Chair", (12, 13, 14, 15)),
    "03261776": Category("Earphone", (16, 17, 18)),
    "03467517": Category("Guitar", (19, 20, 21)),
    "03624134": Category("Knife", (22, 23)),
    "03636649": Category("Lamp", (24, 25, 26, 27)),
    "03642806": Category("Laptop", (28, 29)),
    "03790512": Category("Motorbike", (30, 31, 32, 33, 34, 35)),
    "03797390": Category("Mug", (36, 37)),
    "03948459": Category("Pistol", (38, 39, 40)),
    "04099429": Category("Rocket", (41, 42, 43)),
    "04225987": Category("Skateboard", (44, 45, 46)),
    "04379243": Category("Table", (47, 48, 49)),
}
NAME = "ShapeNet part"
LISTS = "train_test_split/shuffled_{train,val,test}_file_list.json"
PLAIN, WITH_NORMALS, HDF5 = "0???????/points", "0???????/*.txt", "*_hdf5_file_list.txt"
TREES = {
    PLAIN: f"{LISTS}\n02691156/points/ID.pts\n02691156/points_label/ID.seg",
    WITH_NORMALS: f"{LISTS}\n02691156/ID.txt",
    HDF5: "{train,val,test}_hdf5_file_list.txt, all_object_categories.txt\nply_data_train0.h5",
}


def _find(source: Path, hints: Hints) -> Collection:
    refuse_hints(hints, NAME)
    root, layout = locate(source, NAME, TREES)
    if any(root.glob("*/expert_verified")):
        raise InputError(
            f"{root} is PartAnnotation, another archive than the benchmark, with other labels and no splits. "
            "Get shapenetcore_partanno_segmentation_benchmark_v0 from shapenet.org."
        )
    collection = _hdf5(root) if layout == HDF5 else _text(root, layout)
    if not collection.shapes:
        raise not_the_layout(source, NAME, TREES)
    return collection


def _text(root: Path, layout: str) -> Collection:
    listed = _without_overlap({split: _listed(root, split) for split in SPLITS})
    synsets = {synset for synset, _ in listed}
    if absent := {synset for synset in synsets if synset not in CATEGORY_OF_SYNSET or not (root / synset).is_dir()}:
        log.warning("Listed categories are left out, being absent or unknown: %s.", ", ".join(sorted(absent)))
    shapes = []
    for (synset, name), split in sorted(listed.items()):
        if synset in absent:
            continue
        category = CATEGORY_OF_SYNSET[synset]
        if layout == PLAIN:
            path = present(root / synset / "points" / f"{name}.pts")
            read = partial(_read_plain, path, present(root / synset / "points_label" / f"{name}.seg"), category)
        else:
            path = present(root / synset / f"{name}.txt")
            read = partial(_read_with_normals, path, category)
        shapes.append(ShapeSource(f"{category.name}/{name}", path, split, category.name, read))
    return Collection("text" if layout == PLAIN else "text with normals", shapes)


def _listed(root: Path, split: SplitName) -> set[tuple[str, str]]:
    """Synsets and ids. An id alone is not enough: two are both a chair and a table."""
    path = root / "train_test_split" / f"shuffled_{split}_file_list.json"
    with parsing(path):
        return {(synset, name) for *_, synset, name in (str(entry).split("/") for entry in read_json(path))}


def _without_overlap(lists: dict[SplitName, set[tuple[str, str]]]) -> dict[tuple[str, str], SplitName]:
    """The official lists overlap. A shape goes to the last split that has it, so the test list stays whole."""
    if leaked := (lists["train"] | lists["val"]) & lists["test"]:
        log.info("Test shapes that are also listed for train or val are kept for test only: %d.", len(leaked))
    if shared := (lists["train"] & lists["val"]) - lists["test"]:
        log.info("Shapes that are listed for both train and val are kept for val only: %d.", len(shared))
    return {shape: split for split in SPLITS for shape in lists[split]}


def _hdf5(root: Path) -> Collection:
    table = root / "all_object_categories.txt"
    with parsing(table):
        categories = [CATEGORY_OF_SYNSET[line.split()[1]] for line in read_lines(table)]
    named, files = {category.name: category for category in categories}, Hdf5Shapes("pid")
    shapes = [
        ShapeSource(f"{name}/{path.stem}_{row}", path, split, name, partial(_read_hdf5, files, path, row, named[name]))
        for split in SPLITS
        for path, row, name in files.listed_in(root / f"{split}_hdf5_file_list.txt", [c.name for c in categories])
    ]
    log.info("HDF5 names no shapes, so test shapes that the official lists also put in train or val stay there.")
    return Collection("HDF5", shapes)


def _read_plain(path: Path, label_path: Path, category: Category) -> Cloud:
    xyz, [labels] = read_columns(path, "x y z").T, read_columns(label_path, "label")
    if len(labels) != len(xyz):
        raise damaged(label_path, f"it has {len(labels):,} labels for the {len(xyz):,} points of {path.name}")
    return Cloud(z_up(xyz, "y"), _codes(labels, category, label_path, first=1))


def _read_with_normals(path: Path, category: Category) -> Cloud:
    columns = read_columns(path, "x y z nx ny nz label")
    codes = _codes(columns[6], category, path, first=category.parts[0])
    return Cloud(z_up(columns[:3].T, "y"), codes, normals=z_up(columns[3:6].T, "y"))


def _read_hdf5(files: Hdf5Shapes, path: Path, row: int, category: Category) -> Cloud:
    if "pid" not in (shape := files.read(path, row)):
        raise damaged(path, "it has no `pid`, the labels of the parts")
    return Cloud(z_up(shape["data"], "y"), _codes(shape["pid"].ravel(), category, path, first=category.parts[0]))


def _codes(labels: Array, category: Category, path: Path, first: int) -> Array:
    """Global part codes, from the labels of a file that calls the category's first part `first`."""
    allowed = range(first, first + len(category.parts))
    if (strays := labels[~np.isin(labels, allowed)]).size:
        raise damaged(
            path, f"it has the label {strays[0]:g}, but those of {category.name} are {first} to {allowed[-1]}"
        )
    return np.array(labels - first + category.parts[0], np.int32)


SHAPENET = ShapeKind(
    find=_find,
    where_from="The real ShapeNet part benchmark is at shapenet.org, for non-commercial research and education.",
    network="psicnn",
    sample_scan="chair.ply",
    categories=tuple(CATEGORY_OF_SYNSET.values()),
)
