"""Labels a stored scan block by block. A point takes the scores of the block whose core holds it."""

import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
import torch

from pcnet_cli.batch import Batch
from pcnet_cli.classes import Classes
from pcnet_cli.cloud import Array
from pcnet_cli.datasets.blocks import Block, cut_blocks
from pcnet_cli.datasets.columns import Column
from pcnet_cli.datasets.store import StoredScan
from pcnet_cli.engine.forward import logits_of
from pcnet_cli.engine.lots import Lot, divided, joined, may_join, occupied
from pcnet_cli.engine.refinement import Refinement
from pcnet_cli.engine.scored import Scored, SharedBlocks
from pcnet_cli.models.network import Network
from pcnet_cli.models.settings import Sampling
from pcnet_cli.progress import Advance
from pcnet_cli.workers import run_ahead

POINTS_PER_BATCH = 100_000
BLOCKS_PER_BATCH = 16


@dataclass(frozen=True)
class Tiler:
    network: Network
    """Ready for inference."""
    sampling: Sampling
    classes: Classes
    bfloat16: bool
    device: torch.device
    refines: bool
    _shared: SharedBlocks = field(default_factory=SharedBlocks)

    def score(
        self,
        scan: StoredScan,
        votes: int,
        advance: Advance,
        scratch: Path | None = None,
        on_first: Callable[[Scored], None] | None = None,
    ) -> Iterator[Scored]:
        """Every point but noise, once. `advance` hears of every vote, and `on_first` of the first of several."""
        if votes == 1:
            for scored in self._score_grid(scan, (0, 0)):
                yield scored
                advance(len(scored.rows))
            return
        first, last = scan.entry.rows
        with tempfile.TemporaryDirectory(dir=scratch) as folder:
            sums = Column.zeros(Path(folder, "votes"), np.dtype((np.float32, (len(self.classes),))), last - first)
            for vote in range(votes):
                for scored in self._score_grid(scan, _shift_of(vote)):
                    if on_first and vote == 0:
                        on_first(scored)
                    totals = sums.read(spans := scored.excerpt.spans - first)
                    totals[scored.rows] += scored.probabilities[scored.owners]
                    sums.write(spans, totals)
                    if vote == votes - 1:
                        refinement = scored.refinement and scored.refinement[scored.owners]
                        yield Scored(scored.excerpt, scored.rows, totals[scored.rows] / votes, slice(None), refinement)
                    advance(len(scored.rows))

    def score_lots(self, scan: StoredScan, lots: dict[Lot, int]) -> Iterator[Scored]:
        # A thread per batch keeps all cores busy in the serial steps too, and their number cannot change the result.
        for batch in run_ahead(partial(self._score_batch, scan), self._batches(lots), torch.get_num_threads()):
            yield from batch

    def _score_grid(self, scan: StoredScan, shift: tuple[float, float]) -> Iterator[Scored]:
        own, lots = occupied(scan, self.sampling.core, shift), dict[Lot, int]()
        if self.network.takes_any_block and may_join(self.sampling):
            own = joined(scan, own)
        for lot, count in own.items():
            if not lot.is_shared(scan):
                lots[lot] = count
            elif scored := self._shared.take(scan, lot):
                yield scored
            else:
                lots[lot] = lot.count(scan)
        yield from map(self._shared.own_part, self.score_lots(scan, lots))

    def _batches(self, lots: dict[Lot, int]) -> Iterator[list[Lot]]:
        batch, points, area = list[Lot](), 0.0, 0.0
        for lot, count in lots.items():
            if self.network.takes_any_block and len(parts := list(divided(lot, count, self.sampling))) > 1:
                yield from ([part] for part in parts)
                continue
            batch.append(lot)
            points += count * (self._sampling_of(lot).window / lot.core) ** 2
            area += (lot.core / self.sampling.core) ** 2
            if points >= POINTS_PER_BATCH or area >= BLOCKS_PER_BATCH:
                yield batch
                batch, points, area = [], 0, 0
        yield batch

    @torch.inference_mode()
    def _score_batch(self, scan: StoredScan, lots: list[Lot]) -> list[Scored]:
        noise = self.classes.noise_codes
        cut = [(lot, block) for lot in lots for block in cut_blocks(scan, lot.place, self._sampling_of(lot), noise)]
        if not cut:
            return []
        blocks = [block for _, block in cut]
        batch = Batch.pack([block.points for block in blocks], [block.features for block in blocks], self.device)
        logits = logits_of(self.network, batch, self.network.structure(batch), self.bfloat16)
        probabilities = logits.T.contiguous().softmax(0).cpu()  # a few classes would not fill a vector register
        by_block = probabilities.split([len(block.points) for block in blocks], dim=1)
        return [self._scored(*found, own.numpy().T) for found, own in zip(cut, by_block, strict=True)]

    def _scored(self, lot: Lot, block: Block, probabilities: Array) -> Scored:
        scored = Scored(block.excerpt, block.rows, probabilities, block.owners())
        scored.lot = lot if lot.core >= self.sampling.core else None
        if not self.refines:
            return scored
        codes = self.classes.written_codes.take(scored.winners[0])
        scored.refinement = Refinement.of(block.points.numpy(), codes, self._sampling_of(lot))
        return scored

    def _sampling_of(self, lot: Lot) -> Sampling:
        return self.sampling.model_copy(update={"core": lot.core})


def _shift_of(vote: int) -> tuple[float, float]:
    """Steps of the plastic number's inverse powers spread any number of grids evenly."""
    return vote * 0.7548776662 % 1, vote * 0.5698402910 % 1
