"""Labels many files. One that fails does not stop the rest."""

import logging
import os
import shutil
from collections import Counter, deque
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from pcnet_cli.atomic import scratch_path, unwritable
from pcnet_cli.engine.fit import context_of
from pcnet_cli.engine.labelling.crew import Crew
from pcnet_cli.engine.labelling.forecast import likely_model, note_forecast, scratch_size
from pcnet_cli.engine.labelling.neighbourhood import in_bands
from pcnet_cli.engine.labelling.outputs import Job
from pcnet_cli.engine.labelling.planning import Plan
from pcnet_cli.engine.labelling.prediction import Announce, Labelled, may_be_needed, note_units, spill_folder
from pcnet_cli.engine.model import Model
from pcnet_cli.errors import InputError
from pcnet_cli.progress import LABELLING, Advance, Progress
from pcnet_cli.wording import first_few

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Assignment:
    job: Job
    scratch: Path
    """Its band's. A tile beside a band is read again for it, so that scratch does not grow with the survey."""

    @property
    def spills(self) -> dict[Path, int]:
        """The folders that it works from, and about how many bytes each takes."""
        scans = self.job.source, *self.job.neighbours
        return {spill_folder(self.scratch, scan): scratch_size(scan) for scan in scans}


def label_tiles(
    plan: Plan, models: list[Model], hire: Callable[[list[Model]], Crew], announce: Announce, progress: Progress
) -> list[Labelled]:
    files = [_failed(source, target, error) for source, target, error in plan.refused]
    if not plan.jobs:
        return files
    writable = (job.target for job in plan.jobs if os.access(job.target.parent, os.W_OK))
    with scratch_path(next(writable, plan.jobs[0].target)) as scratch:
        tasks, reach = list[Assignment](), max(context_of(model.card) for model in models)
        bands, advance = in_bands(plan.jobs, reach, progress), progress("Checking", len(plan.jobs))
        for number, band in enumerate(bands):
            for job in band:
                try:
                    if may_be_needed(models, job):
                        tasks.append(Assignment(job, scratch / str(number)))
                    else:
                        files.append(Labelled(job.source.path, job.target))
                except InputError as error:
                    files.append(_failed(job.source.path, job.target, error))
                advance(1)
        if tasks:
            with closing(hire(models)) as crew:
                files += _label(tasks, crew, announce, progress)
    skipped = {file.target for file in files if not (file.model or file.error)}
    _warn_of_seams([job for band in bands for job in band if job.target in skipped])
    return sorted(files, key=lambda file: file.source)


def _warn_of_seams(skipped: list[Job]) -> None:
    if seamed := [str(job.target) for job in skipped if job.lacked_neighbours()]:
        log.warning(
            "Labelled before a neighbour was there, so a seam may show: %s. Delete those and repeat the command. "
            "--overwrite redoes them too, but undoes corrections by hand in any tile.",
            first_few(seamed, 3),
        )


def _label(tasks: list[Assignment], crew: Crew, announce: Announce, progress: Progress) -> Iterator[Labelled]:
    jobs = [task.job for task in tasks]
    model = likely_model(crew.models, jobs)
    announce(f"Labelling {f'{len(jobs):,} scans' if len(jobs) > 1 else jobs[0].source.path}", model)
    note_forecast(jobs, model, _peak_scratch(tasks, crew.at_once), crew)
    note_units([job.source for job in jobs], model)
    unannounced = {other.name: other for other in crew.models if other is not model}
    advance = progress(LABELLING, sum(job.source.count for job in jobs))
    for done, file in enumerate(_outcomes(tasks, crew, advance), 1):
        if file.model in unannounced:
            announce(f"Labelled {file.source}", unannounced.pop(file.model))
        if not file.error:
            log.info("%d of %d: %s%s", done, len(tasks), file.target, "" if file.model else " is up to date")
        yield file


def _outcomes(tasks: list[Assignment], crew: Crew, advance: Advance) -> Iterator[Labelled]:
    """A spill is removed as soon as the last task that needs it has ended."""
    waiting, running = deque(tasks), dict[Future[Labelled], Assignment]()
    users = Counter(folder for task in tasks for folder in task.spills)
    while waiting or running:
        for _ in range(min(len(waiting), crew.at_once - len(running))):
            task = waiting.popleft()
            running[crew.label(task.job, task.scratch, advance)] = task
        # Workers may join meanwhile, and on Windows Ctrl-C does not end a wait.
        for future in wait(running, 1, FIRST_COMPLETED).done:
            task = running.pop(future)
            for folder in task.spills:
                users[folder] -= 1
                if not users[folder]:
                    shutil.rmtree(folder, ignore_errors=True)
            error = future.exception()
            yield _failed(task.job.source.path, task.job.target, error) if error else future.result()


def _peak_scratch(tasks: list[Assignment], at_once: int) -> int:
    last = {folder: turn + at_once for turn, task in enumerate(tasks) for folder in task.spills}
    live, peak = dict[Path, int](), 0
    for turn, task in enumerate(tasks):
        live = {folder: size for folder, size in live.items() if last[folder] > turn} | task.spills
        peak = max(peak, sum(live.values()))
    return peak


def _failed(source: Path, target: Path, error: BaseException) -> Labelled:
    if isinstance(error, OSError):
        error = unwritable(target, error)
    elif not isinstance(error, InputError):
        error = InputError(f"{source} could not be labelled: {error!r}. Try it alone, with fewer --threads.")
    log.error("%s", error)
    return Labelled(source, target, error=str(error))
