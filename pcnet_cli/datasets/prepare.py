"""Reads labelled files into a new dataset of the workspace."""

import logging
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from pcnet_cli.atomic import replacing
from pcnet_cli.classes import Classes, require_few_classes
from pcnet_cli.datasets import checks
from pcnet_cli.datasets.dataset import Dataset, Manifest
from pcnet_cli.datasets.kind import Blocks, Kind, ShapeKind, ShapeSource, Source
from pcnet_cli.datasets.kinds import kind_named
from pcnet_cli.datasets.opening import open_dataset
from pcnet_cli.datasets.prepare_scans import store_scans
from pcnet_cli.datasets.scan_set import ScanSet
from pcnet_cli.datasets.splits import with_test_files
from pcnet_cli.errors import InputError
from pcnet_cli.formats import NO_HINTS, Hints
from pcnet_cli.progress import Progress, silent
from pcnet_cli.samples import SAMPLE_DATA
from pcnet_cli.workspace import MANIFEST_FILE, Workspace

log = logging.getLogger(__name__)

AnySource = TypeVar("AnySource", Source, ShapeSource)


def prepare(
    workspace: Workspace,
    kind: str | Kind | ShapeKind,
    source: Path | None = None,
    *,
    name: str | None = None,
    classes: Classes | None = None,
    test: str | None = None,
    blocks: Blocks | None = None,
    stride: float | None = None,
    points: int | None = None,
    hints: Hints = NO_HINTS,
    progress: Progress = silent,
) -> Dataset[Any]:
    """Read `source`, or else the kind's bundled sample. The options are the command's, with lengths in metres.

    A `kind` of one's own only does the reading. The dataset is one of `scans` or `shapes`, and needs no code to open.
    """
    if isinstance(kind, str):
        kind_name, kind = kind, kind_named(kind)
    elif source is None:
        raise ValueError("a kind of one's own has no sample, so it needs a source")
    else:
        kind_name = "shapes" if isinstance(kind, ShapeKind) else "scans"
    if is_sample := source is None:
        log.info("No source given: using the small synthetic sample. %s", kind.where_from)
    source = source or SAMPLE_DATA / kind_name
    basics = {"kind": kind_name, "is_sample": is_sample, "points": points}
    if isinstance(kind, ShapeKind):
        from pcnet_cli.datasets.prepare_shapes import store_shapes  # needs torch, which scans do not

        if classes or blocks or stride is not None:
            raise InputError(f"{kind_name} has whole shapes in named classes. Leave out --classes, --blocks, --stride.")
        collection = kind.find(source, hints)
        categories = {shape.category for shape in collection.shapes}
        require_few_classes(len(categories), source, "Each folder is one: merge some.")
        collection = replace(collection, shapes=_with_splits(collection.shapes, test, source))
        store: Callable[[Path], Manifest] = partial(store_shapes, kind, source, collection, basics, progress)
    else:
        scans = _with_splits(kind.find(source, hints), test, source)
        kind = replace(kind, classes=classes or kind.classes, blocks=blocks or kind.blocks)
        store = partial(store_scans, kind, source, scans, stride, basics, progress)

    own_name = source.stem if source.is_file() else source.resolve().name
    target, claim = workspace.datasets.vacancy(name, f"{kind_name}-sample" if is_sample else own_name)
    with claim, replacing(target) as folder:
        folder.mkdir()
        (folder / MANIFEST_FILE).write_text(store(folder).model_dump_json(), "utf-8")
    if isinstance(dataset := open_dataset(target), ScanSet):
        checks.report_gaps(dataset)
    return dataset


def _with_splits(sources: list[AnySource], test: str | None, folder: Path) -> list[AnySource]:
    checks.require_storable_names(source.path for source in sources)
    splits = with_test_files([source.name for source in sources], [source.split for source in sources], test)
    if moved := [source.name for source, split in zip(sources, splits, strict=True) if source.split == "test" != split]:
        log.warning(
            "--test leaves out %d usual test files, such as %s. They are now for training.", len(moved), moved[0]
        )
    if "train" not in splits:
        raise InputError(
            f"{folder} has no files for training: all are in its test or val split. Add some, or use --test."
        )
    return [replace(source, split=split) for source, split in zip(sources, splits, strict=True)]
