"""Which points are for training, validation and testing."""

import math
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import Literal

import numpy as np

from pcnet_cli.cloud import Array
from pcnet_cli.errors import InputError

SplitName = Literal["train", "val", "test"]
SPLITS: tuple[SplitName, ...] = ("train", "val", "test")
TRAIN_AND_TEST: tuple[SplitName, ...] = ("train", "test")
SPLIT_OF_FOLDER: dict[str, SplitName] = {
    "train": "train",
    "training": "train",
    "val": "val",
    "valid": "val",
    "validation": "val",
    "test": "test",
    "testing": "test",
}

VALIDATION_SHARE = 0.15
SHAPE_VALIDATION_SHARE = 0.1
ENOUGH_SCANS = 20
"""From this many training scans on, validation takes whole scans instead of regions."""
DRAWS = 200


def split_of(file: Path) -> SplitName:
    """By the folders in its path from the dataset's."""
    folders = (folder.lower() for folder in file.parent.parts)
    return next((SPLIT_OF_FOLDER[name] for name in folders if name in SPLIT_OF_FOLDER), "train")


def with_test_files(paths: Sequence[str], splits: Sequence[SplitName], pattern: str | None) -> list[SplitName]:
    """The splits when exactly those files are for testing whose path, or a folder or name in it, fits the pattern."""
    if pattern is None:
        return list(splits)

    def fits(path: PurePosixPath) -> bool:
        names = (*map(str, (path, *path.parents[:-1])), *path.parts, path.stem)
        return any(fnmatchcase(name, pattern.replace("\\", "/").rstrip("/")) for name in names)

    matches = [fits(PurePosixPath(path)) for path in paths]
    if not any(matches):
        raise InputError(f"--test {pattern!r} matches no file. Their paths look like {paths[0]!r}.")
    return ["test" if match else "train" if old == "test" else old for match, old in zip(matches, splits, strict=True)]


def assign_regions(scans: Array, counts: Array, splits: Sequence[SplitName], groups: Sequence[str | None]) -> Array:
    """Each region's split, as an index into SPLITS, from its scan (R,) and its points per class (R, classes)."""
    assigned: Array = np.array([SPLITS.index(split) for split in splits])[scans]
    if "val" not in splits:
        training = np.flatnonzero(assigned == SPLITS.index("train"))
        wholes = np.unique([group or str(scan) for scan, group in enumerate(groups)], return_inverse=True)[1]
        units = wholes[scans[training]] if any(groups) or splits.count("train") >= ENOUGH_SCANS else training
        carved = _carve(np.unique(units, return_inverse=True)[1], counts[training])
        assigned[training[carved]] = SPLITS.index("val")
    return assigned


def assign_shapes(shapes: Sequence[tuple[str, str]], splits: Sequence[SplitName]) -> list[SplitName]:
    """From each shape's category and identity. Validation takes a share of each category, and copies stay together."""
    if "val" in splits:
        return list(splits)
    by_category: dict[str, set[str]] = {}
    for (category, identity), split in zip(shapes, splits, strict=True):
        if split == "train":
            by_category.setdefault(category, set()).add(identity)
    # Identities are digests, so their order is a random one that does not depend on the files' names.
    held = {
        identity
        for own in by_category.values()
        for identity in sorted(own)[: min(len(own) - 1, math.ceil(SHAPE_VALIDATION_SHARE * len(own)))]
    }
    return [
        "val" if split == "train" and shape[1] in held else split for shape, split in zip(shapes, splits, strict=True)
    ]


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
