"""A convolution with one weight per bin and channel: across a level of an octree, or between two levels."""

from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import Tensor, nn

from pcnet_cli.kernels.bins import child_bins
from pcnet_cli.kernels.octree import Level
from pcnet_cli.kernels.stencils import Stencil, convolve, convolve_back
from pcnet_cli.nn.functional import apply


@dataclass(frozen=True)
class Links:
    """Edges, listed from both ends."""

    forward: Stencil
    reverse: Stencil | None = None
    """None for the cells around a node, where an edge's reverse is the edge with the opposite bin."""

    @classmethod
    def to_parents(cls, children: Tensor, level: Level[Tensor]) -> Self:
        """From nodes at the positions `children` (M, 3) to those of the level above, by their spherical bins."""
        bins, each = child_bins(children, level), torch.arange(len(children) + 1, device=children.device)
        return cls(Stencil.of(each[:-1], bins, level.child_splits), Stencil.of(level.parents, bins, each))

    def reversed(self) -> "Links":
        assert self.reverse is not None
        return Links(self.reverse, self.forward)


class DepthwiseConv(nn.Module):
    """(N, channels) to (S, channels)."""

    def __init__(self, bins: int, channels: int, mean: float, spread: float) -> None:
        super().__init__()
        self.taps = nn.Parameter(mean + spread * torch.randn(bins * channels))
        self.bins = bins

    def forward(self, values: Tensor, links: Links) -> Tensor:
        return apply(_Convolve, values.float(), self.taps.view(self.bins, -1), links)


class _Convolve(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, weights: Tensor, links: Links) -> Tensor:
        ctx.save_for_backward(values, weights)
        ctx.links = links
        return convolve(values, weights, links.forward)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        (values, weights), links = ctx.saved_tensors, ctx.links
        if links.reverse is not None:
            return *convolve_back(gradient, values, weights, links.reverse), None
        of_values, of_weights = convolve_back(gradient, values, weights.flip(0), links.forward)
        return of_values, of_weights.flip(0), None
