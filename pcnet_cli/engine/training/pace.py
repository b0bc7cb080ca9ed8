"""How a training run is getting on, for display."""

import time
from collections import deque
from dataclasses import dataclass


@dataclass(frozen=True)
class Status:
    done: float
    """The share of the schedule."""
    epoch: float
    loss: float
    samples_per_second: float
    seconds_left: float
    validation: float | None
    """Set only when it has just been measured."""


class Recent:
    """The loss and the pace of the last steps."""

    def __init__(self, step: int, done: float) -> None:
        self.losses: deque[float] = deque(maxlen=50)
        self.marks = deque([(time.monotonic(), step, done)], maxlen=200)

    def add_loss(self, loss: float) -> None:
        self.losses.append(loss)

    @property
    def loss(self) -> float:
        return sum(self.losses) / max(1, len(self.losses))

    def pace(self, step: int, done: float) -> tuple[float, float]:
        """Steps per second, and seconds left."""
        self.marks.append((time.monotonic(), step, done))
        seconds, steps, gained = (max(1e-9, b - a) for a, b in zip(self.marks[0], self.marks[-1], strict=True))
        return steps / seconds, (1 - done) * seconds / gained
