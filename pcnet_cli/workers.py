"""Runs jobs ahead in threads. Never in forked processes: LAZ reading hangs there, and OpenMP aborts."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Job = TypeVar("Job")
Result = TypeVar("Result")


def helpers_for_files() -> int:
    """More would only wait for the reader."""
    return 0 if os.environ.get("OMP_NUM_THREADS") == "1" else 2


def map_ahead(
    work: Callable[[Job], Result], jobs: Iterable[Job], threads: int, start: Callable[[], None] | None = None
) -> Generator[Result, None, None]:
    """`map(work, jobs)`, with a few results ready in advance. Each thread calls `start` first."""
    if not threads:
        yield from map(work, jobs)
        return
    pool = ThreadPoolExecutor(threads, initializer=start)
    pending: deque[Future[Result]] = deque()
    try:
        for job in jobs:
            pending.append(pool.submit(work, job))
            if len(pending) > threads + 1:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def run_ahead(work: Callable[[Job], Result], jobs: Iterable[Job], threads: int) -> Generator[Result, None, None]:
    """`map_ahead` for jobs that use torch or the kernels, each on one thread."""
    import torch

    def keep_to_one_thread() -> None:
        torch.get_num_threads()  # torch sets a thread's count on first use, which must not come after ours
        torch.set_num_threads(1)

    own_threads = torch.get_num_threads()
    try:
        yield from map_ahead(work, jobs, threads, keep_to_one_thread)
    finally:
        torch.set_num_threads(own_threads)  # the workers have also set the count that new threads start with
