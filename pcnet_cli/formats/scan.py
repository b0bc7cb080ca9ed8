"""What every format's reader offers."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pcnet_cli.cloud import Cloud
from pcnet_cli.errors import InputError
from pcnet_cli.formats.hints import Hints
from pcnet_cli.formats.units import METRES, Units

CHUNK = 1_000_000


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

    def __init__(self, path: Path, hints: Hints) -> None:
        self.path, self.hints = path, hints
        with self.reading():
            stated_units = self.read_header()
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

    def chunks(self) -> Iterator[Cloud]:
        """The points in metres and in file order, at most CHUNK at a time."""
        xy, z = self.units
        for cloud in self.chunks_in_file_units():
            if self.units != METRES:
                cloud.xyz[:] *= (xy, xy, z)
            yield cloud

    def spans(self) -> Iterator[slice]:
        """Which of the file's points each chunk holds."""
        for start in range(0, self.count, CHUNK):
            yield slice(start, min(start + CHUNK, self.count))

    def require_lengths(self) -> None:
        if self.in_degrees:
            raise InputError(
                f"{self.path} is in degrees ({self.crs or 'longitude and latitude'}), and pcnet needs lengths. "
                "Reproject it first, for example to its UTM zone."
            )

    def damaged(self, cause: str) -> InputError:
        return InputError(f"{self.path} is cut short or damaged ({cause}). Copy or export it again.")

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
            raise InputError(f"Cannot read {self.path}: {error.strerror}. Check the file and its drive.") from error
        except BaseException as error:
            # A panic in Rust is not an Exception, and its class cannot be imported.
            if isinstance(error, Exception) or type(error).__name__ == "PanicException":
                raise self.damaged(str(error).rstrip(".")) from error
            raise
