"""Scores labelled files against true ones, point by point."""

import logging
from collections import Counter
from pathlib import Path

import numpy as np

from pcnet_cli.classes import Classes
from pcnet_cli.cloud import Cloud
from pcnet_cli.datasets.survey import count_values
from pcnet_cli.engine.scores import Confusion
from pcnet_cli.errors import InputError
from pcnet_cli.formats import Scan, find_scans, open_scan
from pcnet_cli.progress import Progress, silent

log = logging.getLogger(__name__)

SAME_PLACE = 0.011
"""Another program may have rounded the coordinates to centimetres."""


def compare(truth: Path, predicted: Path, classes: Classes | None = None, progress: Progress = silent) -> Confusion:
    """Two files, or two folders whose files share their names. By default each true code is a class."""
    pairs = [(open_scan(true), open_scan(found)) for true, found in _pair_up(truth, predicted)]
    for true, found in pairs:
        if true.count != found.count:
            raise _mismatch(true, found, f"one has {true.count:,} points and the other {found.count:,}")
    advance, counts = progress("Comparing", sum(true.count for true, _ in pairs)), Counter[int]()
    for true, found in pairs:
        for expected, given in zip(true.chunks_in_file_units(), found.chunks_in_file_units(), strict=True):
            if expected.codes is None or given.codes is None:
                raise InputError(f"{(true if expected.codes is None else found).path} has no labels to compare.")
            if not _same_points(expected, given):
                raise _mismatch(true, found, "their coordinates differ")
            keys = expected.codes.astype(np.int64) << 32 | given.codes.astype(np.uint32)
            counts.update(count_values(keys if expected.withheld is None else keys[~expected.withheld]))
            advance(len(expected))

    keys = np.array(list(counts), np.int64)
    classes = classes or Classes.of_codes((keys >> 32).tolist(), all(true.asprs for true, _ in pairs))
    if not set(classes.listed_codes) & set((keys >> 32).tolist()):
        raise InputError(f"{truth} has no labelled points to score. Check --truth and --classes.")
    unscored = {key: count for key, count in counts.items() if key >> 32 not in classes.listed_codes}
    if unscored:
        codes = ", ".join(map(str, sorted({key >> 32 for key in unscored})))
        log.info(
            "Not scored: %d points with the true codes %s. --classes can list them.", sum(unscored.values()), codes
        )
    confusion = Confusion(classes)
    confusion.add(keys >> 32, keys.astype(np.int32), np.array(list(counts.values())))
    return confusion


def _pair_up(truth: Path, predicted: Path) -> list[tuple[Path, Path]]:
    if not predicted.is_dir():
        if truth.is_dir():
            raise InputError(f"{truth} is a folder and {predicted} is not. Give two files or two folders.")
        return [(truth, predicted)]
    candidates: dict[Path, list[Path]] = {}
    for path in find_scans(predicted):
        candidates.setdefault(path.relative_to(predicted).with_suffix(""), []).append(path)
    pairs = []
    for path in find_scans(truth):
        name = path.relative_to(truth if truth.is_dir() else truth.parent).with_suffix("")
        if len(matches := candidates.get(name, [])) != 1:
            raise InputError(f"{predicted} has {len(matches)} scans named {name}. It needs one for each true file.")
        pairs.append((path, matches[0]))
    return pairs


def _same_points(first: Cloud, second: Cloud) -> bool:
    return not (np.abs(first.xyz - second.xyz) > SAME_PLACE).any()


def _mismatch(true: Scan, found: Scan, cause: str) -> InputError:
    return InputError(f"{true.path} and {found.path} must hold the same points in the same order, but {cause}.")
