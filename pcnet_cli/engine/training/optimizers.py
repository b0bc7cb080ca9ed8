"""A schedule's optimiser, learning rate and batch norm momentum."""

import torch

from pcnet_cli.models.settings import Schedule
from pcnet_cli.nn.muon import Muon

WARM_UP = 0.03
LOWEST_STEPPED_RATE = 1e-5


def optimizer_for(network: torch.nn.Module, schedule: Schedule) -> torch.optim.Optimizer:
    matrices = [parameter for parameter in network.parameters() if parameter.ndim > 1]
    vectors = [parameter for parameter in network.parameters() if parameter.ndim == 1]
    groups = [{"params": matrices, "weight_decay": schedule.weight_decay}, {"params": vectors, "weight_decay": 0.0}]
    if schedule.optimizer == "muon":
        return Muon(groups)
    if schedule.optimizer == "sgd":
        return torch.optim.SGD(groups, momentum=0.9, fused=True)
    if schedule.optimizer == "adam":
        return torch.optim.Adam(groups, fused=True)
    return torch.optim.AdamW(groups, betas=(0.9, 0.99), fused=True)


def learning_rate(schedule: Schedule, step: int, position: float) -> float:
    """`position` is the share of the schedule that is done."""
    if schedule.decay_interval:
        return max(LOWEST_STEPPED_RATE, schedule.learning_rate * schedule.decay ** _decays(schedule, step))
    return schedule.learning_rate * min(position / WARM_UP, (1 - position) / (1 - WARM_UP))


def norm_momentum(schedule: Schedule, step: int) -> float:
    """The weight of a batch in batch norm's running statistics. The first has it all, or a short run would be wrong."""
    if schedule.decay_interval:
        return max(1 / (step + 1), 0.5 ** (1 + _decays(schedule, step)), 0.01)
    return max(1 / (step + 1), 0.02 if schedule.settling else 0.1)


def _decays(schedule: Schedule, step: int) -> int:
    assert schedule.decay_interval
    return step * schedule.batch_size // schedule.decay_interval
