"""pcnet labels point clouds.

>>> labels = load_model("psicnn").predict(read_cloud("scan.laz")).labels
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pcnet_cli.engine.model import load_model
    from pcnet_cli.errors import InputError
    from pcnet_cli.formats import read_cloud

__all__ = ["InputError", "load_model", "read_cloud"]

_HOMES = {"InputError": "errors", "load_model": "engine.model", "read_cloud": "formats"}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `pcnet --help` loads neither torch nor Numba.
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
