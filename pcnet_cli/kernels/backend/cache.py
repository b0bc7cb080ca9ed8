"""What both drivers need to keep compiled code on disk."""

import functools
import hashlib
import inspect
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

from numba.core import event

log = logging.getLogger(__name__)


def cache_name(body: Callable[..., None], variant: str) -> str:
    """A driver's name in Numba's cache, which by itself notices neither the options nor edits to other files."""
    return f"{body.__name__}_{variant}_{_digest(Path(inspect.getfile(body)).parent)}"


@functools.cache
def _digest(folder: Path) -> str:
    return hashlib.sha256(b"".join(file.read_bytes() for file in sorted(folder.rglob("*.py")))).hexdigest()[:12]


@functools.cache
def say_compiling() -> None:
    """Once."""
    log.info("Compiling kernels for this machine. Later runs will find them on disk.")


class _CacheMisses(event.Listener):  # type: ignore[misc]
    def on_start(self, compilation: Any) -> None:
        if compilation.data["dispatcher"].py_func.__module__.startswith(__package__):
            say_compiling()

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _CacheMisses())
