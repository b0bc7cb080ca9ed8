"""How a file gets its final name only when it is whole, and how a killed command's scratch is cleared away."""

import os
import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pcnet_cli.errors import InputError

SCRATCH, LOCK = ".partial", ".pcnet-lock"
LEFTOVER = re.compile(rf"\..+(\.[0-9a-f]{{8}}\{SCRATCH}|\{LOCK})", re.DOTALL)


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """A path beside `target`, for a file or a folder, that takes its place if the block succeeds."""
    with scratch_path(target) as partial:
        yield partial
        # Or a power cut could keep the name and lose the content. And a shared disk may say only now that it is full.
        for file in filter(Path.is_file, (partial, *partial.rglob("*"))):
            with file.open("r+b") as stream:
                os.fsync(stream)
        partial.replace(target)


@contextmanager
def scratch_path(target: Path) -> Iterator[Path]:
    """An unused hidden path beside `target`, removed afterwards or, after a kill, by the next to work there."""
    try:
        path = _creatable_beside(target)  # a lock would make a missing folder, and on Windows wait for a protected one
        remove_leftovers(target.parent)
        with locked(path.with_suffix(LOCK), seconds=-1):
            try:
                yield path
            finally:
                _remove(path)
    except OSError as error:
        raise unwritable(target, error) from error


def remove_leftovers(folder: Path) -> None:
    """Remove the scratch of killed commands. A live one holds a lock, which the system frees however it ends."""
    with suppress(OSError):
        for name in filter(LEFTOVER.fullmatch, os.listdir(folder)):  # noqa: PTH208 - no Path for each of many tiles
            with suppress(OSError), locked((folder / name).with_suffix(LOCK), seconds=0):
                _remove((folder / name).with_suffix(SCRATCH))


@contextmanager
def locked(file: Path, seconds: float) -> Iterator[None]:
    """Raises TimeoutError if another has held it for that long."""
    from filelock import FileLock

    with FileLock(file, seconds, thread_local=False):
        try:
            yield
        finally:
            _remove(file)  # before it is free, or it might be another's by then


def _creatable_beside(target: Path) -> Path:
    """Not through tempfile, which on Windows tries a protected folder for ever."""
    path = target.with_name(f".{target.name[:40]}.{secrets.token_hex(4)}{SCRATCH}")
    path.touch()
    path.unlink(missing_ok=True)
    return path


def _remove(path: Path) -> None:
    shutil.rmtree(path, ignore_errors=True)
    with suppress(OSError):
        path.unlink()


def check_target(target: Path) -> None:
    """Refuse, before any work, a file that could not be written."""
    try:
        if target.is_dir():
            raise InputError(f"{target} is a folder. Name a file to write.")
        if not target.parent.is_dir():
            raise InputError(f"Cannot write {target}: there is no folder {target.parent}. Create it first.")
        _creatable_beside(target)
    except OSError as error:
        raise unwritable(target, error) from error


def unwritable(target: Path, error: OSError) -> InputError:
    final = re.sub(rf"\.([^/\\]+)\.[0-9a-f]{{8}}\{SCRATCH}", r"\1", str(target))  # it may lie in a folder yet unnamed
    remedy = "Check the folder's rights and free space, and that no program has it open."
    return InputError(f"Cannot write {final}: {error.strerror or error}. {remedy}")
