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
from pcnet_cli.datasets.dataset import REGIONS_FILE, Dataset, Manifest, SourceFile
from pcnet_cli.datasets.grid import MIN_PITCH, world_pitch
from pcnet_cli.datasets.kind import Blocks, Source
from pcnet_cli.datasets.kinds import kind_named
from pcnet_cli.datasets.splits import SPLITS, assign_regions, with_test_files
from pcnet_cli.datasets.store import StoredScan, StoreWriter, open_columns
from pcnet_cli.datasets.survey import Survey
from pcnet_cli.errors import InputError
from pcnet_cli.formats import Units
from pcnet_cli.progress import Progress, silent
from pcnet_cli.samples import SAMPLE_DATA
from pcnet_cli.stored import file_digest, last_modified
from pcnet_cli.workspace import MANIFEST_FILE, Workspace, replacing

log = logging.getLogger(__name__)

SPACINGS_PER_BLOCK = 100
FINEST_SPACING = 0.03
"""A denser scan needs no smaller blocks: its objects are as large."""
MOST_STRIDES = 10
RARE = 0.002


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
    units: Units | None = None,
    progress: Progress = silent,
) -> Dataset:
    """Without a source, takes the bundled sample of that kind."""
    kind = kind_named(kind_name)
    if is_sample := source is None:
        log.info("No source given: using the small synthetic sample. %s", kind.where_from)
    source, classes, blocks = source or SAMPLE_DATA / kind_name, classes or kind.classes, blocks or kind.blocks
    sources = kind.find(source, units)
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
        spacing, extent = _scale_of([file for file in files if file.split != "test"] or files, source)
        blocks = blocks or Blocks(_round_size(min(SPACINGS_PER_BLOCK * max(spacing, FINEST_SPACING), extent / 2)))
        if stride is not None and not blocks.side / MOST_STRIDES <= stride <= blocks.side:
            raise InputError(
                f"--stride must be between {blocks.side / MOST_STRIDES:g} m and the block's {blocks.side:g} m."
            )
        manifest = Manifest(
            kind=kind_name,
            is_sample=is_sample,
            classes=classes or _classes_in([file.entry.survey for file in files], source),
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
    _report_gaps(dataset)
    return dataset


def parse_blocks(text: str) -> Blocks:
    """`50x50`, or `1x1x2` with a height."""
    match = re.fullmatch(r"(\d*\.?\d+)x(\d*\.?\d+)(?:x(\d*\.?\d+))?", re.sub("[X×]", "x", text.replace(" ", "")))
    sizes = [float(size) for size in match.groups() if size] if match else []
    if not sizes or sizes[0] != sizes[1] or not all(MIN_PITCH <= size <= 1000 for size in sizes):
        raise InputError(f"Cannot use --blocks {text!r}. Give a square of {MIN_PITCH} to 1000 m: 50x50, or 1x1x2.")
    return Blocks(*sizes[1:])


def _store(sources: list[Source], folder: Path, classes: Classes | None, progress: Progress) -> list[SourceFile]:
    writer, advance, files = StoreWriter(folder), progress("Reading", len(sources)), []
    for scan in sources:
        modified, digest = last_modified(scan.path), file_digest(scan.path)
        entry = writer.add(*scan.read(), str(scan.path))
        _require_labels(scan.path, entry.survey, classes)
        path = _path_from(folder, scan.path)
        files.append(
            SourceFile(name=scan.name, path=path, split=scan.split, modified=modified, digest=digest, entry=entry)
        )
        advance(1)
    _require_separate_splits(files)
    return files


def _require_labels(path: Path, survey: Survey, classes: Classes | None) -> None:
    found = Classes.of_codes(survey.codes, survey.asprs).listed_codes
    is_blank = found in ((), (0,), (1,))  # what software writes when it has classified nothing
    if is_blank and not (classes and set(classes.listed_codes) & set(survey.codes)):
        raise InputError(f"{path} has no labels to learn from. Leave it out; to label it, use `pcnet predict`.")


def _require_separate_splits(files: list[SourceFile]) -> None:
    first_with = {file.entry.survey.identity: file for file in reversed(files)}
    for file in files:
        if (twin := first_with[file.entry.survey.identity]).split != file.split:
            raise InputError(f"{twin.name} and {file.name} are the same scan in two splits. Remove one of them.")


def _classes_in(surveys: list[Survey], source: Path) -> Classes:
    meant = [set(Classes.of_codes(survey.codes, survey.asprs).listed_codes) for survey in surveys]
    codes = set[int]().union(*meant)
    for survey, own in zip(surveys, meant, strict=True):
        if unclear := codes.intersection(survey.codes) - own:
            raise InputError(
                f"In {source}, code {min(unclear)} means no class in the LAS files but may be one in the others. "
                "List the classes with --classes."
            )
    return Classes.of_codes(codes, all(survey.asprs for survey in surveys))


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


def _report_gaps(dataset: Dataset) -> None:
    files = dataset.manifest.files
    plain = [file.name for file in files if not file.entry.survey.color_bits]
    if 0 < len(plain) < len(files):
        log.warning("%d of %d files have no colour: %s.", len(plain), len(files), ", ".join(plain))
    train, val, _ = (dataset.points_per_class(dataset.split(split)) for split in SPLITS)
    for name, in_train, in_val in zip(dataset.classes.names, train, val, strict=True):
        if not in_train:
            log.warning("The class %r has no training points, so it cannot be learnt.", name)
        elif in_train < RARE * train.sum():
            log.warning("The class %r is rare: %.2g%% of the training points.", name, 100 * in_train / train.sum())
        elif not in_val:
            log.warning("The class %r has no validation points.", name)
