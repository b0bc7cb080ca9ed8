"""Runs jobs ahead in threads. Never in forked processes: LAZ reading hangs there, and OpenMP aborts."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import torch

Job = TypeVar("Job")
Result = TypeVar("Result")


def run_ahead(work: Callable[[Job], Result], jobs: Iterable[Job], threads: int) -> Generator[Result, None, None]:
    """`map(work, jobs)`, with a few results ready in advance. Within a job, torch and the kernels use one thread."""
    if not threads:
        yield from map(work, jobs)
        return
    own_threads, pending = torch.get_num_threads(), deque[Future[Result]]()
    pool = ThreadPoolExecutor(threads, initializer=_keep_to_one_thread)
    try:
        for job in jobs:
            pending.append(pool.submit(work, job))
            if len(pending) > threads + 1:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(own_threads)  # the workers have also set the count that new threads start with


def _keep_to_one_thread() -> None:
    torch.get_num_threads()  # torch sets a thread's count on first use, which must not come after ours
    torch.set_num_threads(1)
