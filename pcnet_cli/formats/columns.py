"""What the columns of a text or .npy file are, by its header or by --columns. Only x, y and z are ever assumed."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pcnet_cli.cloud import Array
from pcnet_cli.errors import InputError
from pcnet_cli.formats.fields import SPELLINGS, UNIT_SUFFIX, XYZ, find_fields, names_coordinates, plain
from pcnet_cli.formats.units import METRES_PER, Units

MAX_COLUMNS = 1000
REMEDY = "Name each with --columns, such as x,y,z,_,label."
FIELD_NAMES = {spelling for spellings in SPELLINGS.values() for spelling in spellings}
UNIT_SPELLINGS = {"m": "met(er|re)s?", "ft": "feet|foot", "us-ft": r"ftus|us.?(survey.)?(ft|feet|foot)"}


def name_columns(path: Path, header: Sequence[str] | None, given: Sequence[str] | None, sample: Array) -> list[str]:
    """A different name for each column. `sample` is the first rows, with NaN for what is not a number."""
    width = sample.shape[1]
    if not len(XYZ) <= width <= MAX_COLUMNS:
        raise InputError(f"{path} has {width:,} columns. Save it with a row for each point and 3 to {MAX_COLUMNS}.")
    if given:
        if len(given) != width:
            raise InputError(f"{path} has {width} columns, and --columns names {len(given)}. Write _ for each other.")
        spare = header if header and len(header) == width else [""] * width
        harmless = ["" if plain(name) in FIELD_NAMES else name for name in spare]
        names = [old if new == "_" else new for new, old in zip(given, harmless, strict=True)]
    elif header is None:
        if doubt := _doubt_about_first_three(sample):
            raise InputError(f"{path} does not name its {width} columns, and {doubt}. {REMEDY}")
        names = [*XYZ, *[""] * (width - len(XYZ))]
    elif len(header) != width:
        raise InputError(f"{path} has {len(header)} names in its header, but {width} columns. {REMEDY}")
    elif not names_coordinates(header):
        raise InputError(f"{path} has no x, y and z among its columns ({', '.join(header)[:100]}). {REMEDY}")
    else:
        names = list(header)
    return _distinct(names, path)


def units_in_names(path: Path, names: Sequence[str]) -> Units | None:
    """From a header such as `X (ft)`."""
    xy, _, z = (_unit_in(find_fields(names)[axis]) for axis in XYZ)
    if not xy and z not in (None, METRES_PER["m"]):
        raise InputError(f"{path} gives a unit for its heights but not for x and y. Give both with --units XY,Z.")
    return (xy, z or xy) if xy else None


def _unit_in(name: str) -> float | None:
    if not (match := UNIT_SUFFIX.search(name.lower())):
        return None
    text = (match[1] or match[2] or "").strip()
    return next(
        (size for unit, size in METRES_PER.items() if re.fullmatch(f"{unit}|{UNIT_SPELLINGS.get(unit, unit)}", text)),
        None,
    )


def _doubt_about_first_three(sample: Array) -> str | None:
    if sample.shape[1] == len(XYZ):
        return None
    first, second = sample[np.isfinite(sample[:, 1]), :2].T
    has_fractions = (np.modf(first)[0] != 0) & np.isfinite(first)
    counts_up = len(first) > 1 and (np.diff(first) == 1).all() and (first != second).any()
    if not has_fractions.any() and (counts_up or np.modf(second)[0].any() or np.isnan(first).all()):
        return "the first may number or name the points"
    return None


def _distinct(names: list[str], path: Path) -> list[str]:
    distinct: dict[str, str] = {}
    for number, name in enumerate(names, 1):
        if name.lower() in distinct and plain(name) in FIELD_NAMES:
            raise InputError(f"{path} has two columns named {name!r}. {REMEDY}")
        while not name or name.lower() in distinct:
            name = f"{name or 'column'}_{number}"
        distinct[name.lower()] = name
    return list(distinct.values())
