"""The segment kernels, with gradients."""

from typing import Any, cast

from torch import Tensor
from torch.autograd import Function

from pcnet_cli.kernels import segments as kernels
from pcnet_cli.kernels.segments import Segments


def apply(function: type[Function], *arguments: Any) -> Tensor:
    """`function.apply`, with a type."""
    return cast(Tensor, function.apply(*arguments))


def segment_mean(values: Tensor, segments: Segments) -> Tensor:
    """(M, C) to (S, C)."""
    return apply(_Mean, values, segments)


def segment_max(values: Tensor, segments: Segments) -> Tensor:
    """(M, C) to (S, C). On a tie the first row takes the whole gradient."""
    return apply(_Max, values, segments)


def spread(values: Tensor, segments: Segments) -> Tensor:
    """(S, C) to (M, C): `values[segments.owners]`, with a gradient that needs no atomics and so is repeatable."""
    return apply(_Spread, values, segments)


class _Mean(Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, segments: Segments) -> Tensor:
        ctx.segments = segments
        return kernels.segment_sum(values, segments, mean=True)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return kernels.spread(gradient, ctx.segments, mean=True), None


class _Max(Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, segments: Segments) -> Tensor:
        maxima, ctx.winners = kernels.segment_max(values, segments)
        ctx.segments = segments
        return maxima

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return kernels.spread_to_winners(gradient, ctx.winners, ctx.segments), None


class _Spread(Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, segments: Segments) -> Tensor:
        ctx.segments = segments
        return kernels.spread(values, segments)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return kernels.segment_sum(gradient, ctx.segments), None
