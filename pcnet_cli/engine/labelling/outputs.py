"""One input and its output, and whether an output that is there already may be replaced."""

import hashlib
import zlib
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from pcnet_cli.cloud import Array
from pcnet_cli.errors import InputError
from pcnet_cli.formats import STAMPED, Scan, open_scan
from pcnet_cli.stored import file_digest


@dataclass(frozen=True)
class Options:
    votes: int = 1
    confidence: bool = True
    overwrite: bool = False
    force: bool = False
    category: str | None = None
    keep: tuple[int, ...] = ()

    @property
    def shaping_the_output(self) -> tuple[object, ...]:
        return self.votes, self.confidence, (self.category or "").casefold(), sorted(set(self.keep))


@dataclass(frozen=True)
class Job:
    """An output's stamp is a digest of how it was made, a checksum of its labels, and its neighbours' points."""

    source: Scan
    target: Path
    options: Options
    neighbours: tuple[Scan, ...] = ()

    @cached_property
    def source_digest(self) -> str:
        with self.source.reading():
            return file_digest(self.source.path)

    def origin(self, weights: str) -> str:
        reading = replace(self.source.hints, units=self.source.units, up=self.source.hints.up or "z")
        making = weights, self.source_digest, reading, self.options.shaping_the_output
        return hashlib.sha256(repr(making).encode()).hexdigest()[:32]

    def stamp(self, weights: str, labels: Iterable[Array | None]) -> str:
        checksum = 0
        for codes in labels:
            checksum = zlib.crc32(np.ascontiguousarray([] if codes is None else codes, "<i4").data, checksum)
        return f"{self.origin(weights)} {checksum:08x} {sum(scan.count for scan in self.neighbours)}"

    def is_up_to_date(self, weights: Iterable[str]) -> bool:
        """Whether one of these weights made the output."""
        if not self.target.exists() or self.target.suffix.lower() not in STAMPED:
            return False
        try:
            existing = open_scan(self.target)
            for digest in weights:
                if existing.stamp and existing.stamp.startswith(self.origin(digest)):
                    # Asked to overwrite, corrections by hand are undone too, and new neighbours are taken in.
                    labels = (chunk.codes for chunk in existing.chunks())
                    return not self.options.overwrite or existing.stamp == self.stamp(digest, labels)
        except InputError:
            pass  # what cannot be read has no stamp
        return False

    def lacked_neighbours(self) -> bool:
        """Whether the output, which is up to date, was made with less context than there is now."""
        with suppress(InputError):  # someone may have moved or edited it during the run
            if stamp := open_scan(self.target).stamp:
                return int(stamp.rpartition(" ")[2]) < sum(scan.count for scan in self.neighbours)
        return False

    def is_needed(self, weights: Iterable[str]) -> bool:
        """False if one of these weights made the output. Refuses if something else did, unless it may be replaced."""
        if self.is_up_to_date(weights):
            return False
        if self.target.exists() and not self.options.overwrite:
            try:
                self.target.open("rb").close()
            except OSError as error:  # it may be up to date and corrected by hand: --overwrite would be bad advice
                remedy = "Close it, or check its rights."
                raise InputError(f"Cannot read {self.target}: {error.strerror}. {remedy}") from error
            cause = " and was not made from this input, model and options" * (self.target.suffix.lower() in STAMPED)
            raise InputError(f"{self.target} exists{cause}. Give another name, or --overwrite to replace it.")
        return True
