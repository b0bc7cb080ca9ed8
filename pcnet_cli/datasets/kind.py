"""What a kind of dataset provides."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from pcnet_cli.classes import Category, Classes
from pcnet_cli.cloud import Cloud
from pcnet_cli.datasets.splits import SplitName
from pcnet_cli.errors import InputError
from pcnet_cli.formats import NO_HINTS, Hints


@dataclass(frozen=True)
class Source:
    """One scan of a dataset, not yet read."""

    name: str
    """Its path from the source folder, with forward slashes: what --test matches."""
    path: Path
    """The file, or the folder of files, that it is read from."""
    split: SplitName
    read: Callable[[], tuple[Iterable[Cloud], int]]
    """Its chunks, each with `xyz` in metres and `codes`, and its number of points."""
    group: str | None = None
    """Scans of one group show the same place, so validation takes all of them or none."""


@dataclass(frozen=True)
class Blocks:
    """How scans are cut for a network. Lengths are in metres."""

    side: float
    height: float | None = None
    """Each scan's heights are scaled so that it is this high. None keeps them true."""
    cubes: bool = False
    """Whether blocks are as high as they are wide, instead of columns."""


@dataclass(frozen=True)
class Kind:
    """A layout of labelled scans."""

    find: Callable[[Path, Hints], list[Source]]
    """Lists the scans of a source folder."""
    where_from: str = ""
    """For those who have only the sample."""
    network: str = "psiunet"
    """The one to suggest."""
    sample_scan: str = "tile.laz"
    """An unlabelled scan among the sample data that a model of this kind suits."""
    classes: Classes | None = None
    """None takes each code that occurs."""
    blocks: Blocks | None = None
    """None works them out from the data."""
    has_small_scans: bool = False
    """Whether validation takes whole scans, however few there are."""


@dataclass(frozen=True)
class ShapeSource:
    """One shape of a dataset, not yet read."""

    name: str
    """What --test matches: its path from the source folder, with forward slashes, or else `category/id`."""
    path: Path
    """The file that it is read from, which may hold others too."""
    split: SplitName
    category: str
    read: Callable[[], Cloud]
    """Its points with z up, at any scale; normals if the file has them; and, where it has parts, their codes."""


@dataclass(frozen=True)
class Collection:
    """The shapes in a source folder."""

    layout: str
    """For people, such as "meshes" or "HDF5". Results from different layouts differ."""
    shapes: list[ShapeSource]
    is_even: bool = False
    """Whether any first rows of a shape already cover it evenly."""


@dataclass(frozen=True)
class ShapeKind:
    """A layout of whole shapes. The fields that a `Kind` has too mean the same."""

    find: Callable[[Path, Hints], Collection]
    where_from: str = ""
    network: str = "psicnn"
    sample_scan: str = "chair.off"
    categories: tuple[Category, ...] | None = None
    """A benchmark's, in its own order. None takes those of the shapes."""


def refuse_hints(hints: Hints, benchmark: str) -> None:
    if hints != NO_HINTS:
        raise InputError(f"{benchmark} has a fixed layout. Leave out --units, --up, --columns and --label-field.")
