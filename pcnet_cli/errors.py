"""The one exception that is the user's to fix."""

from pathlib import Path


class InputError(Exception):
    """The input is at fault. The message names the file, the cause and the remedy."""


def require_existing(path: Path) -> None:
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path.")
