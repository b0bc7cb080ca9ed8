"""How long work reports, without printing."""

from collections.abc import Callable, Iterable, Iterator, Sized
from typing import TypeVar

Advance = Callable[[int], None]
"""Called with the amount done since the last call."""

Progress = Callable[[str, int], Advance]
"""Called at the start of each stage with its name and its amount of work."""

LABELLING = "Labelling"
"""The stage that takes most of a prediction, and so stands for a file among many."""

Chunk = TypeVar("Chunk", bound=Sized)


def silent(stage: str, total: int) -> Advance:
    return lambda done: None


def tracked(chunks: Iterable[Chunk], advance: Advance) -> Iterator[Chunk]:
    for chunk in chunks:
        yield chunk
        advance(len(chunk))
