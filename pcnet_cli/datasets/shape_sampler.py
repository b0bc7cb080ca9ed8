"""Draws training shapes. Each is a pure function of seed, step and slot."""

from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from pcnet_cli.batch import Batch
from pcnet_cli.classes import Classes
from pcnet_cli.cloud import Array
from pcnet_cli.datasets.augmentation import Variation
from pcnet_cli.datasets.shape import Shape
from pcnet_cli.datasets.shape_batches import View, batch_of
from pcnet_cli.models.recipes import Recipe
from pcnet_cli.models.settings import ShapeSampling


class ShapeSampler:
    """An epoch shows each shape once or, to balance a classifier, those of rare classes more often."""

    def __init__(
        self, shapes: list[Shape], classes: Classes, counts: Array, sampling: ShapeSampling, recipe: Recipe, seed: int
    ) -> None:
        self.shapes, self.classes, self.sampling, self.recipe, self.seed = shapes, classes, sampling, recipe, seed
        boost = np.ones(len(counts)) if sampling.categories else counts.clip(min=1) ** -recipe.schedule.balance
        chances = np.array([1 if sampling.categories else boost[self._class_of(shape)] for shape in shapes])
        self.turns = chances.cumsum() * (len(shapes) / chances.sum())
        self.class_shares: Array = counts * boost / (counts @ boost)
        self.order_in = lru_cache(maxsize=4)(self._order_in)
        self.samples_per_epoch = len(shapes)

    def batch(self, step: int, size: int, device: torch.device, slots: slice = slice(None)) -> tuple[Batch, Tensor]:
        """Shapes, and the class of each or, where they have parts, of each point."""
        views = [self.draw(step * size + slot) for slot in range(size)[slots]]
        labels = [
            [self._class_of(shape)] if shape.codes is None else self.classes.indices_of(shape.codes[rows])
            for shape, rows, _ in views
        ]
        return batch_of(views, self.sampling, self.classes, device), torch.from_numpy(np.concatenate(labels)).to(device)

    def draw(self, number: int) -> View:
        epoch, position = divmod(number, len(self.shapes))
        shape = self.shapes[self.order_in(epoch)[position]]
        rng = np.random.default_rng([self.seed, 1, number])
        variation = Variation.draw(self.recipe.augmentation, rng)
        # Any point of a part is worth learning from. A whole shape is best told from its most even cover.
        pool = shape.usable if shape.codes is not None else min(shape.usable, self.sampling.points)
        rows = rng.permutation(pool)[: self.sampling.points]
        return shape, rows[: max(1, round(variation.kept_share * len(rows)))], variation

    def _class_of(self, shape: Shape) -> int:
        return self.classes.names.index(shape.category or "")

    def _order_in(self, epoch: int) -> Array:
        """Evenly spaced draws give each shape its share of the turns, to within one."""
        rng = np.random.default_rng([self.seed, 0, epoch])
        return rng.permutation(np.searchsorted(self.turns[:-1], np.arange(len(self.shapes)) + rng.random()))
