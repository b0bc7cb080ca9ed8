"""Labels a file in three passes: spill the points into cells, label block by block, stream the source out again."""

import hashlib
import logging
import os
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from filelock import FileLock, Timeout

from pcnet_cli.atomic import scratch_path
from pcnet_cli.classes import Classes, name_of_code
from pcnet_cli.cloud import UNLABELLED, Array
from pcnet_cli.datasets.survey import count_values
from pcnet_cli.engine.descriptions import Facts, class_rows
from pcnet_cli.engine.fit import context_of
from pcnet_cli.engine.labelling.choice import first_that_fits
from pcnet_cli.engine.labelling.outputs import Job
from pcnet_cli.engine.model import Model
from pcnet_cli.engine.spill import Labels, Spill
from pcnet_cli.errors import InputError
from pcnet_cli.formats import Scan, check_output, read_shape, write_labelled
from pcnet_cli.progress import Progress, silent, tracked

log = logging.getLogger(__name__)

Announce = Callable[[str, Model], None]
"""Hears what is about to be done, and by which model."""

RECORDS_FILE = "records"
COMPUTING = threading.Lock()
"""One file's blocks keep all threads busy. Meanwhile another can be read or written."""


@dataclass(frozen=True)
class Labelled:
    source: Path
    target: Path
    model: str | None = None
    """None if the output was up to date, or has failed."""
    points: dict[tuple[int, str], int] | None = None
    """By code and class name."""
    error: str | None = None


def label_alone(models: list[Model], job: Job, announce: Announce, progress: Progress = silent) -> Labelled:
    is_needed = may_be_needed(models, job)
    with scratch_path(job.target) as scratch:
        if not is_needed:
            return Labelled(job.source.path, job.target)
        return label_file(models, job, scratch, progress, announce)


def may_be_needed(models: list[Model], job: Job) -> bool:
    """Refuses or skips whatever it can without reading any points."""
    source = job.source
    check_output(job.target, source, models[0].card.written if len(models) == 1 else None)
    if all(model.parts for model in models):
        source.require_shape_size()
    if job.options.keep and not source.has_labels:
        raise InputError(f"{source.path} has no labels to keep. Leave out --keep.")
    may_be_outranked = len(models) > 1 and models[0].card.trained_on.is_sample
    if not may_be_outranked and job.is_up_to_date([models[0].digest]):
        return False
    if not job.options.overwrite:
        job.is_needed(model.digest for model in models)
    return True


def label_file(
    models: list[Model], job: Job, scratch: Path, progress: Progress = silent, announce: Announce | None = None
) -> Labelled:
    """With the first of the models that fits. Jobs that share a scratch folder read each tile only once."""
    source, options, spills = job.source, job.options, _spills(job, scratch, progress)
    alone = spills.pop(source)
    spill = replace(alone, scan=replace(alone.scan, neighbours=tuple(other.scan for other in spills.values())))
    model = first_that_fits(models, alone.scan.survey, spill.scan.setting, source.path, options.force)
    if not job.is_needed([model.digest]):
        return Labelled(source.path, job.target)
    classes = _with_kept(model.card.written, options.keep, alone)
    check_output(job.target, source, classes)
    category, surface = model.category_named(options.category), partial(read_shape, source.path, source.hints)
    if announce:
        announce(f"Labelling {source.path}", model)
        note_units([source], model)
    with COMPUTING:
        labels = model.label(spill if context_of(model.card) else alone, surface, options.votes, category, progress)

    labels = replace(labels, keep=options.keep)
    counts = Counter(dict.fromkeys(model.parts[category] if category else classes.legend, 0))
    stamp = replace(job, neighbours=tuple(spills)).stamp(model.digest, _counted(labels, source, counts))
    if not job.is_needed([model.digest]):  # it may have been written meanwhile
        return Labelled(source.path, job.target)
    copied, advance = source.decoded_once(alone.folder / RECORDS_FILE), progress("Writing", source.count)

    def refuse_if_taken() -> object:
        return options.overwrite or job.is_needed([model.digest])

    write_labelled(copied, job.target, labels, classes, stamp, options.confidence, advance, refuse_if_taken)
    for file in (alone.folder / RECORDS_FILE, labels.verdicts.path):  # its neighbours need only the rest
        file.unlink(missing_ok=True)
    names = classes.legend
    for code in counts.keys() - names.keys():
        names[code] = "no position" if code == UNLABELLED else f"{name_of_code(code, source.asprs)} (kept)"
    return Labelled(source.path, job.target, model.name, {(code, names[code]): n for code, n in counts.items()})


def spill_folder(scratch: Path, scan: Scan) -> Path:
    return scratch / hashlib.sha256(os.fsencode(scan.path)).hexdigest()[:16]


def note_units(scans: list[Scan], model: Model) -> None:
    if not model.parts and (unknown := [scan.path for scan in scans if not scan.units_known]):
        others = f", nor do {len(unknown) - 1:,} more" * (len(unknown) > 1)
        log.info("%s states no unit%s: taking metres. --units sets another.", unknown[0], others)


def summary(files: list[Labelled]) -> Facts:
    points: Counter[tuple[int, str]] = Counter()
    for file in files:
        points.update(file.points)
    total = points.total()
    return {
        "models": sorted({file.model for file in files if file.model}),
        "points": total,
        "written": [str(file.target) for file in files if file.model],
        "up_to_date": [str(file.target) for file in files if not (file.model or file.error)],
        "failed": {str(file.source): file.error for file in files if file.error},
        "classes": {name: row | {"share": row["points"] / total} for name, row in class_rows(points).items()},
    }


def _spills(job: Job, scratch: Path, progress: Progress) -> dict[Scan, Spill]:
    """Of the source and of the neighbours that can be read. Those that another job is reading are left for last."""
    scans, found = (job.source, *job.neighbours), dict[Scan, Spill | None]()
    for seconds in (0, -1):
        for scan in (scan for scan in scans if scan not in found):
            folder = spill_folder(scratch, scan)
            try:
                with suppress(Timeout), FileLock(folder.with_suffix(".lock"), seconds):
                    found[scan] = _spill(scan, folder, progress)
            except InputError:
                if scan is job.source:
                    raise
                log.warning("%s gets no context from %s, which cannot be read.", job.source.path, scan.path)
                found[scan] = None
    return {scan: spill for scan in scans if (spill := found[scan])}


def _spill(scan: Scan, folder: Path, progress: Progress) -> Spill:
    if Spill.is_in(folder):
        return Spill.open(str(scan.path), folder)
    chunks = tracked(scan.decoded_once(folder / RECORDS_FILE).chunks(), progress("Reading", scan.count))
    return Spill.of(chunks, scan.count, str(scan.path), folder)


def _with_kept(classes: Classes, keep: tuple[int, ...], spill: Spill) -> Classes:
    survey = spill.scan.survey
    kept = {code: survey.names.get(code) or name_of_code(code, survey.asprs) for code in keep if code in survey.codes}
    new = {code: name for code, name in kept.items() if code not in classes.legend}
    return Classes.of_legend(classes.legend | new) if new else classes


def _counted(labels: Labels, source: Scan, counts: Counter[int]) -> Iterator[Array]:
    for span in source.spans():
        counts.update(count_values(codes := labels[span].labels))
        yield codes
