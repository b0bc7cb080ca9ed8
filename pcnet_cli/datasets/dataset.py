"""What every prepared dataset has, whether of scans or of shapes: a manifest, classes and splits."""

import hashlib
import os
from abc import ABC, abstractmethod
from collections.abc import Sequence, Sized
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

from pydantic import BaseModel

from pcnet_cli.classes import Classes
from pcnet_cli.cloud import Array
from pcnet_cli.datasets.splits import SplitName, with_test_files
from pcnet_cli.errors import InputError
from pcnet_cli.models.settings import Task
from pcnet_cli.stored import Stored, file_digest, last_modified


class SourceFile(BaseModel):
    name: str
    path: str
    """Of its file or folder, from the dataset's folder, with forward slashes."""
    split: SplitName
    modified: int
    digest: str


class Manifest(Stored):
    kind: str
    is_sample: bool
    classes: Classes
    points: int | None
    files: Sequence[SourceFile]

    def splits(self, test: str | None = None) -> list[SplitName]:
        """Each file's, before any validation data is carved out."""
        return with_test_files([file.name for file in self.files], [file.split for file in self.files], test)


class Example(Protocol):
    """A shape, or a portion of a scan."""

    @property
    def identity(self) -> str:
        """The same for a copy in another dataset."""


Item = TypeVar("Item", bound=Example)


class Dataset(ABC, Generic[Item]):
    manifest: Manifest
    task: Task

    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self.folder, self.name, self.manifest, self.classes = folder, folder.name, manifest, manifest.classes

    @abstractmethod
    def split(self, name: SplitName, test: str | None = None) -> list[Item]:
        """A split as prepared or, for cross-validation, with the files that match `test` for testing."""

    @abstractmethod
    def count_per_class(self, items: list[Item]) -> Array:
        """Of labelled points or, for classification, of shapes."""

    @property
    @abstractmethod
    def scale(self) -> tuple[float, float]:
        """The typical spacing and extent in metres, or zero where the data has no true scale."""

    @abstractmethod
    def _geometry(self) -> object:
        """Whatever tells two readings of the same files apart."""

    @property
    def fingerprint(self) -> str:
        """The same for the same points, classes and splits."""
        files = [(file.digest, file.split) for file in self.manifest.files]
        contents = files, self.classes.codes + self.classes.mixtures, self._geometry()
        return hashlib.sha256(repr(contents).encode()).hexdigest()[:16]

    def require_current(self) -> None:
        """Refuse if a source file has been edited since. One that has gone is no loss: the store is complete."""
        for file in {file.path: file for file in self.manifest.files}.values():
            path = Path(os.path.normpath(self.folder.resolve() / file.path))
            if path.exists() and last_modified(path) != file.modified and file_digest(path) != file.digest:
                raise InputError(f"{path} has changed since {self.name!r} was prepared. Run `pcnet prepare` again.")


def provenance(folder: Path, source: Path) -> dict[str, Any]:
    """The fields of a SourceFile that tell where `source` is, seen from a dataset's folder, and what it held."""
    folder, source = folder.resolve(), source.resolve()
    path = Path(os.path.relpath(source, folder) if folder.drive == source.drive else source).as_posix()
    return {"path": path, "modified": last_modified(source), "digest": file_digest(source)}


def require_end_to_end(spans: Sequence[tuple[int, int]], column: Sized) -> None:
    """The manifest's spans of rows must fill the column, or one of the two has been cut short or edited."""
    starts, stops = [start for start, _ in spans], [0, *(stop for _, stop in spans)]
    if [*starts, len(column)] != stops or stops != sorted(stops):
        raise ValueError("the rows do not match the manifest")
