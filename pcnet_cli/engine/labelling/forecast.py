"""What to expect of labelling many files, before it starts."""

import logging
import math
import shutil
from contextlib import suppress

from pcnet_cli.datasets.survey import survey
from pcnet_cli.engine.labelling.choice import first_that_fits
from pcnet_cli.engine.labelling.crew import Crew
from pcnet_cli.engine.labelling.outputs import Job
from pcnet_cli.engine.model import Model
from pcnet_cli.errors import InputError
from pcnet_cli.formats import Scan

log = logging.getLogger(__name__)

WORTH_A_TRIAL = 2_000_000
"""Points, times votes."""
# In bytes per point.
SPILLED, TEXT_ROW, CONFIDENCE = 56, 70, 4
COMPRESSION = 5


def likely_model(models: list[Model], jobs: list[Job]) -> Model:
    """By the first points of a typical file."""
    if len(models) > 1:
        with suppress(InputError):
            first = next((scan := _typical(jobs)).chunks())
            found = survey([first], len(first))
            return first_that_fits(models, found, found, scan.path, force=True)
    return models[0]


def note_forecast(jobs: list[Job], model: Model, scratch: int, crew: Crew) -> None:
    points, output = sum(job.source.count for job in jobs), sum(map(_output_size, jobs))
    time = _time(points * jobs[0].options.votes, _typical(jobs), model, crew)
    log.info("%s", f"Expect {points:,} points, {time}, {_size(output)} of output and {_size(scratch)} of scratch.")
    if (free := shutil.disk_usage(folder := jobs[0].target.parent).free) < output + scratch:
        log.warning("%s has only %s free. If that runs out, make room and run this again.", folder, _size(free))


def scratch_size(scan: Scan) -> int:
    return scan.count * (SPILLED + scan.record_size * (scan.path.suffix.lower() == ".laz"))


def _typical(jobs: list[Job]) -> Scan:
    return sorted((job.source for job in jobs), key=lambda scan: scan.count)[len(jobs) // 2]


def _time(points: int, typical: Scan, model: Model, crew: Crew) -> str:
    if model.parts:
        return "a moment for each file"
    if points < WORTH_A_TRIAL:
        return "under a minute"
    spacing = model.card.trained_on.spacing
    if box := typical.stated_box:
        spacing = min(2 * spacing, math.sqrt((box[2] - box[0]) * (box[3] - box[1]) / typical.count))
    seconds = points * crew.seconds_per_point(model, spacing)
    unit, length = ("hours", 3600) if seconds > 7200 else ("minutes", 60) if seconds > 120 else ("seconds", 1)
    return f"about {float(f'{seconds / length:.2g}'):,.0f} {unit}"


def _output_size(job: Job) -> int:
    scan, suffix = job.source, job.target.suffix.lower()
    if suffix == scan.path.suffix.lower():
        size = scan.path.stat().st_size
    else:
        size = scan.count * {".laz": scan.record_size // COMPRESSION, ".las": scan.record_size}.get(suffix, TEXT_ROW)
    return size + scan.count * CONFIDENCE * job.options.confidence


def _size(count: int) -> str:
    return f"{count / 1e9:,.1f} GB" if count > 1e9 else f"{math.ceil(count / 1e6)} MB"
