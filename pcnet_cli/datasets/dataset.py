"""A prepared dataset: a store of unthinned points with their raw codes, a table of regions, and a manifest."""

import hashlib
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
from pydantic import BaseModel

from pcnet_cli.classes import Classes
from pcnet_cli.cloud import Array
from pcnet_cli.datasets.kinds import kind_named
from pcnet_cli.datasets.splits import SPLITS, Part, SplitName, assign_regions, with_test_files
from pcnet_cli.datasets.store import Entry, StoredScan, open_columns
from pcnet_cli.errors import InputError
from pcnet_cli.stored import Stored, file_digest, last_modified
from pcnet_cli.workspace import MANIFEST_FILE

REGIONS_FILE = "regions.npz"


class SourceFile(BaseModel):
    name: str
    path: str
    """Of its file or folder, from the dataset's folder, with forward slashes."""
    split: SplitName
    modified: int
    digest: str
    entry: Entry


class Manifest(Stored):
    kind: str
    is_sample: bool
    classes: Classes
    spacing: float
    extent: float
    block: float
    height: float | None
    stride: float | None
    points: int | None
    files: list[SourceFile]


class Dataset:
    def __init__(self, folder: Path) -> None:
        self.folder, self.name = folder, folder.name
        try:
            self.manifest = Manifest.read((folder / MANIFEST_FILE).read_bytes(), folder)
            columns = open_columns(folder)
            with np.load(folder / REGIONS_FILE) as regions:
                self.regions = dict(regions)
            last = self.manifest.files[-1].entry
            if any(len(values) != (last.runs if name == "runs" else last.rows)[1] for name, values in columns.items()):
                raise ValueError("a file has been cut short")
        except (OSError, ValueError, EOFError, BadZipFile) as error:
            raise InputError(f"The dataset {folder} is damaged. Delete it and prepare it again.") from error
        self.scans = [StoredScan(columns, file.entry) for file in self.manifest.files]
        self.classes, self.kind = self.manifest.classes, kind_named(self.manifest.kind)

    @property
    def fingerprint(self) -> str:
        """The same for the same points, classes and splits."""
        files = [(file.digest, file.split, file.entry.survey.high) for file in self.manifest.files]
        return hashlib.sha256(repr((files, self.classes.codes, self.manifest.block)).encode()).hexdigest()[:16]

    def split(self, name: SplitName, test: str | None = None) -> list[Part]:
        """The parts of a split: as prepared or, for cross-validation, with the files that match `test` for testing."""
        scans, keys, counts, assigned = (self.regions[column] for column in ("scan", "key", "counts", "split"))
        if test is not None:
            files = self.manifest.files
            splits = with_test_files([file.name for file in files], [file.split for file in files], test)
            assigned = assign_regions(scans, counts, splits, self.kind.has_small_scans)
        chosen = np.flatnonzero(assigned == SPLITS.index(name))
        by_scan = np.split(chosen, np.flatnonzero(np.diff(scans[chosen])) + 1) if len(chosen) else []
        return [Part(self.scans[scans[own[0]]], self.manifest.block, keys[own], counts[own]) for own in by_scan]

    def points_per_class(self, parts: list[Part]) -> Array:
        return sum((part.counts.sum(0) for part in parts), np.zeros(len(self.classes), np.int64))

    def require_current(self) -> None:
        """Refuse if a source file has been edited since. One that has gone is no loss: the store is complete."""
        for file in self.manifest.files:
            path = (self.folder / file.path).resolve()
            if path.exists() and last_modified(path) != file.modified and file_digest(path) != file.digest:
                raise InputError(f"{path} has changed since {self.name!r} was prepared. Run `pcnet prepare` again.")
