"""The version and the identity of what pcnet keeps on disk."""

import hashlib
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ValidationInfo, field_validator

from pcnet_cli.errors import InputError

FORMAT_VERSION = 1


class Stored(BaseModel):
    """The JSON that describes a dataset, a model or a checkpoint."""

    format_version: int = FORMAT_VERSION

    @classmethod
    def read(cls, text: str | bytes, path: Path) -> Self:
        return cls.model_validate_json(text, context=path)

    @field_validator("format_version")
    @classmethod
    def _is_known(cls, version: int, info: ValidationInfo) -> int:
        """As the first field, it is refused before any other can be misread."""
        if version > FORMAT_VERSION:
            path = info.context
            raise InputError(f"{path} has format version {version}; this pcnet reads {FORMAT_VERSION}. Upgrade pcnet.")
        return version


def file_digest(path: Path) -> str:
    """Of a file's content, or of the names and contents of a folder's files."""
    if path.is_dir():
        return hashlib.sha256(repr([(f.name, file_digest(f)) for f in _files_in(path)]).encode()).hexdigest()[:32]
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def last_modified(path: Path) -> int:
    return max(entry.stat().st_mtime_ns for entry in (path, *_files_in(path)))


def _files_in(folder: Path) -> list[Path]:
    return sorted(filter(Path.is_file, folder.glob("[!.]*")), key=str)
