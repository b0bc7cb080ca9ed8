"""Who labels the tiles: threads of this process, or the workers of a cluster."""

import threading
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from pathlib import Path
from typing import Protocol

from pcnet_cli.engine.labelling.outputs import Job
from pcnet_cli.engine.labelling.prediction import Labelled, label_file
from pcnet_cli.engine.labelling.trial import seconds_per_point
from pcnet_cli.engine.model import Model
from pcnet_cli.progress import LABELLING, Advance
from pcnet_cli.workers import helpers_for_files

TILES_PER_PROCESS = 2
"""One is labelled while the other is read or written."""


class Crew(Protocol):
    models: list[Model]

    @property
    def at_once(self) -> int:
        """How many tiles it wants to have in hand."""

    def label(self, job: Job, scratch: Path, advance: Advance) -> Future[Labelled]:
        """`advance` hears of the job's points, however it ends."""

    def seconds_per_point(self, model: Model, spacing: float) -> float: ...

    def close(self) -> None:
        """Give up whatever is under way."""


class Local:
    def __init__(self, models: list[Model]) -> None:
        self.models, self.at_once = models, TILES_PER_PROCESS if helpers_for_files() else 1
        self._pool, self._stopped = ThreadPoolExecutor(self.at_once), threading.Event()

    def label(self, job: Job, scratch: Path, advance: Advance) -> Future[Labelled]:
        return self._pool.submit(self._label, job, scratch, advance)

    def seconds_per_point(self, model: Model, spacing: float) -> float:
        return seconds_per_point(model, spacing)

    def close(self) -> None:
        self._stopped.set()
        self._pool.shutdown(cancel_futures=True)

    def _label(self, job: Job, scratch: Path, advance: Advance) -> Labelled:
        left = job.source.count

        def start(stage: str, total: int) -> Advance:
            def report(done: int) -> None:
                nonlocal left
                if self._stopped.is_set():
                    raise CancelledError
                if stage == LABELLING:
                    left -= (points := job.source.count * done // total)
                    advance(points)

            return report

        try:
            return label_file(self.models, job, scratch, start)
        finally:
            advance(left)
