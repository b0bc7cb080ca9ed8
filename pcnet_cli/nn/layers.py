"""Batch norm and ReLU after a linear map, and their folding for inference."""

import copy
from itertools import pairwise
from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from pcnet_cli.nn.tall import TallLinear

Network = TypeVar("Network", bound=nn.Module)


class Normalized(nn.Module):
    """`layer`, batch norm, ReLU. The layer is linear, with a `bias` and weights of the shape (..., out, in)."""

    def __init__(self, layer: nn.Module, width: int) -> None:
        super().__init__()
        self.layer = layer
        self.norm: nn.BatchNorm1d | None = nn.BatchNorm1d(width)

    def forward(self, *inputs: Any) -> Tensor:
        values: Tensor = self.layer(*inputs)
        if norm := self.norm:
            learning = norm.training and len(values) > 1  # one row has no variance
            values = functional.batch_norm(
                values,
                norm.running_mean,
                norm.running_var,
                norm.weight,
                norm.bias,
                learning,
                norm.momentum or 0,
                norm.eps,
            )
        return values if getattr(self.layer, "rectifies", False) else values.relu_()

    @torch.no_grad()
    def fold(self) -> None:
        if norm := self.norm:
            assert norm.running_mean is not None and norm.running_var is not None
            scale = norm.weight * (norm.running_var + norm.eps).rsqrt()
            for name, weight in self.layer.named_parameters():
                weight.copy_(
                    (weight - norm.running_mean) * scale + norm.bias if name == "bias" else weight * scale[:, None]
                )
            self.norm = None
            if isinstance(self.layer, TallLinear):
                self.layer.rectifies = True


def dense(inputs: int, outputs: int) -> Normalized:
    return Normalized(nn.Linear(inputs, outputs), outputs)


def mlp(*widths: int) -> nn.Sequential:
    return nn.Sequential(*(dense(inputs, outputs) for inputs, outputs in pairwise(widths)))


def head(first: nn.Module, widths: tuple[int, ...], classes: int, dropout: float) -> tuple[Normalized, nn.Sequential]:
    """A classifier whose first linear layer is given: that layer, and all that follows. The first two drop out."""
    rest: list[nn.Module] = [nn.Dropout(dropout), *mlp(*widths)]
    rest.insert(2, nn.Dropout(dropout if len(widths) > 1 else 0))
    return Normalized(first, widths[0]), nn.Sequential(*rest, nn.Linear(widths[-1], classes))


def for_inference(network: Network) -> Network:
    """A copy that computes what `network.eval()` does, with each batch norm folded into the weights before it."""
    folded = copy.deepcopy(network).eval().requires_grad_(False)
    for module in list(folded.modules()):
        if isinstance(module, Normalized):
            module.fold()
    return folded
