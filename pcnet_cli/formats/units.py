"""Units of length."""

from pcnet_cli.errors import InputError

Units = tuple[float, float]
"""Metres per file unit, horizontally and vertically."""

METRES: Units = (1.0, 1.0)
METRES_PER = {"m": 1.0, "cm": 0.01, "mm": 0.001, "ft": 0.3048, "us-ft": 1200 / 3937}


def parse_units(text: str) -> Units:
    """Read `XY[,Z]`, such as `ft` or `m,us-ft`."""
    names = [name.strip() for name in text.lower().split(",")]
    if len(names) > 2 or not all(name in METRES_PER for name in names):
        raise InputError(f"Cannot read --units {text!r}. Give one of {', '.join(METRES_PER)}, or two as XY,Z.")
    return METRES_PER[names[0]], METRES_PER[names[-1]]


def units_to_text(units: Units) -> str:
    """The form in which an output file records its units."""
    return " ".join(map(str, units))


def units_from_text(text: str) -> Units:
    xy, z = text.split()
    return float(xy), float(z)
