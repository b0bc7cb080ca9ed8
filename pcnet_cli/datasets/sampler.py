"""Draws training blocks. Each is a pure function of seed, step and slot."""

import math
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor

from pcnet_cli.batch import Batch
from pcnet_cli.classes import Classes
from pcnet_cli.cloud import Array
from pcnet_cli.datasets.augmentation import Variation
from pcnet_cli.datasets.blocks import Block, blocks_of
from pcnet_cli.datasets.grid import cell_of
from pcnet_cli.datasets.patches import Patch, Place, read_patch
from pcnet_cli.datasets.portion import Portion
from pcnet_cli.datasets.relief import FAR_PIXEL
from pcnet_cli.datasets.staging import Roles, restaged
from pcnet_cli.models.recipes import Recipe
from pcnet_cli.models.settings import Sampling

ATTEMPTS = 20
DENSEST, SPARSEST = 0.6, 5.5
"""Spacings in voxels: what is left of the densest scan, and beyond which a crop is not thinned."""


class BlockSampler:
    def __init__(
        self, portions: list[Portion], classes: Classes, sampling: Sampling, recipe: Recipe, seed: int
    ) -> None:
        self.portions, self.classes, self.sampling, self.recipe, self.seed = portions, classes, sampling, recipe, seed
        self.portion_of = np.repeat(np.arange(len(portions)), [len(portion.regions) for portion in portions])
        self.cells = np.column_stack(cell_of(np.concatenate([portion.regions for portion in portions])))
        self.roles = Roles.among(classes, sampling, all(portion.scan.survey.asprs for portion in portions))
        counts = np.concatenate([portion.counts for portion in portions])
        # A class is drawn first, then a region that has it. The root keeps a few crowded regions from taking over.
        if recipe.inputs.crop:  # a crop spans many regions of a sparse scan, so the root is taken of whole scans
            self.weights = np.concatenate([each.counts / np.sqrt(each.counts.sum(0) + 1) for each in portions])
        else:
            self.weights = np.sqrt(counts)
        by_class = self.weights / self.weights.sum(0).clip(min=1)
        chances = by_class.sum(1) if recipe.schedule.balance else np.ones(len(counts))
        chances /= chances.sum()
        self.cumulative_chances = chances.cumsum()
        self.class_shares: Array = chances @ counts / (chances @ counts).sum()
        """How often the drawn points are of each class."""
        self.samples_per_epoch = math.ceil(self._samples_to_cover(counts, chances))

    def batch(
        self, step: int, size: int, device: torch.device, slots: slice = slice(None)
    ) -> tuple[Batch, Tensor] | None:
        """Blocks, and each point's target or -1. None if no labelled point was found."""
        drawn = [found for slot in range(size)[slots] if (found := self.draw(step, slot))]
        if not drawn:
            return None
        batch = Batch.pack([block.points for block, _ in drawn], [block.features for block, _ in drawn], device)
        return batch, torch.from_numpy(np.concatenate([labels for _, labels in drawn])).to(device)

    def draw(self, step: int, slot: int) -> tuple[Block, Array] | None:
        rng = np.random.default_rng([self.seed, step, slot])
        for _ in range(ATTEMPTS):
            region = int(np.searchsorted(self.cumulative_chances[:-1], rng.random()))
            variation, sampling = Variation.draw(self.recipe.augmentation, rng), self.sampling
            if self.recipe.inputs.crop:
                variation, sampling = self._cropped(region, variation)
            patch = self._patch(region, sampling, variation)
            if self.roles and len(patch.rows):
                patch = restaged(patch, sampling, self.roles, variation, partial(self._donor, sampling, variation))
            for block in blocks_of(patch, sampling, rng, variation):
                if block.labels is not None and block.labels.max() >= 0:
                    return block, block.labels
        return None

    def _samples_to_cover(self, counts: Array, chances: Array) -> float:
        """So many hold as many labelled points as the data does, and more where blocks overlap."""
        inputs, core = self.recipe.inputs, self.sampling.core
        if inputs.crop:
            return float(counts.sum() / inputs.crop)
        overlap, storeys = (core / (inputs.stride or core)) ** 2, 1.0
        if self.sampling.cubes:
            storeys = max(1, float(np.mean([np.ptp(each.scan.floor_and_ceiling) for each in self.portions])) / core)
        return float(overlap * storeys * counts.sum() / (chances @ counts.sum(1)))

    def _cropped(self, region: int, variation: Variation) -> tuple[Variation, Sampling]:
        """The sparser the points, the wider the crop, so that every density has the same say."""
        voxel, spacing = self.sampling.voxel, self.portions[self.portion_of[region]].scan.survey.spacing or 0
        spacing = max(spacing / voxel, 1e-3)
        kept_share = min(1, max(variation.kept_share, (spacing / SPARSEST) ** 2))
        side = math.sqrt((self.recipe.inputs.crop or 0) * (spacing**2 / kept_share + DENSEST**2))
        core = min(FAR_PIXEL * math.ceil(side / FAR_PIXEL) * voxel, self.sampling.core)
        return replace(variation, kept_share=kept_share), self.sampling.model_copy(update={"core": core, "halo": 0})

    def _patch(self, region: int, sampling: Sampling, variation: Variation) -> Patch:
        portion = self.portions[self.portion_of[region]]
        corner = (self.cells[region] + variation.rng.random(2)) * portion.pitch - sampling.core / 2
        if stride := self.recipe.inputs.stride:
            corner = (corner / stride).round() * stride
        place = Place(0, 0, tuple(corner / sampling.core))
        patch = read_patch(portion.scan, place, sampling, self.classes.noise_codes, variation)
        labels = self.classes.targets_of(patch.excerpt["codes"].take(patch.rows))
        labels[~portion.holds(patch.excerpt, patch.rows)] = -1  # points of other splits give context only
        return replace(patch, labels=labels)

    def _donor(self, sampling: Sampling, variation: Variation, label: int) -> Patch | None:
        """Another place, with points of this class."""
        cumulative = self.weights[:, label].cumsum()
        if not cumulative[-1]:
            return None
        region = int(np.searchsorted(cumulative, variation.rng.random() * cumulative[-1]))
        return self._patch(region, sampling.model_copy(update={"features": ()}), variation)
