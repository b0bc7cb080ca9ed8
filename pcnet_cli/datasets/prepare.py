"""Reads labelled files into a new dataset of the workspace."""

import logging
import math
import os
import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from pcnet_cli.classes import Classes
from pcnet_cli.cloud import Array
from pcnet_cli.datasets import checks
from pcnet_cli.datasets.dataset import REGIONS_FILE, Dataset, Manifest, SourceFile
from pcnet_cli.datasets.grid import MIN_PITCH, world_pitch
from pcnet_cli.datasets.kind import Blocks, Source
from pcnet_cli.datasets.kinds import kind_named
from pcnet_cli.datasets.splits import assign_regions, with_test_files
from pcnet_cli.datasets.store import StoredScan, StoreWriter, open_columns
from pcnet_cli.errors import InputError
from pcnet_cli.formats import NO_HINTS, Hints
from pcnet_cli.progress import Progress, silent
from pcnet_cli.samples import SAMPLE_DATA
from pcnet_cli.stored import file_digest, last_modified
from pcnet_cli.workspace import MANIFEST_FILE, Workspace, replacing

log = logging.getLogger(__name__)

SPACINGS_PER_BLOCK = 100
FINEST_SPACING = 0.03
"""A denser scan needs no smaller blocks: its objects are as large."""
MOST_STRIDES = 10


def prepare(
    workspace: Workspace,
    kind_name: str,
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
) -> Dataset:
    """Without a source, takes the bundled sample of that kind."""
    kind = kind_named(kind_name)
    if is_sample := source is None:
        log.info("No source given: using the small synthetic sample. %s", kind.where_from)
    source, classes, blocks = source or SAMPLE_DATA / kind_name, classes or kind.classes, blocks or kind.blocks
    sources = kind.find(source, hints)
    if test is not None:
        splits = with_test_files([scan.name for scan in sources], [scan.split for scan in sources], test)
        if moved := [scan.name for scan, split in zip(sources, splits, strict=True) if scan.split == "test" != split]:
            log.warning(
                "--test leaves out %d usual test files, such as %s. They are now for training.", len(moved), moved[0]
            )
        sources = [replace(scan, split=split) for scan, split in zip(sources, splits, strict=True)]

    if all(scan.split != "train" for scan in sources):
        raise InputError(
            f"{source} has no files for training: all are in its test or val split. Add some, or use --test."
        )

    own_name = source.stem if source.is_file() else source.resolve().name
    target = workspace.datasets.vacancy(name, f"{kind_name}-sample" if is_sample else own_name)
    with replacing(target) as folder:
        files = _store(sources, folder, classes, progress)
        spacing, extent = _scale_of([file for file in files if file.split != "test"], source)
        blocks = blocks or Blocks(_round_size(min(SPACINGS_PER_BLOCK * max(spacing, FINEST_SPACING), extent / 2)))
        if stride is not None and not blocks.side / MOST_STRIDES <= stride <= blocks.side:
            raise InputError(
                f"--stride must be between {blocks.side / MOST_STRIDES:g} m and the block's {blocks.side:g} m."
            )
        manifest = Manifest(
            kind=kind_name,
            is_sample=is_sample,
            classes=classes or checks.classes_in([file.entry.survey for file in files], source),
            spacing=spacing,
            extent=extent,
            block=world_pitch(blocks.side),
            height=blocks.height,
            stride=stride,
            points=points,
            files=files,
        )
        _write_regions(folder, manifest, source)
        (folder / MANIFEST_FILE).write_text(manifest.model_dump_json(indent=1), "utf-8")
    dataset = Dataset(target)
    checks.report_gaps(dataset)
    return dataset


def parse_blocks(text: str) -> Blocks:
    """`50x50`, or `1x1x2` with a height."""
    match = re.fullmatch(r"(\d*\.?\d+)x(\d*\.?\d+)(?:x(\d*\.?\d+))?", re.sub("[X×]", "x", text.replace(" ", "")))
    sizes = [float(size) for size in match.groups() if size] if match else []
    if not sizes or sizes[0] != sizes[1] or not all(MIN_PITCH <= size <= 1000 for size in sizes):
        raise InputError(f"Cannot use --blocks {text!r}. Give a square of {MIN_PITCH} to 1000 m: 50x50, or 1x1x2.")
    return Blocks(sizes[0], sizes[2] if len(sizes) == 3 else None)


def _store(sources: list[Source], folder: Path, classes: Classes | None, progress: Progress) -> list[SourceFile]:
    writer, advance, files = StoreWriter(folder), progress("Reading", len(sources)), []
    for scan in sources:
        modified, digest = last_modified(scan.path), file_digest(scan.path)
        entry = writer.add(*scan.read(), str(scan.path))
        checks.require_labels(scan.path, entry.survey, classes)
        path = _path_from(folder, scan.path)
        files.append(
            SourceFile(name=scan.name, path=path, split=scan.split, modified=modified, digest=digest, entry=entry)
        )
        advance(1)
    checks.require_separate_splits(files)
    return files


def _scale_of(files: list[SourceFile], source: Path) -> tuple[float, float]:
    """The typical file's spacing and extent."""
    scales = [(survey.spacing, survey.extent) for file in files if (survey := file.entry.survey).spacing]
    if not scales:
        raise InputError(f"{source} has too few distinct points to learn from. Give scans of thousands of points.")
    spacing, extent = np.median(np.array(scales), axis=0).tolist()
    return spacing, extent


def _round_size(size: float) -> float:
    sizes = [step * 10.0**power for power in range(-1, 3) for step in (1, 1.25, 2, 2.5, 4, 5)]
    return min(sizes, key=lambda candidate: abs(math.log(candidate / max(size, MIN_PITCH))))


def _path_from(folder: Path, target: Path) -> str:
    folder, target = folder.resolve(), target.resolve()
    return Path(os.path.relpath(target, folder) if folder.drive == target.drive else target).as_posix()


def _write_regions(folder: Path, manifest: Manifest, source: Path) -> None:
    columns = open_columns(folder)
    tables = [_count_by_region(StoredScan(columns, file.entry), manifest) for file in manifest.files]
    keys, counts = map(np.concatenate, zip(*tables, strict=True))
    if np.count_nonzero(counts.sum(0)) < 2:
        codes = sorted({code for file in manifest.files for code in file.entry.survey.codes})
        raise InputError(f"{source} has points of fewer than two classes. Its codes are {codes}: check --classes.")
    scan = np.repeat(np.arange(len(tables)), [len(own) for own, _ in tables])
    split = assign_regions(
        scan, counts, [file.split for file in manifest.files], kind_named(manifest.kind).has_small_scans
    )
    np.savez(folder / REGIONS_FILE, scan=scan, key=keys, counts=counts, split=split)


def _count_by_region(scan: StoredScan, manifest: Manifest) -> tuple[Array, Array]:
    """The keys of the block cells that hold labelled points, and those points per class."""
    classes, counts = len(manifest.classes), dict[int, Array]()
    for rows in scan.slices():
        labels = manifest.classes.indices_of(scan.columns["codes"][rows])
        keys, region = np.unique(scan.cell_keys(rows, manifest.block)[labels >= 0], return_inverse=True)
        found = np.bincount(region * classes + labels[labels >= 0], minlength=len(keys) * classes)
        for key, row in zip(keys.tolist(), found.reshape(len(keys), classes), strict=True):
            counts[key] = counts.get(key, 0) + row
    return np.array(list(counts), np.int64), np.array(list(counts.values()), np.int64).reshape(len(counts), classes)
