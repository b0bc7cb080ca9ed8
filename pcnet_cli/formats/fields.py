"""The fields that pcnet knows, and the names that files give them."""

import re
from collections.abc import Iterable

import numpy as np

from pcnet_cli.classes import MAX_CODE
from pcnet_cli.cloud import UNLABELLED, Array

XYZ = ("x", "y", "z")
RGB = ("red", "green", "blue")
RETURNS = ("return_number", "number_of_returns")
NORMALS = ("nx", "ny", "nz")
LABELS, CLASS_NAME, CONFIDENCE = "classification", "class_name", "confidence"

LONGITUDES = ("longitude", "lon", "long", "lng")
# Each field's spellings as `plain` gives them, best first.
SPELLINGS = {
    "x": ("x", "easting", "east", "e", *LONGITUDES),
    "y": ("y", "northing", "north", "n", "latitude", "lat"),
    "z": ("z", "elevation", "elev", "height", "altitude", "alt", "h"),
    **{channel: (channel, f"diffuse{channel}", channel[0], f"{channel[0]}f") for channel in RGB},
    **{name: (name, f"normal{name[1]}") for name in NORMALS},
    "return_number": ("returnnumber",),
    "number_of_returns": ("numberofreturns",),
    "intensity": ("intensity",),
    LABELS: ("classification", "label", "class", "labels"),
}
UNIT_SUFFIX = re.compile(r"\s*[(\[]([^()\[\]]*)[)\]]$|_(m|cm|mm|ft)$")


def plain(name: str) -> str:
    """One form for `scalar_Return_Number`, `ReturnNumber` and `return number`, and for `X` and `X (m)`."""
    return re.sub(r"[\s_]", "", UNIT_SUFFIX.sub("", name.lower().removeprefix("scalar_")))


def find_fields(properties: Iterable[str]) -> dict[str, str]:
    """The property that holds each field."""
    # A `scalar_red` is the true colour behind a palette, but a `scalar_Z` is only a copy of z.
    by_precedence = sorted(properties, key=lambda name: name.lower().startswith("scalar_") != (plain(name) in XYZ))
    property_of = {plain(name): name for name in by_precedence}
    found = {field: [property_of[name] for name in names if name in property_of] for field, names in SPELLINGS.items()}
    partial = [field for group in (RGB, NORMALS) if not all(found[field] for field in group) for field in group]
    return {field: names[0] for field, names in found.items() if names and field not in partial}


def names_coordinates(names: Iterable[str]) -> bool:
    return set(XYZ) <= find_fields(names).keys()


def codes_of(labels: Array) -> Array:
    """(N,) int32. Only a whole number from 0 up is a label."""
    if np.can_cast(labels.dtype, np.int32):
        return np.maximum(labels, UNLABELLED, dtype=np.int32) if labels.dtype.kind == "i" else labels.astype(np.int32)
    values = labels.astype(np.float64)
    valid = (values >= 0) & (values <= MAX_CODE) & (values == np.floor(values))
    return np.where(valid, values, UNLABELLED).astype(np.int32)


def records(columns: dict[str, Array]) -> Array:
    """Columns as one structured array, little-endian."""
    types = [(name, values.dtype.newbyteorder("<")) for name, values in columns.items()]
    rows = np.empty(len(next(iter(columns.values()))), types)
    for name, values in columns.items():
        rows[name] = values
    return rows
