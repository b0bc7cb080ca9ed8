"""What every format's writer is given."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TypeVar

from pcnet_cli.classes import Classes
from pcnet_cli.cloud import Prediction
from pcnet_cli.formats.scan import Scan

Chunk = TypeVar("Chunk")


@dataclass(frozen=True)
class Labelling:
    """A scan, and what to add to it."""

    source: Scan
    prediction: Prediction
    classes: Classes
    stamp: str
    with_confidence: bool
    on_progress: Callable[[int], None]

    def paired_with(self, chunks: Iterable[Chunk]) -> Iterator[tuple[Chunk, Prediction]]:
        """Each of the source's chunks with its part of the prediction. Reports a chunk once it has been used."""
        for chunk, span in zip(chunks, self.source.spans(), strict=True):
            yield chunk, Prediction(self.prediction.labels[span], self.prediction.confidence[span])
            self.on_progress(span.stop - span.start)
