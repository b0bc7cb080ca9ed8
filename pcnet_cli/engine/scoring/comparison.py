"""Scores labelled files against true ones, point by point."""

import logging
from collections import Counter
from collections.abc import Container, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from pcnet_cli.classes import Classes, code_of_name, is_name, listing
from pcnet_cli.cloud import UNLABELLED, Cloud
from pcnet_cli.datasets.grid import cell_of, key_of
from pcnet_cli.datasets.survey import count_values
from pcnet_cli.engine.scoring.scores import Confusion
from pcnet_cli.errors import InputError
from pcnet_cli.formats import NO_HINTS, Hints, Scan, find_scans, open_scan, without_copc
from pcnet_cli.progress import Progress, silent

log = logging.getLogger(__name__)

SAME_PLACE = 0.011
"""Another program may have rounded the coordinates to centimetres."""
MAX_PAIRS = 1_000_000
"""Of a true and a predicted label. Numbers of points or objects would fill the memory."""


class Pairing:
    """Counts the points of two files by their true and their predicted code."""

    def __init__(self, true: Scan, found: Scan) -> None:
        self.true, self.found, self._counts = true, found, Counter[int]()
        if true.count != found.count:
            raise self._mismatch(f"one has {true.count:,} points and the other {found.count:,}")

    def add(self, expected: Cloud, given: Cloud) -> None:
        """A chunk of each, in the files' own axes and units."""
        if expected.codes is None or given.codes is None:
            path = (self.true if expected.codes is None else self.found).path
            raise InputError(f"{path} has no labels to compare. --label-field or --columns says where they are.")
        axes = zip(expected.xyz.T, given.xyz.T, strict=True)
        if any((np.abs(one - other) > SAME_PLACE).any() for one, other in axes):
            raise self._mismatch("their coordinates differ")
        # A pair is a cell of the confusion matrix.
        keys = key_of(expected.codes.astype(np.int64), given.codes.astype(np.int64))
        self._counts.update(count_values(keys if expected.withheld is None else keys[~expected.withheld]))
        if len(self._counts) > MAX_PAIRS:
            raise InputError(
                f"{self.true.path} and {self.found.path} have too many different labels for them to be classes. "
                "Name the right field with --label-field."
            )

    @property
    def counts(self) -> Counter[tuple[int, int]]:
        return Counter({cell_of(key): count for key, count in self._counts.items()})

    def _mismatch(self, cause: str) -> InputError:
        return InputError(
            f"{self.true.path} and {self.found.path} must hold the same points in the same order, but {cause}. "
            "Label the true file itself with `pcnet predict`, and compare with that."
        )


def compare(
    truth: Path, predicted: Path, classes: Classes | None = None, progress: Progress = silent, hints: Hints = NO_HINTS
) -> Confusion:
    """Two files, or two folders whose files share their names. By default each true label is a class."""
    paths = _pair_up(truth, predicted, hints)
    pairs = [Pairing(open_scan(true, hints), open_predicted(found, hints)) for true, found in paths]
    advance = progress("Comparing", sum(pair.true.count for pair in pairs))
    for pair in pairs:
        for expected, given in zip(compared_chunks(pair.true), compared_chunks(pair.found), strict=True):
            pair.add(expected, given)
            advance(len(expected))
    return confusion_of(pairs, classes, truth)


def compared_chunks(scan: Scan) -> Iterator[Cloud]:
    return scan.without("intensity", "color").chunks_in_file_units()


def confusion_of(pairs: list[Pairing], classes: Classes | None, truth: Path) -> Confusion:
    counts = Counter[tuple[int, int]]()
    for pair in pairs:
        counts.update(pair.counts if classes else _in_like_terms(pair.counts, pair.true, pair.found))
    true_codes = {code for code, _ in counts}
    names = {code: name for pair in reversed(pairs) for code, name in pair.true.names.items() if is_name(code)}
    classes = classes or Classes.of_codes(true_codes, all(pair.true.asprs for pair in pairs), names, truth)
    if not classes.claims(true_codes):
        raise InputError(f"{truth} has no labelled points to score. Check --truth and --classes.")
    if unscored := true_codes - classes.claims(true_codes):
        points = sum(count for (code, _), count in counts.items() if code in unscored)
        log.info(
            "Not scored: %d points with the true labels %s. --classes can list them.", points, listing(unscored, names)
        )
    confusion = Confusion(classes)
    expected, given = np.array(list(counts)).T
    confusion.add(expected, given, np.array(list(counts.values())))
    return confusion


def open_predicted(path: Path, hints: Hints) -> Scan:
    """--columns and --label-field describe the true files, and a predicted one only if it has no labels without."""
    with suppress(InputError):
        if (scan := open_scan(path, replace(hints, columns=None, label_field=None))).has_labels:
            return scan
    return open_scan(path, hints)


def as_true_name(name: str, true_codes: Container[int]) -> int:
    """The code of a predicted class's name, or of the first of `tree+shrub` if the truth lacks the whole."""
    whole = code_of_name(name)
    return whole if whole in true_codes else code_of_name(name.partition("+")[0])


def _in_like_terms(counts: Counter[tuple[int, int]], true: Scan, found: Scan) -> Counter[tuple[int, int]]:
    """Where the true labels are names, predicted codes become the names that their file gives them."""
    has_names = any(is_name(code) for code, _ in counts)
    renamed = Counter[tuple[int, int]]()
    for (expected, given), count in counts.items():
        if expected != UNLABELLED and given != UNLABELLED and has_names != is_name(given):
            if not has_names or given not in found.names:
                raise InputError(
                    f"Of {true.path} and {found.path}, one has names for labels and the other codes. "
                    'Say which belong together, like --classes "ground=2 tree=5".'
                )
            given = as_true_name(found.names[given], true.names)
        renamed[expected, given] += count
    return renamed


def _pair_up(truth: Path, predicted: Path, hints: Hints) -> list[tuple[Path, Path]]:
    if not predicted.is_dir():
        if truth.is_dir():
            raise InputError(f"{truth} is a folder and {predicted} is not. Give two files or two folders.")
        return [(truth, predicted)]
    candidates: dict[Path, list[Path]] = {}
    for path in find_scans(predicted, hints):
        candidates.setdefault(without_copc(path).relative_to(predicted).with_suffix(""), []).append(path)
    pairs = []
    for path in find_scans(truth, hints):
        name = without_copc(path).relative_to(truth if truth.is_dir() else truth.parent).with_suffix("")
        if len(matches := candidates.get(name, [])) != 1:
            raise InputError(f"{predicted} has {len(matches)} scans named {name}. It needs one for each true file.")
        pairs.append((path, matches[0]))
    return pairs
