"""Runs a network over whole shapes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch

from pcnet_cli import kernels
from pcnet_cli.classes import Classes
from pcnet_cli.cloud import Array
from pcnet_cli.datasets.augmentation import Variation
from pcnet_cli.datasets.excerpt import Excerpt
from pcnet_cli.datasets.shape import Shape
from pcnet_cli.datasets.shape_batches import View, batch_of
from pcnet_cli.datasets.store import StoredScan
from pcnet_cli.engine.forward import logits_of
from pcnet_cli.engine.scored import Scored
from pcnet_cli.models.network import Network
from pcnet_cli.models.settings import ShapeSampling
from pcnet_cli.workers import run_ahead

POINTS_PER_BATCH = 16_384


@dataclass(frozen=True)
class Verdict:
    shape: Shape
    probabilities: Array
    """(classes,) from a classifier. For parts (N, classes), for the shape's first N points."""
    single: Array
    """The same, from the first vote alone."""

    def owners(self, points: Array) -> Array:
        """For `points` (M, 3), taken from the shape's origin: the nearest of the N."""
        scored = self.shape.points[: len(self.probabilities)].copy()
        nearest: Array = kernels.knn(scored, 1, points.astype(np.float32))[0][:, 0]
        return nearest


@dataclass(frozen=True)
class ShapeScorer:
    network: Network
    """Ready for inference."""
    sampling: ShapeSampling
    classes: Classes
    bfloat16: bool
    device: torch.device

    def score(self, shapes: Sequence[Shape], votes: int = 1) -> Iterator[Verdict]:
        """The first vote sees a shape as it is, and each further one a varied copy. Their logits are averaged."""
        size = max(1, POINTS_PER_BATCH // self.sampling.points)
        batches = (shapes[start : start + size] for start in range(0, len(shapes), size))
        for verdicts in run_ahead(partial(self._score_batch, votes), batches, torch.get_num_threads()):
            yield from verdicts

    def score_stored(self, scan: StoredScan, shape: Shape, votes: int) -> Iterator[Scored]:
        """The parts of a scan's points, such as a mesh's vertices, from the shape that they belong to."""
        [verdict] = self.score([shape], votes)
        for excerpt in Excerpt.all_of(scan):
            rows = excerpt.rows(self.classes.noise_codes)
            points = np.column_stack([excerpt[axis].take(rows) for axis in "xyz"]) - shape.origin
            yield Scored(excerpt, rows, verdict.probabilities, verdict.owners(points))

    @torch.inference_mode()
    def _score_batch(self, votes: int, shapes: Sequence[Shape]) -> list[Verdict]:
        by_shape = zip(*(self._vote(shapes, vote) for vote in range(votes)), strict=True)
        return [
            Verdict(shape, torch.stack(logits).mean(0).softmax(-1).numpy(), logits[0].softmax(-1).numpy())
            for shape, logits in zip(shapes, by_shape, strict=True)
        ]

    def _vote(self, shapes: Sequence[Shape], vote: int) -> list[torch.Tensor]:
        views = [self._view(shape, vote) for shape in shapes]
        batch = batch_of(views, self.sampling, self.classes, self.device)
        logits = logits_of(self.network, batch, self.network.structure(batch), self.bfloat16).cpu()
        if not self.sampling.categories:
            return list(logits)
        orders = [rows for _, rows, _ in views]
        return [own[rows.argsort()] for own, rows in zip(logits.split(list(map(len, orders))), orders, strict=True)]

    def _view(self, shape: Shape, vote: int) -> View:
        count, rng = min(shape.usable, self.sampling.points), np.random.default_rng(vote)
        if not vote:
            return shape, np.arange(count), None
        variation = Variation.draw(self.sampling.voting, rng)
        return shape, rng.permutation(count), variation
