"""The kind `scans`: any labelled scans, in folders named train, val and test or in none."""

from pathlib import Path

from pcnet_cli.datasets.splits import SplitName

SPLIT_OF_FOLDER: dict[str, SplitName] = {
    "train": "train",
    "training": "train",
    "val": "val",
    "valid": "val",
    "validation": "val",
    "test": "test",
    "testing": "test",
}
WHERE_FROM = "Real data is any folder of labelled LAS, LAZ or PLY files; many mapping agencies publish theirs."


def split_of(path: Path) -> SplitName:
    """From the first folder with a split's name in a path that starts below the source folder."""
    names = (folder.lower() for folder in path.parent.parts)
    return next((SPLIT_OF_FOLDER[name] for name in names if name in SPLIT_OF_FOLDER), "train")
