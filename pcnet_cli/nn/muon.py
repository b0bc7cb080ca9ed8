"""Muon (Jordan and others, 2024) for the hidden matrices, and AdamW for the rest.

torch's own takes nothing but matrices and works in bfloat16, which many processors only emulate.
"""

import math
from typing import Any

import torch
from torch import Tensor

NARROWEST = 16
"""A matrix with fewer rows or columns is an input or an output layer."""
MOMENTUM = 0.95
ADAM_RMS = 0.2
"""The typical size of Adam's step per weight. Matching it lets one learning rate serve both."""
NEWTON_SCHULZ = 3.4445, -4.7750, 2.0315


class Muon(torch.optim.AdamW):
    def __init__(self, groups: list[dict[str, Any]]) -> None:
        super().__init__(groups, betas=(0.9, 0.99), fused=True)

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            by_shape: dict[torch.Size, list[Tensor]] = {}
            for weight in group["params"]:
                if weight.grad is not None and weight.ndim == 2 and min(weight.shape) >= NARROWEST:
                    by_shape.setdefault(weight.shape, []).append(weight)
            for shape, weights in by_shape.items():
                steps = _orthogonal(torch.stack(list(map(self._take_gradient, weights))))
                for weight, step in zip(weights, steps, strict=True):
                    weight.mul_(1 - group["lr"] * group["weight_decay"])
                    weight.sub_(step, alpha=group["lr"] * ADAM_RMS * math.sqrt(max(shape)))
        super().step()

    def _take_gradient(self, weight: Tensor) -> Tensor:
        """With Nesterov momentum. AdamW passes over a weight that has no gradient left."""
        state, gradient, weight.grad = self.state[weight], weight.grad, None
        assert gradient is not None
        if not state:
            state.update(step=weight.new_zeros(()), momentum=torch.zeros_like(weight))  # AdamW restores a step
        return gradient.lerp_(state["momentum"].lerp_(gradient, 1 - MOMENTUM), MOMENTUM)


def _orthogonal(matrices: Tensor) -> Tensor:
    """(B, m, n), with every singular value brought near 1."""
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonal(matrices.mT).mT
    a, b, c = NEWTON_SCHULZ
    matrices = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    for _ in range(5):
        gram = matrices @ matrices.mT
        matrices = torch.baddbmm(matrices, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), matrices, beta=a)
    return matrices
