"""Scores a network on the validation split while it trains."""

import math
from typing import Any

import torch

from pcnet_cli.datasets.dataset import Dataset
from pcnet_cli.datasets.portion import Portion
from pcnet_cli.engine.card import Card
from pcnet_cli.engine.lots import Lot, occupied
from pcnet_cli.engine.scoring.evaluation import new_tally, tally_block, tally_shape
from pcnet_cli.engine.tiler import Tiler
from pcnet_cli.models.network import Network
from pcnet_cli.models.settings import Sampling
from pcnet_cli.nn.layers import for_inference

MOST_BLOCKS, MOST_SHAPES = 256, 1024
"""Of a larger split, evenly spaced ones are scored."""


class Validator:
    def __init__(self, dataset: Dataset[Any], items: list[Any], card: Card, device: torch.device) -> None:
        self.dataset, self.device = dataset, device
        if isinstance(card.sampling, Sampling):
            core = card.sampling.core
            items = [
                (portion, *item)
                for portion in items
                for item in occupied(portion.scan, core, wanted=portion.holds).items()
            ]
        most = MOST_BLOCKS if isinstance(card.sampling, Sampling) else MOST_SHAPES
        self.samples = items[:: math.ceil(len(items) / most)]

    def score(self, network: Network, card: Card) -> float:
        scorer, tally = card.scorer(for_inference(network), self.device), new_tally(self.dataset)
        if isinstance(scorer, Tiler):
            lots: dict[Portion, dict[Lot, int]] = {}
            for portion, lot, count in self.samples:
                lots.setdefault(portion, {})[lot] = count
            for portion, own in lots.items():
                for scored in scorer.score_lots(portion.scan, own):
                    tally_block(tally, scorer, portion, scored)
        else:
            for verdict in scorer.score(self.samples):
                tally_shape(tally, scorer, verdict)
        return float(tally.scores()[card.criterion])
