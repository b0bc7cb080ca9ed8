"""What a kind of dataset provides."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from pcnet_cli.classes import Classes
from pcnet_cli.cloud import Cloud
from pcnet_cli.datasets.splits import SplitName
from pcnet_cli.formats import Units


@dataclass(frozen=True)
class Source:
    """One scan of a dataset, not yet read."""

    name: str
    """Its path from the source folder, with forward slashes: what --test matches."""
    path: Path
    """The file, or the folder of files, that it is read from."""
    split: SplitName
    read: Callable[[], tuple[Iterable[Cloud], int]]
    """Its chunks, and its number of points."""


@dataclass(frozen=True)
class Blocks:
    side: float
    height: float | None = None
    """Each scan's heights are scaled so that it is this high. None keeps them true."""


@dataclass(frozen=True)
class Kind:
    find: Callable[[Path, Units | None], list[Source]]
    where_from: str
    """For those who have only the sample."""
    network: str
    """The one to suggest."""
    sample_scan: str
    """An unlabelled scan among the sample data that a model of this kind suits."""
    classes: Classes | None = None
    blocks: Blocks | None = None
    has_small_scans: bool = False
    """Whether validation takes whole scans, however few there are."""
