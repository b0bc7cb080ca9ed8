"""pcnet labels point clouds.

>>> labels = load_model("aerial").predict(read_cloud("scan.laz")).labels

`pcnet_cli.kernels` has the neighbour searches and the octree, and `pcnet_cli.nn` the layers over them.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pcnet_cli.cloud import Cloud, Prediction
    from pcnet_cli.engine.model import Model, load_model
    from pcnet_cli.errors import InputError
    from pcnet_cli.formats import read_cloud

__all__ = ["Cloud", "InputError", "Model", "Prediction", "load_model", "read_cloud"]

_HOMES = {
    "Cloud": "cloud",
    "InputError": "errors",
    "Model": "engine.model",
    "Prediction": "cloud",
    "load_model": "engine.model",
    "read_cloud": "formats",
}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `pcnet --help` loads neither torch nor Numba.
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
