"""Times rivals side by side."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import torch

FEWEST_TURNS, MOST_TURNS = 3, 15
SHORTEST_TURN = 0.01
"""A quicker call is repeated within its turn."""
PAUSE = 0.005
"""Before each turn, so that the last one's threads have stopped spinning."""


@dataclass(frozen=True)
class Timing:
    """Seconds per call."""

    median: float
    low: float
    high: float
    """The quartiles."""
    turns: int


def race(rivals: Mapping[str, Callable[[], object]], seconds: float) -> dict[str, Timing]:
    """Warmed-up rivals take turns, so that a busy spell hits them alike. Each goes on for about `seconds`.

    One that needs several times as long for a single call gets only that one.
    """
    times, spent = {name: list[float]() for name in rivals}, dict.fromkeys(rivals, 0.0)
    for turn in range(MOST_TURNS):
        for name, run in rivals.items():
            if spent[name] < (2 * FEWEST_TURNS if turn < FEWEST_TURNS else 1) * seconds:
                time.sleep(PAUSE)
                calls, elapsed = _turn(run)
                times[name].append(elapsed / calls)
                spent[name] += elapsed
    quartiles = {name: np.quantile(own, (0.5, 0.25, 0.75)).tolist() for name, own in times.items()}
    return {name: Timing(median, low, high, len(times[name])) for name, (median, low, high) in quartiles.items()}


def _turn(run: Callable[[], object]) -> tuple[int, float]:
    start, calls, elapsed = time.perf_counter(), 0, 0.0
    while elapsed < SHORTEST_TURN:
        run()
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        calls, elapsed = calls + 1, time.perf_counter() - start
    return calls, elapsed
