"""The kind `scans`: any labelled scans, in folders named train, val and test or in none."""

from pathlib import Path

from pcnet_cli.datasets.kind import Kind, Source
from pcnet_cli.datasets.splits import split_of
from pcnet_cli.formats import Hints, find_scans, open_measurable


def _find(source: Path, hints: Hints) -> list[Source]:
    root = source if source.is_dir() else source.parent
    return [_open(path, path.relative_to(root), hints) for path in find_scans(source, hints)]


def _open(path: Path, relative: Path, hints: Hints) -> Source:
    scan = open_measurable(path, hints)
    return Source(relative.as_posix(), path, split_of(relative), lambda: (scan.chunks(), scan.count))


SCANS = Kind(
    find=_find,
    where_from="Real data is any folder of labelled scans, such as LAZ files; many mapping agencies publish theirs.",
    network="psiunet",
    sample_scan="tile.laz",
)
