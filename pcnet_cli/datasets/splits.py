"""Which points are for training, validation and testing."""

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import PurePosixPath
from typing import Literal

import numpy as np

from pcnet_cli.cloud import Array
from pcnet_cli.datasets.store import StoredScan
from pcnet_cli.errors import InputError

SplitName = Literal["train", "val", "test"]
SPLITS: tuple[SplitName, ...] = ("train", "val", "test")

VALIDATION_SHARE = 0.15
ENOUGH_SCANS = 20
"""From this many training scans on, validation takes whole scans instead of regions."""
DRAWS = 200


@dataclass(frozen=True, eq=False)
class Part:
    """Those regions of one scan that are in one split. A region is a cell of the dataset's block grid."""

    scan: StoredScan
    pitch: float
    regions: Array
    """(R,) cell keys."""
    counts: Array
    """(R, classes) labelled points."""

    def holds(self, rows: slice | Array) -> Array:
        return np.isin(self.scan.cell_keys(rows, self.pitch), self.regions)


def with_test_files(paths: Sequence[str], splits: Sequence[SplitName], pattern: str) -> list[SplitName]:
    """The splits when exactly those files are for testing whose path, or a folder or name in it, fits the pattern."""

    def fits(path: PurePosixPath) -> bool:
        names = (*map(str, (path, *path.parents[:-1])), *path.parts, path.stem)
        return any(fnmatchcase(name, pattern.replace("\\", "/").rstrip("/")) for name in names)

    matches = [fits(PurePosixPath(path)) for path in paths]
    if not any(matches):
        raise InputError(f"--test {pattern!r} matches no file. Their paths look like {paths[0]!r}.")
    return ["test" if match else "train" if old == "test" else old for match, old in zip(matches, splits, strict=True)]


def assign_regions(scans: Array, counts: Array, splits: Sequence[SplitName], small_scans: bool) -> Array:
    """Each region's split, as an index into SPLITS, from its scan (R,) and its points per class (R, classes)."""
    assigned: Array = np.array([SPLITS.index(split) for split in splits])[scans]
    if "val" not in splits:
        training = np.flatnonzero(assigned == 0)
        units = scans[training] if small_scans or splits.count("train") >= ENOUGH_SCANS else training
        assigned[training[_carve(np.unique(units, return_inverse=True)[1], counts[training])]] = 1
    return assigned


def _carve(units: Array, counts: Array) -> Array:
    """Of some seeded draws of whole units, the one that takes the most even share of every class."""
    per_unit = np.zeros((units.max(initial=-1) + 1, counts.shape[1]))
    np.add.at(per_unit, units, counts)
    if len(per_unit) < 2:
        return np.zeros(len(units), bool)
    shares = per_unit[:, per_unit.any(0)] / per_unit.sum(0)[per_unit.any(0)]
    rng, size = np.random.default_rng(0), max(1, round(VALIDATION_SHARE * len(per_unit)))
    draws = (rng.choice(len(per_unit), size, replace=False) for _ in range(DRAWS))
    return np.isin(units, min(draws, key=lambda draw: np.square(shares[draw].sum(0) - VALIDATION_SHARE).sum()))
