"""What every format's reader offers."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Self

import numpy as np

from pcnet_cli.cloud import Array, Box, Cloud
from pcnet_cli.errors import InputError
from pcnet_cli.formats.fields import plain
from pcnet_cli.formats.hints import UNDOING, Hints, z_up
from pcnet_cli.formats.units import METRES, Units

log = logging.getLogger(__name__)

CHUNK = 1_000_000
MAX_LOADED = 2**30
"""Bytes, for a file that cannot be read in chunks."""
MAX_SHAPE_POINTS = 10_000_000
OVERSTATED = "its header claims more than the file can hold"


class Scan(ABC):
    """A point cloud on disk. It holds no open file, and can be read any number of times."""

    count: int
    format: str
    """For people, such as "LAZ 1.4, point format 6"."""
    stamp: str | None = None
    """What pcnet recorded, if it wrote this file."""
    asprs: bool = False
    """Whether the codes are those of LAS."""
    in_degrees: bool = False
    is_mesh: bool = False
    """Whether it has faces. Its points are then its vertices."""
    has_labels: bool = True
    takes_columns: bool = False
    """Whether --columns applies to its format."""

    def __init__(self, path: Path, hints: Hints) -> None:
        self.path, self.hints = path, hints
        self.names: dict[int, str] = {}
        with self.reading():
            self._first_state = self._state()
            stated_units = self.read_header()
        if hints.columns and not self.takes_columns:
            log.warning("%s names its own fields, so --columns is not used for it.", path)
        known_units = None if self.in_degrees else hints.units or stated_units
        self.units = known_units or METRES
        self.units_known = known_units is not None

    @abstractmethod
    def read_header(self) -> Units | None:
        """Fill in the attributes, and return the units that the file states."""

    @abstractmethod
    def chunks_in_file_units(self) -> Iterator[Cloud]:
        """The points of each of `spans()`, in new arrays."""

    @property
    def crs(self) -> str | None:
        """The name of the coordinate system, for people."""
        return None

    @property
    def crs_identity(self) -> str | None:
        return None

    @property
    def stated_box(self) -> Box | None:
        """In the frame of `chunks()`, if the header tells it credibly."""
        return None

    @property
    def record_size(self) -> int:
        """About how many bytes a point takes, uncompressed."""
        return self.path.stat().st_size // self.count

    def chunks(self) -> Iterator[Cloud]:
        """The points in metres, z up and in file order, at most CHUNK at a time."""
        (xy, z), up, crs = self.units, self.hints.up or "z", self.crs_identity
        for stored in self.chunks_in_file_units():
            with np.errstate(invalid="ignore"):  # any arithmetic on a signalling NaN warns
                normals = None if stored.normals is None else z_up(stored.normals, up)
                cloud = replace(stored, xyz=z_up(stored.xyz, up), normals=normals, crs=crs)
                if self.units != METRES:
                    cloud.xyz[:] *= (xy, xy, z)
            yield cloud
        self.require_unchanged()

    def decoded_once(self, copy: Path) -> Self:
        """The same scan. If its format is slow to decode, it leaves a plain copy to read the next time."""
        return self

    def without(self, *fields: str) -> Self:
        """The same scan, whose chunks may lack these fields of Cloud if that makes them faster to read."""
        return self

    def in_file_frame(self, xyz: Array) -> Array:
        """(N, 3) coordinates of `chunks()`, back in the file's own axes and units."""
        (xy, z), up = self.units, self.hints.up or "z"
        return z_up(xyz / (xy, xy, z), UNDOING[up])

    def triangles(self) -> Array:
        """(F, 3) indices of points, unchecked."""
        return np.empty((0, 3), np.int64)

    def spans(self) -> Iterator[slice]:
        """Which of the file's points each chunk holds."""
        for start in range(0, self.count, CHUNK):
            yield slice(start, min(start + CHUNK, self.count))

    def chosen_label_field(self, names: Sequence[str]) -> str | None:
        """Which of the file's fields --label-field means."""
        if (asked := self.hints.label_field) is None or asked in names:
            return asked
        if len(alike := [name for name in names if plain(name) == plain(asked)]) != 1:
            raise InputError(f"{self.path} has no field {asked!r}. Give --label-field one of {', '.join(names)}.")
        return alike[0]

    def require_loadable(self, what: str, size: int | None = None) -> None:
        if (size or self.path.stat().st_size) > MAX_LOADED:
            raise InputError(
                f"{self.path} is too large: {what} is loaded whole, and may take up to {MAX_LOADED / 2**30:g} GiB. "
                "Split it, or convert it to LAZ or to a binary PLY file of points."
            )

    def require_shape_size(self) -> None:
        if self.count > MAX_SHAPE_POINTS:
            raise InputError(
                f"{self.path} has {self.count:,} points, and a shape may have {MAX_SHAPE_POINTS:,}. "
                "Thin it or, if it is a survey, use a model of scans."
            )

    def require_compressible(self) -> None:  # noqa: B027
        """Refuse what LAZ would not keep."""

    def require_lengths(self) -> None:
        if self.in_degrees:
            raise InputError(
                f"{self.path} is in degrees ({self.crs or 'longitude and latitude'}), and pcnet needs lengths. "
                "Reproject it first, for example to its UTM zone."
            )

    def require_unchanged(self) -> None:
        """Its header may have been read hours ago."""
        with self.reading():
            if self._state() != self._first_state:
                raise InputError(f"{self.path} changed while pcnet was using it. Repeat the command.")

    def _state(self) -> tuple[int, int]:
        return (status := self.path.stat()).st_size, status.st_mtime_ns

    def damaged(self, cause: str) -> InputError:
        return InputError(f"{self.path} is cut short or damaged ({cause}). Copy or export it again.")

    def misnamed(self, expected: str) -> InputError:
        return InputError(f"{self.path} is not {expected} file. Give it the extension of its real format.")

    def without_positions(self) -> InputError:
        return InputError(f"{self.path} has no point with finite coordinates. Export it again.")

    def require_points(self, found: int, expected: int) -> None:
        if found < expected:
            raise self.damaged(f"it ends after {found:,} of its {self.count:,} points")

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Turn whatever a parser raises on a bad file into an InputError."""
        try:
            yield
        except (InputError, MemoryError):
            raise
        except OSError as error:
            raise InputError(
                f"Cannot read {self.path}: {error.strerror or error}. Check the file and its drive."
            ) from error
        except BaseException as error:
            # A panic in Rust is not an Exception, and its class cannot be imported.
            if isinstance(error, Exception) or type(error).__name__ == "PanicException":
                raise self.damaged(str(error).rstrip(".")) from error
            raise
