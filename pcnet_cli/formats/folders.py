"""Finding the scans in a folder."""

import glob
import logging
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from pcnet_cli.errors import InputError
from pcnet_cli.formats.files import SUFFIXES, without_copc
from pcnet_cli.formats.hints import NO_HINTS, Hints
from pcnet_cli.formats.text_layout import is_mostly_points, read_layout
from pcnet_cli.wording import first_few

log = logging.getLogger(__name__)

SUFFIXES_OF_NOTES = (".txt", ".csv")


def find_scans(source: Path, hints: Hints = NO_HINTS) -> list[Path]:
    """The scans at any depth in a folder, without hidden files, notes and lists. A file is its own list."""
    return _scans_among(files_below(source), source, source, hints) if source.is_dir() else [source]


def scans_named(given: Path, hints: Hints = NO_HINTS) -> dict[Path, Path]:
    """The scans of a file, a folder or a pattern, each with its path from the folder that they share."""
    if given.exists() or glob.escape(str(given)) == str(given):
        folder, paths = given if given.is_dir() else given.parent, find_scans(given, hints)
    else:
        folder = next(filter(Path.is_dir, given.parents), Path(given.anchor))
        names = glob.glob(str(given.relative_to(folder)), root_dir=folder, recursive=True)  # noqa: PTH207 - none hidden
        if not (matches := sorted(folder / name for name in names)):
            raise InputError(f"{given} does not exist, and no file matches it. Check the path.")
        files = (file for match in matches for file in (files_below(match) if match.is_dir() else [match]))
        paths = _scans_among(dict.fromkeys(files), folder, given, hints)
    return {path: path.relative_to(folder) for path in paths}


def files_below(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """In order, hidden ones aside. Links are followed, since people build splits from them, but never in a circle."""
    if (real := folder.resolve()) not in above:
        try:
            paths = sorted((path for path in folder.iterdir() if not path.name.startswith(".")), key=str)
        except PermissionError as error:
            log.warning("Left out the folder %s: %s. Check its rights.", folder, error.strerror)
            return
        for path in paths:
            yield from files_below(path, (*above, real)) if os.path.isdir(path) else [path]  # noqa: PTH112


def _scans_among(paths: Iterable[Path], folder: Path, source: Path, hints: Hints) -> list[Path]:
    files = _without_copc_twins([path for path in paths if path.suffix.lower() in SUFFIXES], source)
    doubtful = [path for path in files if path.suffix.lower() in SUFFIXES_OF_NOTES]
    # Beside scans of another format, a table without x, y and z is more likely an index of them than a scan.
    is_strict = len(doubtful) < len(files) and not hints.columns
    if notes := {path for path in doubtful if _is_note(path, is_strict)}:
        names = first_few([path.relative_to(folder).as_posix() for path in sorted(notes)], 3)
        log.warning("Left out of %s, as no table of x, y and z: %s. `pcnet info FILE` says why.", source, names)
    if not (scans := [path for path in files if path not in notes]):
        raise InputError(f"{source} holds no scans. pcnet reads {', '.join(SUFFIXES)}.")
    return scans


def _without_copc_twins(files: list[Path], source: Path) -> list[Path]:
    """QGIS leaves one beside each LAS file that it opens."""
    originals = {path.with_suffix("") for path in files if path.suffix.lower() in (".las", ".laz")}
    indexed = [path for path in files if without_copc(path) != path]
    if twins := {path for path in indexed if without_copc(path).with_suffix("") in originals}:
        names = first_few([path.name for path in sorted(twins)], 3)
        log.warning("Left out of %s, as COPC copies of the files beside them: %s.", source, names)
    return [path for path in files if path not in twins]


def _is_note(path: Path, is_strict: bool) -> bool:
    try:
        if is_strict:
            read_layout(path, None)
        return not is_mostly_points(path)
    except InputError:
        return True
    except OSError:
        return False  # opening it says what is wrong
