"""Draws training blocks. Each is a pure function of seed, step and slot."""

import math

import numpy as np
import torch
from torch import Tensor

from pcnet_cli.batch import Batch
from pcnet_cli.classes import Classes
from pcnet_cli.cloud import Array
from pcnet_cli.datasets.augmentation import Variation
from pcnet_cli.datasets.blocks import Block, Place, cut_block
from pcnet_cli.datasets.grid import cell_of
from pcnet_cli.datasets.splits import Part
from pcnet_cli.models.settings import Augmentation, Sampling

ATTEMPTS = 20


class Sampler:
    def __init__(
        self, parts: list[Part], classes: Classes, sampling: Sampling, augmentation: Augmentation, seed: int
    ) -> None:
        self.parts, self.classes, self.sampling, self.augmentation = parts, classes, sampling, augmentation
        self.seed = seed
        self.part_of = np.repeat(np.arange(len(parts)), [len(part.regions) for part in parts])
        self.cells = np.column_stack(cell_of(np.concatenate([part.regions for part in parts])))
        counts = np.concatenate([part.counts for part in parts])
        # A class is drawn first, then a region that has it. The root keeps a few crowded regions from taking over.
        votes = np.sqrt(counts)
        chances = (votes / votes.sum(0).clip(min=1)).sum(1)
        chances /= chances.sum()
        self.cumulative_chances = chances.cumsum()
        self.class_shares: Array = chances @ counts / (chances @ counts).sum()
        """How often the drawn points are of each class."""
        self.blocks_per_epoch = math.ceil(counts.sum() / (chances @ counts.sum(1)))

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
            x, y = (self.cells[region] + rng.random(2)) * part.pitch / self.sampling.core - 0.5
            variation = Variation.draw(self.augmentation, rng)
            block = cut_block(part.scan, Place(0, 0, (x, y)), self.sampling, self.classes.noise_codes, variation)
            if block and (labels := self._labels(block, part, rng)).max() >= 0:
                return block, labels
        return None

    def _labels(self, block: Block, part: Part, rng: np.random.Generator) -> Array:
        """The class of one random point of each voxel. Points of other splits give context only."""
        splits = block.voxels.splits.numpy()
        picks = splits[:-1] + (rng.random(len(block.points)) * np.diff(splits)).astype(np.int64)
        rows = block.rows[block.voxels.members.numpy()[picks]]
        return np.where(part.holds(rows), self.classes.indices_of(part.scan.columns["codes"][rows]), -1)
