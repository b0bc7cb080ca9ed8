"""A linear layer for very many rows of few channels."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from pcnet_cli.kernels import products
from pcnet_cli.kernels.segments import Segments, segment_sum
from pcnet_cli.nn.functional import apply, spread

HAS_WIDE_VECTORS = torch.backends.cpu.get_cpu_capability() == "AVX512"
"""With them our kernel is twice as fast as torch, whose library leaves them unused on AMD's processors."""


class TallLinear(nn.Linear):
    rectifies = False
    """Whether a ReLU has been folded into it, for inference."""

    def forward(self, values: Tensor) -> Tensor:
        return tall_product(values, self.weight, self.bias[None], rectifies=self.rectifies)


def tall_product(
    values: Tensor, weight: Tensor, addend: Tensor, groups: Segments | None = None, rectifies: bool = False
) -> Tensor:
    """`values @ weight.T + addend`, where the addend has one row for all, one for each, or one for each group."""
    if HAS_WIDE_VECTORS and not values.is_cuda:
        return apply(_Product, values.float(), weight, addend, groups, rectifies)
    results = torch.addmm(addend if groups is None else spread(addend, groups), values, weight.T)
    return results.relu_() if rectifies else results


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, values: Tensor, weight: Tensor, addend: Tensor, groups: Segments | None, rectifies: bool
    ) -> Tensor:
        owners = None if groups is None else groups.owners
        results = products.product(values, weight.T, addend, owners, 0.0 if rectifies else -math.inf)
        ctx.save_for_backward(values, weight, results > 0 if rectifies and any(ctx.needs_input_grad) else None)
        ctx.groups, ctx.is_shared = groups, len(addend) == 1
        return results

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor, Tensor, None, None]:
        values, weight, passed = ctx.saved_tensors
        gradient, of_values = gradient if passed is None else gradient * passed, None
        if ctx.needs_input_grad[0]:
            of_values = products.product(gradient, weight, weight.new_zeros(weight.shape[1]), None, -math.inf)
        if ctx.is_shared:
            of_addend = gradient.sum(0, keepdim=True)
        else:
            of_addend = gradient if ctx.groups is None else segment_sum(gradient, ctx.groups)
        return of_values, products.outer_sum(gradient, values), of_addend, None, None
