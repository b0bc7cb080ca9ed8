"""Scores a network on the validation split while it trains."""

import math

import torch

from pcnet_cli.datasets.blocks import Place
from pcnet_cli.datasets.splits import Part
from pcnet_cli.engine.card import Card
from pcnet_cli.engine.evaluation import tally
from pcnet_cli.engine.scores import Confusion
from pcnet_cli.engine.tiler import Tiler, occupied
from pcnet_cli.models.network import Network
from pcnet_cli.nn.layers import for_inference

MOST_BLOCKS = 256
"""Of a larger split, evenly spaced blocks are scored."""


class Validator:
    def __init__(self, parts: list[Part], card: Card, device: torch.device) -> None:
        self.card, self.device, core = card, device, card.sampling.core
        found = [(part, *item) for part in parts for item in occupied(part.scan, core, wanted=part.holds).items()]
        found = found[:: math.ceil(len(found) / MOST_BLOCKS)]
        self.blocks = len(found)
        self.places: dict[Part, dict[Place, int]] = {}
        for part, place, count in found:
            self.places.setdefault(part, {})[place] = count

    def mean_iou(self, network: Network) -> float:
        tiler, confusion = Tiler(self.card, for_inference(network), self.device), Confusion(self.card.classes)
        for part, places in self.places.items():
            tally(confusion, tiler, part, tiler.score_places(part.scan, places))
        return float(confusion.scores()["mean_iou"])
