"""Opens a prepared dataset of any kind."""

from pathlib import Path
from typing import Any
from zipfile import BadZipFile

from pcnet_cli.datasets.dataset import Dataset
from pcnet_cli.datasets.kind import ShapeKind
from pcnet_cli.datasets.kinds import KINDS
from pcnet_cli.datasets.scan_set import ScanManifest, ScanSet
from pcnet_cli.datasets.shape_set import ShapeManifest, ShapeSet
from pcnet_cli.errors import InputError
from pcnet_cli.stored import Stored
from pcnet_cli.workspace import MANIFEST_FILE


class _Heading(Stored):
    """As much of a manifest as tells how to read the rest."""

    kind: str


def open_dataset(folder: Path) -> Dataset[Any]:
    try:
        text = (folder / MANIFEST_FILE).read_bytes()
        if isinstance(KINDS[_Heading.read(text, folder).kind], ShapeKind):
            return ShapeSet(folder, ShapeManifest.read(text, folder))
        return ScanSet(folder, ScanManifest.read(text, folder))
    except (OSError, ValueError, LookupError, TypeError, EOFError, BadZipFile) as error:
        raise InputError(f"The dataset {folder} is damaged. Delete it and prepare it again.") from error
