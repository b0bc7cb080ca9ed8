"""Draws training blocks. Each is a pure function of seed, step and slot."""

import math

import numpy as np
import torch
from torch import Tensor

from pcnet_cli.batch import Batch
from pcnet_cli.classes import Classes
from pcnet_cli.cloud import Array
from pcnet_cli.datasets.augmentation import Variation
from pcnet_cli.datasets.blocks import Block, Place, cut_blocks
from pcnet_cli.datasets.grid import cell_of
from pcnet_cli.datasets.splits import Part
from pcnet_cli.models.recipes import Recipe
from pcnet_cli.models.settings import Sampling

ATTEMPTS = 20


class BlockSampler:
    def __init__(self, parts: list[Part], classes: Classes, sampling: Sampling, recipe: Recipe, seed: int) -> None:
        self.parts, self.classes, self.sampling, self.recipe, self.seed = parts, classes, sampling, recipe, seed
        self.part_of = np.repeat(np.arange(len(parts)), [len(part.regions) for part in parts])
        self.cells = np.column_stack(cell_of(np.concatenate([part.regions for part in parts])))
        counts = np.concatenate([part.counts for part in parts])
        # A class is drawn first, then a region that has it. The root keeps a few crowded regions from taking over.
        votes = np.sqrt(counts)
        chances = (votes / votes.sum(0).clip(min=1)).sum(1) if recipe.schedule.balance else np.ones(len(counts))
        chances /= chances.sum()
        self.cumulative_chances = chances.cumsum()
        self.class_shares: Array = chances @ counts / (chances @ counts).sum()
        """How often the drawn points are of each class."""
        overlap = (sampling.core / (recipe.inputs.stride or sampling.core)) ** 2
        storeys = (
            np.mean([np.ptp(part.scan.floor_and_ceiling) for part in parts]) / sampling.core if sampling.cubes else 1
        )
        self.samples_per_epoch = math.ceil(overlap * max(1, storeys) * counts.sum() / (chances @ counts.sum(1)))

    def batch(self, step: int, size: int, device: torch.device) -> tuple[Batch, Tensor] | None:
        """Blocks, and each point's class or -1. None if no labelled point was found."""
        drawn = [found for slot in range(size) if (found := self.draw(step, slot))]
        if not drawn:
            return None
        batch = Batch.pack([block.points for block, _ in drawn], [block.features for block, _ in drawn], device)
        return batch, torch.from_numpy(np.concatenate([labels for _, labels in drawn])).to(device)

    def draw(self, step: int, slot: int) -> tuple[Block, Array] | None:
        rng = np.random.default_rng([self.seed, step, slot])
        for _ in range(ATTEMPTS):
            region = np.searchsorted(self.cumulative_chances[:-1], rng.random())
            part = self.parts[self.part_of[region]]
            corner = (self.cells[region] + rng.random(2)) * part.pitch - self.sampling.core / 2
            if stride := self.recipe.inputs.stride:
                corner = (corner / stride).round() * stride
            place, variation = (
                Place(0, 0, tuple(corner / self.sampling.core)),
                Variation.draw(self.recipe.augmentation, rng),
            )
            for block in cut_blocks(part.scan, place, self.sampling, self.classes.noise_codes, variation):
                labels = self.classes.indices_of(part.scan.columns["codes"][block.examples])
                labels[~part.holds(block.examples)] = -1  # points of other splits give context only
                if labels.max() >= 0:
                    return block, labels
        return None
