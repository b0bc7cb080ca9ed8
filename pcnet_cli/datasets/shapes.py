"""The kind `shapes`: a folder per class, with folders named train, val and test above them, below them, or nowhere."""

import logging
from functools import partial
from pathlib import Path

from pcnet_cli.classes import code_of_name
from pcnet_cli.datasets.downloads import MAC_FOLDER
from pcnet_cli.datasets.kind import Collection, ShapeKind, ShapeSource
from pcnet_cli.datasets.splits import SPLIT_OF_FOLDER, split_of
from pcnet_cli.errors import InputError, require_existing
from pcnet_cli.formats import SUFFIXES, Hints, find_scans, read_shape

log = logging.getLogger(__name__)

TREE = "  chair/one.off\n  chair/two.ply\n  table/three.pcd"


def shapes_by_folder(source: Path, hints: Hints) -> tuple[list[ShapeSource], list[Path]]:
    """The shapes in the folders of classes, and the readable files that are in none."""
    try:
        files = [path.relative_to(source) for path in find_scans(source, hints)]
    except InputError:  # there are none, and the caller knows which tree to show
        return [], []
    folders = {
        file: [name for name in file.parent.parts if name.lower() not in SPLIT_OF_FOLDER]
        for file in files
        if MAC_FOLDER not in file.parts
    }
    depth = _class_depth(list(folders.values()))
    shapes, loose, spellings = [], [], dict[int, str]()
    for file, names in folders.items():
        path = source / file
        if len(names) > depth:
            # `train/Chair` and `test/chair` are one class, as they are wherever classes meet by name.
            category = spellings.setdefault(code_of_name(names[depth]), names[depth])
            shapes.append(
                ShapeSource(file.as_posix(), path, split_of(file), category, partial(read_shape, path, hints))
            )
        else:
            loose.append(path)
    return shapes, loose


def _class_depth(folders: list[list[str]]) -> int:
    """Where the paths first part. Any folders above that only wrap the dataset."""
    depths = range(max(map(len, folders), default=0))
    for depth in depths:
        if len({names[depth] for names in folders if len(names) > depth}) > 1:
            return depth
    return max(depths, default=0)


def _find(source: Path, hints: Hints) -> Collection:
    require_existing(source)
    shapes, loose = shapes_by_folder(source, hints)
    if len(classes := {shape.category for shape in shapes}) < 2:
        found = f"only the class {classes.pop()!r}" if classes else "no folders of shapes"
        raise InputError(
            f"{source} holds {found}. Give each of two or more classes a folder of {', '.join(SUFFIXES)} files:\n{TREE}"
        )
    if loose:
        log.warning("Files in no class's folder are left out: %d, such as %s.", len(loose), loose[0])
    return Collection("folders", shapes)


SHAPES = ShapeKind(
    find=_find,
    where_from="Real data is any folder that has a folder of meshes or point clouds for each class.",
    network="psicnn",
    sample_scan="chair.off",
)
