"""What every format's writer is given."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Protocol

from pcnet_cli.classes import Classes
from pcnet_cli.cloud import Prediction
from pcnet_cli.formats.scan import Scan
from pcnet_cli.progress import Advance, Chunk


class Predictions(Protocol):
    """A Prediction that need not be in memory."""

    def __len__(self) -> int: ...

    def __getitem__(self, points: slice) -> Prediction: ...


@dataclass(frozen=True)
class Labelling:
    """A scan, and what to add to it."""

    source: Scan
    prediction: Predictions
    classes: Classes
    stamp: str
    with_confidence: bool
    on_progress: Advance

    def paired_with(self, chunks: Iterable[Chunk]) -> Iterator[tuple[Chunk, Prediction]]:
        """Each of the source's chunks with its part of the prediction. Reports a chunk once it has been used."""
        span = slice(0, 0)
        for chunk in chunks:
            span = slice(span.stop, span.stop + len(chunk))
            yield chunk, self.prediction[span]
            self.on_progress(len(chunk))
        self.source.require_points(span.stop, self.source.count)
