"""What a run takes over from the model that it is fine-tuned from."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from pcnet_cli.classes import Classes, code_of_name
from pcnet_cli.cloud import Array
from pcnet_cli.datasets.dataset import Dataset
from pcnet_cli.datasets.scan_set import ScanSet
from pcnet_cli.engine.card import Card
from pcnet_cli.engine.fit import misfit
from pcnet_cli.engine.model import Model
from pcnet_cli.errors import InputError
from pcnet_cli.models.network import Network
from pcnet_cli.models.settings import Inputs, Task

OWN_INPUTS = ("crop", "stride")
"""These concern training alone."""
UNKNOWN_BIAS = -3


def require_suitable(parent: Model, network: str, dataset: Dataset[Any], changes: list[str]) -> None:
    if parent.card.network != network:
        own = parent.card.network
        raise InputError(f"{parent.name} is a {own}, not a {network}. Write `pcnet train {own} --from {parent.name}`.")
    if not isinstance(dataset, ScanSet) or parent.card.task is not Task.SEGMENTATION:
        raise InputError("--from is for models and datasets of scans. Leave it out to train on shapes.")
    if all(reasons := [misfit(parent.card, scan.survey) for scan in dataset.scans]):
        raise InputError(f"{parent.name} does not fit {dataset.name}: {reasons[0]}. Leave out --from.")
    inherited = {*parent.card.shape, *Inputs.model_fields}.difference(OWN_INPUTS)
    if clashes := inherited.intersection(change.partition("=")[0].strip() for change in changes):
        raise InputError(
            f"A fine-tuned model has the {min(clashes)} of {parent.name}. Leave out that --set, or --from."
        )


def inherited_card(card: Card, parent: Model) -> Card:
    known = card.trained_on
    identities = sorted({*known.identities, *parent.card.trained_on.identities})
    taken = {name: getattr(parent.card, name) for name in ("shape", "sampling", "credits")}
    trained_on = known.model_copy(update={"identities": identities})
    return card.model_copy(update=taken | {"parent": parent.name, "trained_on": trained_on, "follows_paper": False})


@torch.no_grad()
def inherited_weights(card: Card, parent: Model) -> dict[str, Tensor]:
    """The parent's. Each class starts as the mean of the parent's classes that it shares a code or its name with."""
    network = parent.network()
    last = _last_layer(network)
    shares = torch.from_numpy(_kinship(card.classes, parent.card.classes)).float()
    last.weight = nn.Parameter(shares @ last.weight)
    last.bias = nn.Parameter(shares @ last.bias + UNKNOWN_BIAS * (shares.sum(1) == 0))
    return network.state_dict()


def _last_layer(network: Network) -> nn.Linear:
    return [module for module in network.modules() if isinstance(module, nn.Linear)][-1]


def _kinship(classes: Classes, parents: Classes) -> Array:
    """(classes, parent's classes): those that each shares a code with or, failing that, its name."""
    shares = np.zeros((len(classes), len(parents)))
    for row, name, codes in zip(shares, classes.names, classes.codes, strict=True):
        [namesake] = parents.indices_of(np.array([code_of_name(name)])).tolist()
        by_code = set() if classes.by_name or parents.by_name else set(parents.indices_of(np.array(codes)).tolist())
        # If its name and its codes disagree, the codes are the user's own.
        goes_by_name = namesake >= 0 and namesake not in by_code
        kin = [namesake] if goes_by_name else list(by_code - {-1})
        row[kin] = 1 / max(len(kin), 1)
    return shares


def fallback_card(card: Card, parent: Card) -> Card:
    """For the parent's own weights. It writes the dataset's codes where that takes no more than renaming."""
    own, classes = card.classes, parent.classes
    heirs = [np.flatnonzero(shares).tolist() for shares in _kinship(own, classes).T]
    if all(len(each) <= 1 for each in heirs):
        renamed = [(own, each[0]) if each else (classes, index) for index, each in enumerate(heirs)]
        names, codes = zip(*((source.names[index], source.codes[index]) for source, index in renamed), strict=True)
        classes = Classes(names, codes, own.by_name)
    refines = parent.refines and np.array_equal(classes.written_codes, parent.classes.written_codes)
    return card.model_copy(update={"classes": classes, "refines": refines, "bfloat16": parent.bfloat16})
