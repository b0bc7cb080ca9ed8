"""Finding one's way in an unpacked benchmark: its folder, its lists, and whether it is whole."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pcnet_cli.errors import InputError, require_existing

MAC_FOLDER = "__MACOSX"
MOST_WRAPPERS = 2
"""Unzipping often leaves a folder inside another of the same name."""


def locate(source: Path, benchmark: str, trees: Mapping[str, str]) -> tuple[Path, str]:
    """The benchmark's folder, at or just below `source`, and which key of `trees` it has.

    `trees` gives, for each layout, a glob that only it matches and a description for people.
    """
    require_existing(source)
    for depth in range(MOST_WRAPPERS + 1):
        found: dict[Path, str] = {}
        for marker in trees:
            for path in visible(source, "*/" * depth + marker):
                found.setdefault(path.parents[marker.count("/")], marker)
        if len(found) > 1:
            raise InputError(f"{source} holds several datasets: {', '.join(map(str, found))}. Name one of them.")
        if found:
            return found.popitem()
    raise not_the_layout(source, benchmark, trees)


def not_the_layout(source: Path, benchmark: str, trees: Mapping[str, str]) -> InputError:
    expected = "\nor\n".join("  " + tree.replace("\n", "\n  ") for tree in trees.values())
    return InputError(f"{source} does not hold {benchmark}. Name the unpacked folder that has\n{expected}")


def visible(folder: Path, pattern: str) -> list[Path]:
    """The matches of a glob, in order, less what macOS adds to an archive."""
    return sorted(
        path
        for path in folder.glob(pattern)
        if not any(part.startswith(".") or part == MAC_FOLDER for part in path.relative_to(folder).parts)
    )


def present(path: Path) -> Path:
    if not path.is_file():
        raise InputError(f"{path} is missing. Unpack the dataset again.")
    return path


def damaged(path: Path, cause: str) -> InputError:
    return InputError(f"{path} is cut short or damaged ({cause}). Unpack the dataset again.")


@contextmanager
def parsing(path: Path) -> Iterator[None]:
    """Turn what a missing or malformed file raises into an InputError."""
    present(path)
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:  # each parser has its own
        raise damaged(path, f"{type(error).__name__}: {error}") from error


def read_lines(path: Path) -> list[str]:
    with parsing(path):
        return list(filter(None, map(str.strip, path.read_text("utf-8-sig").splitlines())))


def read_json(path: Path) -> Any:
    with parsing(path):
        return json.loads(path.read_bytes())
