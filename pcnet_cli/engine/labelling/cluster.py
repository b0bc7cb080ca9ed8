"""Sends tiles to a Dask cluster. Its workers must have pcnet, and see the same files under the same paths."""

import asyncio
import logging
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch

from pcnet_cli.engine.devices import choose_device, reuse_freed_memory
from pcnet_cli.engine.labelling.crew import TILES_PER_PROCESS
from pcnet_cli.engine.labelling.outputs import Job
from pcnet_cli.engine.labelling.prediction import COMPUTING, Labelled, label_file
from pcnet_cli.engine.labelling.trial import seconds_per_point
from pcnet_cli.engine.model import Model
from pcnet_cli.errors import InputError
from pcnet_cli.progress import Advance
from pcnet_cli.workspace import BUNDLED_MODEL

log = logging.getLogger(__name__)

CONNECT_SECONDS = 10
LOGGER = "pcnet_cli"


@dataclass(frozen=True)
class Setup:
    """What a worker needs to know, besides the job."""

    models: tuple[tuple[Path | None, str], ...]
    """Each one's file, or None for the worker's own bundled one, and its digest."""
    device: str
    threads: int | None


class Cluster:
    def __init__(self, address: str, device: str, threads: int | None, models: list[Model]) -> None:
        try:
            from distributed import Client
        except ImportError as error:
            raise InputError('--scheduler needs Dask. Run: pip install "dask[distributed]"') from error
        try:
            asyncio.run(asyncio.wait_for(_greet(address), CONNECT_SECONDS))
            self._client: Any = Client(address, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"No Dask scheduler answers at {address}. Give the address that it prints.") from error
        files = tuple((None if model.is_bundled else model.path.resolve(), model.digest) for model in models)
        self.models, self._setup, self._address = models, Setup(files, device, threads), address
        self._executor = self._client.get_executor(pure=False)
        self._client.forward_logging(LOGGER)
        if not self._client.nthreads():
            log.info("Waiting for a worker to join %s.", address)

    @property
    def at_once(self) -> int:
        try:
            workers = self._client.nthreads()
        except (OSError, RuntimeError) as error:
            raise InputError(f"The scheduler at {self._address} is gone. Start it, and run this again.") from error
        return sum(min(threads, TILES_PER_PROCESS) for threads in workers.values()) or 1

    def label(self, job: Job, scratch: Path, advance: Advance) -> Future[Labelled]:
        future: Future[Labelled] = self._executor.submit(_label, self._setup, job, scratch)
        future.add_done_callback(lambda _: advance(job.source.count))
        return future

    def seconds_per_point(self, model: Model, spacing: float) -> float:
        one: float = self._executor.submit(_try, self._setup, self.models.index(model), spacing).result()
        return one / max(1, len(self._client.nthreads()))

    def close(self) -> None:
        with suppress(OSError):
            self._client.unforward_logging(LOGGER)
        self._client.close()


async def _greet(address: str) -> None:
    """A Client would wait for ever on a port where something else listens, such as the dashboard."""
    from distributed.comm.core import connect

    await (await connect(address)).close()


def _label(setup: Setup, job: Job, scratch: Path) -> Labelled:
    return label_file(_ready(setup), job, scratch)


def _try(setup: Setup, model: int, spacing: float) -> float:
    return seconds_per_point(_ready(setup)[model], spacing)


def _ready(setup: Setup) -> list[Model]:
    from distributed import get_worker

    with COMPUTING:
        torch.get_num_threads()  # torch sets a thread's count on first use, which must not come after ours
        torch.set_num_threads(setup.threads or get_worker().state.nthreads)
        return _models(setup)


@lru_cache(1)
def _models(setup: Setup) -> list[Model]:
    reuse_freed_memory()  # Dask has its workers hand memory back at once, which halves their speed
    models = []
    for path, digest in setup.models:
        path = path or BUNDLED_MODEL
        if not path.is_file() or (model := Model(path, choose_device(setup.device))).digest != digest:
            raise InputError(f"A worker does not see the model {path}. All need the same pcnet and the same files.")
        models.append(model)
    return models
