"""What the user says about files, where the files themselves do not."""

from dataclasses import dataclass
from typing import Literal, Self

from pcnet_cli.cloud import Array
from pcnet_cli.errors import InputError
from pcnet_cli.formats.fields import names_coordinates
from pcnet_cli.formats.units import Units, parse_units

Up = Literal["z", "y", "-y"]
UPS: tuple[Up, ...] = ("z", "y", "-y")
UNDOING: dict[Up, Up] = {"z": "z", "y": "-y", "-y": "y"}
"""What to give `z_up` to turn points back."""


@dataclass(frozen=True)
class Hints:
    """None leaves it to the file."""

    units: Units | None = None
    up: Up | None = None
    columns: tuple[str, ...] | None = None
    label_field: str | None = None

    @classmethod
    def parse(
        cls, units: str | None = None, up: str | None = None, columns: str | None = None, label_field: str | None = None
    ) -> Self:
        """From the texts of --units, --up, --columns and --label-field."""
        axis = next((known for known in UPS if up and known == up.lower()), None)
        if up is not None and axis is None:
            raise InputError(f"Cannot read --up {up!r}. Give one of {', '.join(UPS)}.")
        names = None if columns is None else tuple(name.strip() for name in columns.split(","))
        if names is not None and not (all(names) and names_coordinates(names)):
            raise InputError(
                f"Cannot read --columns {columns!r}. Name each column, x, y and z among them: x,y,z,_,label."
            )
        return cls(None if units is None else parse_units(units), axis, names, label_field)


NO_HINTS = Hints()


def z_up(vectors: Array, up: Up) -> Array:
    """(N, 3) points or normals, turned so that z is up. Swapping two axes alone would mirror them."""
    if up == "z":
        return vectors
    turned = vectors[:, (0, 2, 1)]
    turned[:, 1 if up == "y" else 2] *= -1
    return turned
