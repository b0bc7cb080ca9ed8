"""Fills a dataset's folder with shapes."""

import logging
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from pcnet_cli.classes import Category, Classes
from pcnet_cli.datasets.dataset import provenance
from pcnet_cli.datasets.kind import Collection, ShapeKind, ShapeSource
from pcnet_cli.datasets.shape import Shape
from pcnet_cli.datasets.shape_set import SHAPE_COLUMNS, ShapeFile, ShapeManifest
from pcnet_cli.errors import InputError
from pcnet_cli.progress import Progress
from pcnet_cli.workers import run_ahead

log = logging.getLogger(__name__)


def store_shapes(
    kind: ShapeKind, root: Path, collection: Collection, basics: dict[str, Any], progress: Progress, folder: Path
) -> ShapeManifest:
    """`basics` are the manifest's kind, is_sample and points."""
    present = {source.category for source in collection.shapes}
    categories = tuple(c for c in kind.categories or map(Category, sorted(present)) if c.name in present)
    classes, has_parts = _classes_of(categories, kind), bool(categories[0].parts)
    if len(classes) < 2:
        raise InputError(f"All shapes in {root} are of the class {classes.names[0]!r}. Give two classes or more.")
    origin_of = cache(partial(provenance, folder))  # one HDF5 file holds thousands of shapes

    def read(source: ShapeSource) -> tuple[ShapeSource, dict[str, Any], Shape]:
        origin, cloud = origin_of(source.path), source.read()
        return source, origin, Shape.of(cloud, str(source.path), source.category, has_parts, collection.is_even)

    advance = progress("Reading", len(collection.shapes))
    files, ends = [], dict.fromkeys(SHAPE_COLUMNS, 0)
    with ExitStack() as stack:
        streams = {name: stack.enter_context((folder / f"{name}.bin").open("wb")) for name in SHAPE_COLUMNS}
        for source, origin, shape in run_ahead(read, collection.shapes, torch.get_num_threads()):
            rows = {}
            for name, dtype in SHAPE_COLUMNS.items():
                if (values := getattr(shape, name)) is not None:
                    streams[name].write(np.ascontiguousarray(values, dtype.base).data)
                    rows[name] = ends[name], ends[name] + len(values)
                    ends[name] += len(values)
            facts: dict[str, Any] = {
                "identity": shape.identity,
                "origin": shape.origin,
                "usable": shape.usable,
                "rows": rows,
            }
            files.append(ShapeFile(name=source.name, split=source.split, category=source.category, **origin, **facts))
            advance(1)
    _report_gaps(files)
    return ShapeManifest(classes=classes, layout=collection.layout, categories=categories, files=files, **basics)


def _classes_of(categories: tuple[Category, ...], kind: ShapeKind) -> Classes:
    """The categories' parts or, if they have none, the categories themselves under the benchmark's ids."""
    if parts := {code: f"{c.name} {number}" for c in categories for number, code in enumerate(c.parts, 1)}:
        return Classes.of_legend(parts)
    return Classes.of_legend({(kind.categories or categories).index(c): c.name for c in categories}, by_name=True)


def _report_gaps(files: list[ShapeFile]) -> None:
    learnt = {file.identity: file for file in files if file.split != "test"}
    tested = (file for file in files if file.split == "test")
    if twins := [(file.name, learnt[file.identity].name) for file in tested if file.identity in learnt]:
        log.warning(
            "%d test shapes are copies of training shapes, which flatters scores: %s is %s.", len(twins), *twins[0]
        )
    for name in sorted({file.category for file in files} - {file.category for file in files if file.split == "train"}):
        log.warning("The class %r has no training shapes, so it cannot be learnt.", name)
