"""One pass through a network, the same in training and in prediction."""

import torch

from pcnet_cli.batch import Batch
from pcnet_cli.engine.devices import has_bfloat16

RULED_OUT = -1e4
"""The logit of another category's part. It is finite, so that zero times it is zero."""


def logits_of(network: torch.nn.Module, batch: Batch, structure: object, bfloat16: bool) -> torch.Tensor:
    device = batch.points.device
    with torch.autocast(device.type, torch.bfloat16, bfloat16 and has_bfloat16(device)):
        logits: torch.Tensor = network(batch, structure)
    return logits.float() if batch.foreign is None else logits.float().masked_fill(batch.foreign, RULED_OUT)
