"""Labels a stored scan block by block. A point takes the scores of the block whose core holds it."""

import tempfile
from collections import Counter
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
from pcnet_cli.datasets.excerpt import HANDY, Excerpt
from pcnet_cli.datasets.grid import cell_of, key_of
from pcnet_cli.datasets.patches import Place
from pcnet_cli.datasets.store import StoredScan
from pcnet_cli.datasets.survey import count_values
from pcnet_cli.engine.forward import logits_of
from pcnet_cli.engine.refinement import Refinement
from pcnet_cli.engine.scored import Scored, SharedBlocks
from pcnet_cli.models.network import Network
from pcnet_cli.models.settings import Sampling
from pcnet_cli.progress import Advance
from pcnet_cli.workers import run_ahead

POINTS_PER_BATCH = 100_000
BLOCKS_PER_BATCH = 16
CROWDED, FEWEST_VOXELS = 750_000, 128
"""To bound memory, a block of more points is quartered, down to this many voxels a side."""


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

    def score_places(self, scan: StoredScan, places: dict[Place, int]) -> Iterator[Scored]:
        # A thread per batch keeps all cores busy in the serial steps too, and their number cannot change the result.
        for batch in run_ahead(partial(self._score_batch, scan), self._batches(places), torch.get_num_threads()):
            yield from batch

    def _score_grid(self, scan: StoredScan, shift: tuple[float, float]) -> Iterator[Scored]:
        core, places = self.sampling.core, dict[Place, int]()
        for place, count in occupied(scan, core, shift).items():
            if not scan.neighbours_near(*place.centre(core), core / 2):
                places[place] = count
            elif scored := self._shared.take(scan, place):
                yield scored
            else:  # a crowded block must be divided as in the whole survey
                places[place] = _count(scan, place, core)
        yield from map(self._shared.own_part, self.score_places(scan, places))

    def _batches(self, places: dict[Place, int]) -> Iterator[tuple[Sampling, list[Place]]]:
        sampling, batch, points = self.sampling, list[Place](), 0.0
        for place, count in places.items():
            if self.network.takes_any_block and count > CROWDED:
                yield from _divided(sampling, place, count)
                continue
            batch.append(place)
            points += count * (sampling.window / sampling.core) ** 2
            if points >= POINTS_PER_BATCH or len(batch) == BLOCKS_PER_BATCH:
                yield sampling, batch
                batch, points = [], 0
        yield sampling, batch

    @torch.inference_mode()
    def _score_batch(self, scan: StoredScan, job: tuple[Sampling, list[Place]]) -> list[Scored]:
        sampling, places = job
        noise = self.classes.noise_codes
        if not (cut := [(place, block) for place in places for block in cut_blocks(scan, place, sampling, noise)]):
            return []
        blocks = [block for _, block in cut]
        batch = Batch.pack([block.points for block in blocks], [block.features for block in blocks], self.device)
        logits = logits_of(self.network, batch, self.network.structure(batch), self.bfloat16)
        probabilities = logits.T.contiguous().softmax(0).cpu()  # a few classes would not fill a vector register
        by_block = probabilities.split([len(block.points) for block in blocks], dim=1)
        return [self._scored(*found, own.numpy().T, sampling) for found, own in zip(cut, by_block, strict=True)]

    def _scored(self, place: Place, block: Block, probabilities: Array, sampling: Sampling) -> Scored:
        scored = Scored(block.excerpt, block.rows, probabilities, block.owners())
        scored.place = place if sampling.core == self.sampling.core else None
        if not self.refines:
            return scored
        codes = self.classes.written_codes.take(scored.winners[0])
        scored.refinement = Refinement.of(block.points.numpy(), codes, sampling)
        return scored


def _divided(sampling: Sampling, place: Place, count: float) -> Iterator[tuple[Sampling, list[Place]]]:
    if count <= CROWDED or sampling.core < 2 * max(FEWEST_VOXELS * sampling.voxel, sampling.halo):
        yield sampling, [place]
        return
    for quarter in place.quarters():
        yield from _divided(sampling.model_copy(update={"core": sampling.core / 2}), quarter, count / 4)


def _count(scan: StoredScan, place: Place, core: float) -> int:
    near = Excerpt.near(scan, *place.centre(core), core / 2)
    if len(near) > HANDY and core > scan.entry.cell:
        return sum(_count(scan, quarter, core / 2) for quarter in place.quarters())
    keys = near.cell_keys(near.rows(), core, place.shift)
    return int(np.count_nonzero(keys == key_of(np.array(place.column), np.array(place.row))))


def occupied(
    scan: StoredScan,
    core: float,
    shift: tuple[float, float] = (0, 0),
    wanted: Callable[[Excerpt, slice], Array] | None = None,
) -> dict[Place, int]:
    """The blocks that hold any point, or any wanted one, and how many."""
    counts: Counter[int] = Counter()
    for excerpt in Excerpt.all_of(scan):
        rows = wanted(excerpt, slice(None)) if wanted else slice(None)
        counts.update(count_values(excerpt.cell_keys(rows, core, shift)))
    return {Place(*cell_of(key), shift): count for key, count in sorted(counts.items())}


def _shift_of(vote: int) -> tuple[float, float]:
    """Steps of the plastic number's inverse powers spread any number of grids evenly."""
    return vote * 0.7548776662 % 1, vote * 0.5698402910 % 1
