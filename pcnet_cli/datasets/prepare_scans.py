"""Fills a dataset's folder with scans."""

import math
import re
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from pcnet_cli.classes import listing
from pcnet_cli.cloud import Array
from pcnet_cli.datasets import checks
from pcnet_cli.datasets.dataset import provenance
from pcnet_cli.datasets.excerpt import Excerpt
from pcnet_cli.datasets.grid import MAX_PITCH, MIN_PITCH, world_pitch
from pcnet_cli.datasets.kind import Blocks, Kind, Source
from pcnet_cli.datasets.scan_set import REGIONS_FILE, ScanFile, ScanManifest
from pcnet_cli.datasets.store import StoredScan, StoreWriter, open_columns
from pcnet_cli.errors import InputError
from pcnet_cli.progress import Progress

SPACINGS_PER_BLOCK, FEWEST_SPACINGS = 100, 4
FINEST_SPACING = 0.03
"""A denser scan needs no smaller blocks: its objects are as large."""
MOST_STRIDES = 10


def store_scans(
    kind: Kind,
    source: Path,
    scans: list[Source],
    stride: float | None,
    basics: dict[str, Any],
    progress: Progress,
    folder: Path,
) -> ScanManifest:
    """`basics` are the manifest's kind, is_sample and points."""
    files = _store(scans, folder, kind, progress)
    spacing, extent = _scale_of([file for file in files if file.split != "test"], source)
    blocks = kind.blocks or Blocks(_round_size(min(SPACINGS_PER_BLOCK * max(spacing, FINEST_SPACING), extent / 2)))
    if kind.blocks and blocks.side < FEWEST_SPACINGS * spacing:
        raise InputError(
            f"Blocks of {blocks.side:g} m would hold next to nothing of {source}, whose points are {spacing:.2g} m "
            "apart. Give larger --blocks or, if it is not in metres, --units."
        )
    check_stride(stride, blocks.side)
    manifest = ScanManifest(
        classes=kind.classes or checks.classes_in([file.entry.survey for file in files], source),
        spacing=spacing,
        extent=extent,
        block=world_pitch(blocks.side),
        height=blocks.height,
        cubes=blocks.cubes,
        stride=stride,
        files=files,
        **basics,
    )
    _write_regions(folder, manifest, source)
    return manifest


def check_stride(stride: float | None, side: float, option: str = "--stride") -> None:
    if stride is not None and not side / MOST_STRIDES <= stride <= side:
        raise InputError(
            f"{option} must be between {side / MOST_STRIDES:g} m and the block's {side:g} m, not {stride:g}."
        )


def parse_blocks(text: str) -> Blocks:
    """`50x50`, or `1x1x2` with a height."""
    match = re.fullmatch(r"(\d*\.?\d+)x(\d*\.?\d+)(?:x(\d*\.?\d+))?", re.sub("[X×]", "x", text.replace(" ", "")))
    sizes = [float(size) for size in match.groups() if size] if match else []
    if not sizes or sizes[0] != sizes[1] or not all(MIN_PITCH <= size <= MAX_PITCH for size in sizes):
        raise InputError(
            f"Cannot use --blocks {text!r}. Give a square of {MIN_PITCH} to {MAX_PITCH} m: 50x50, or 1x1x2."
        )
    return Blocks(sizes[0], sizes[2] if len(sizes) == 3 else None)


def _store(sources: list[Source], folder: Path, kind: Kind, progress: Progress) -> list[ScanFile]:
    writer, files = StoreWriter(folder), []
    advance = progress("Reading", len(sources))
    origin_of = cache(partial(provenance, folder))
    for scan in sources:
        origin = origin_of(scan.path)
        entry = writer.add(*scan.read(), str(scan.path))
        checks.require_labels(scan.path, entry.survey, kind.classes)
        group = scan.group or (scan.name if kind.has_small_scans else None)
        files.append(ScanFile(name=scan.name, split=scan.split, entry=entry, group=group, **origin))
        advance(1)
    checks.require_separate_splits(files)
    return files


def _scale_of(files: list[ScanFile], source: Path) -> tuple[float, float]:
    """The typical file's spacing and extent."""
    scales = [(survey.spacing, survey.extent) for file in files if (survey := file.entry.survey).spacing]
    if not scales:
        raise InputError(f"{source} has too few distinct points to learn from. Give scans of thousands of points.")
    spacing, extent = np.median(np.array(scales), axis=0).tolist()
    return spacing, extent


def _round_size(size: float) -> float:
    sizes = [step * 10.0**power for power in range(-1, 3) for step in (1, 1.25, 2, 2.5, 4, 5)]
    return min(sizes, key=lambda candidate: abs(math.log(candidate / max(size, MIN_PITCH))))


def _write_regions(folder: Path, manifest: ScanManifest, source: Path) -> None:
    columns = open_columns(folder)
    tables = [_count_by_region(StoredScan(columns, file.entry), manifest) for file in manifest.files]
    keys, counts = map(np.concatenate, zip(*tables, strict=True))
    if np.count_nonzero(counts.sum(0)) < 2:
        surveys = [file.entry.survey for file in manifest.files]
        codes = {code for survey in surveys for code in survey.codes}
        labels = listing(codes, {code: name for survey in surveys for code, name in survey.names.items()})
        raise InputError(f"{source} has points of fewer than two classes. Its labels are {labels}: check --classes.")
    scan = np.repeat(np.arange(len(tables)), [len(own) for own, _ in tables])
    np.savez(folder / REGIONS_FILE, scan=scan, key=keys, counts=counts, split=manifest.assign(scan, counts))


def _count_by_region(scan: StoredScan, manifest: ScanManifest) -> tuple[Array, Array]:
    """The keys of the block cells that hold labelled points, and those points per class, mixtures aside."""
    classes, counts = len(manifest.classes.allowed), dict[int, Array]()
    for excerpt in Excerpt.all_of(scan):
        labels = manifest.classes.targets_of(excerpt["codes"])
        keys, region = np.unique(excerpt.cell_keys(labels >= 0, manifest.block), return_inverse=True)
        found = np.bincount(region * classes + labels[labels >= 0], minlength=len(keys) * classes)
        for key, row in zip(keys.tolist(), found.reshape(len(keys), classes), strict=True):
            counts[key] = counts.get(key, 0) + row
    by_target = np.array(list(counts.values()), np.int64).reshape(len(counts), classes)
    return np.array(list(counts), np.int64), by_target[:, : len(manifest.classes)]
