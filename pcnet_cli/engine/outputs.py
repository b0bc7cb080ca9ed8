"""Which file each input of a prediction goes to, and whether one that is there already may be replaced."""

import hashlib
import logging
import os
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from pcnet_cli.cloud import Array
from pcnet_cli.errors import InputError
from pcnet_cli.formats import (
    STAMPED,
    SUFFIXES,
    WRITABLE,
    Hints,
    Scan,
    check_output,
    find_scans,
    open_measurable,
    open_scan,
)
from pcnet_cli.stored import file_digest
from pcnet_cli.workspace import unwritable

log = logging.getLogger(__name__)

FALLBACK_SUFFIX = ".ply"
"""For inputs whose own format cannot be written. It keeps every point, exactly, with its other fields."""


@dataclass(frozen=True)
class Job:
    """One input and its output. An output's stamp is a digest of how it was made, then a checksum of its labels."""

    source: Scan
    target: Path

    @cached_property
    def source_digest(self) -> str:
        return file_digest(self.source.path)

    def origin(self, weights: str, options: object) -> str:
        reading = replace(self.source.hints, units=self.source.units, up=self.source.hints.up or "z")
        return hashlib.sha256(repr((weights, self.source_digest, reading, options)).encode()).hexdigest()[:32]

    def stamp(self, weights: str, options: object, labels: Array) -> str:
        return f"{self.origin(weights, options)} {_checksum([labels])}"

    def is_up_to_date(self, weights: Iterable[str], options: object, overwrite: bool) -> bool:
        """Whether one of these weights made the output. Refuses if something else did, unless it may be replaced."""
        if not self.target.exists():
            return False
        if self.target.suffix.lower() not in STAMPED:
            if not overwrite:
                raise InputError(f"{self.target} exists. Give another name, or --overwrite to replace it.")
            return False
        try:
            existing = open_scan(self.target)
            origin, _, checksum = (existing.stamp or "").partition(" ")
            if any(origin == self.origin(digest, options) for digest in weights):
                # Asked to overwrite, corrections by hand are undone too.
                return not overwrite or checksum == _checksum(chunk.codes for chunk in existing.chunks())
        except InputError:
            pass  # what cannot be read has no stamp
        if not overwrite:
            raise InputError(
                f"{self.target} exists and was not made from this input, model and options. "
                "Give another name, or --overwrite to replace it."
            )
        return False


def plan_jobs(inputs: list[Path], destination: str, suffix: str | None, hints: Hints) -> list[Job]:
    """One file goes to a file. Several, or a folder, go into a folder under their own names."""
    if hints.label_field:
        log.warning("--label-field is not used: predict reads no labels, and writes its own to `classification`.")
        hints = replace(hints, label_field=None)
    output, one_file = Path(destination), len(inputs) == 1 and not inputs[0].is_dir()
    if one_file and not output.is_dir() and not destination.endswith(("/", os.sep)) and (output.suffix or not suffix):
        if suffix and suffix != output.suffix.lower():
            raise InputError(f"{output} does not end in {suffix}. For one file, leave out --format.")
        jobs = [Job(open_measurable(inputs[0], hints), output)]
    else:
        jobs = _jobs_into_folder(inputs, output, suffix, hints)
    for job in jobs:
        check_output(job.target, job.source)
    return jobs


def _jobs_into_folder(inputs: list[Path], output: Path, suffix: str | None, hints: Hints) -> list[Job]:
    if output.suffix.lower() in SUFFIXES and not output.is_dir():
        raise InputError(f"Several scans cannot go into the one file {output}. Name a folder; --format sets the type.")
    jobs: dict[str, Job] = {}
    for given in inputs:
        targets = {path: _target(path, given, output, suffix) for path in find_scans(given, hints)}
        for path in _without_earlier_outputs(targets, given, output):
            job = Job(open_measurable(path, hints), targets[path])
            if (first := jobs.setdefault(str(job.target).casefold(), job)) is not job:
                raise InputError(f"{first.source.path} and {path} would both go to {job.target}. Label them apart.")
    if not jobs:
        raise InputError(f"{inputs[0]} holds only the outputs in {output}. Name the scans to label.")
    sources = {job.source.path.resolve() for job in jobs.values()}
    if clashes := [job.target for job in jobs.values() if job.target.resolve() in sources]:
        raise InputError(f"{clashes[0]} is one of the inputs. Give the output another folder.")
    for folder in {job.target.parent for job in jobs.values()}:
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise unwritable(folder, error) from error
    return list(jobs.values())


def _target(path: Path, given: Path, output: Path, suffix: str | None) -> Path:
    own_suffix = path.suffix if path.suffix.lower() in WRITABLE else FALLBACK_SUFFIX
    return (output / (path.relative_to(given) if given.is_dir() else path.name)).with_suffix(suffix or own_suffix)


def _without_earlier_outputs(targets: dict[Path, Path], given: Path, output: Path) -> list[Path]:
    """The output folder may lie inside the input's. Text has no stamp, and is known by the input it is named after."""
    if given.resolve() not in output.resolve().parents:
        return list(targets)
    inside = {path for path in targets if output.resolve() in path.resolve().parents}
    stems = {target.resolve().with_suffix("") for path, target in targets.items() if path not in inside}

    def is_output(path: Path) -> bool:
        if path.suffix.lower() in STAMPED:
            return bool(open_scan(path).stamp)
        return path.suffix.lower() in WRITABLE and path.resolve().with_suffix("") in stems

    return [path for path in targets if not (path in inside and is_output(path))]


def _checksum(parts: Iterable[Array | None]) -> str:
    checksum = 0
    for codes in parts:
        checksum = zlib.crc32(np.ascontiguousarray([] if codes is None else codes, "<i4").data, checksum)
    return f"{checksum:08x}"
