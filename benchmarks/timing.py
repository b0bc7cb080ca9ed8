"""Times rivals side by side."""

import statistics
import time
from collections.abc import Callable

import torch


def race(rivals: dict[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    """Each one's median seconds, after a warm-up. They take turns, so that a busy spell hits them alike."""
    seconds: dict[str, list[float]] = {name: [] for name in rivals}
    for _ in range(rounds + 1):
        for name, run in rivals.items():
            start = time.perf_counter()
            run()
            if torch.cuda.is_initialized():
                torch.cuda.synchronize()
            seconds[name].append(time.perf_counter() - start)
    return {name: statistics.median(times[1:]) for name, times in seconds.items()}
