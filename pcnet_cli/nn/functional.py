"""Reductions and gathers with gradients. No gradient needs atomics, so all are repeatable."""

from dataclasses import dataclass
from typing import Any, cast

import torch
from torch import Tensor
from torch.autograd import Function
from torch.nn.functional import embedding_bag

from pcnet_cli.kernels import segments as kernels
from pcnet_cli.kernels.segments import Segments
from pcnet_cli.kernels.sorting import sort_keys


@dataclass(frozen=True)
class Mixture:
    """M results, each a weighted sum of K of N rows."""

    rows: Tensor
    """(M, K)"""
    weights: Tensor | None
    """(M, K), or None for ones."""
    sources: int
    """N"""


def apply(function: type[Function], *arguments: Any) -> Tensor:
    """`function.apply`, with a type."""
    return cast(Tensor, function.apply(*arguments))


def segment_mean(values: Tensor, segments: Segments) -> Tensor:
    """(M, C) to (S, C)."""
    return apply(_Mean, _at_least_float32(values), segments)


def segment_max(values: Tensor, segments: Segments) -> Tensor:
    """(M, C) to (S, C). On a tie the first row takes the whole gradient."""
    return apply(_Max, _at_least_float32(values), segments)


def rectified_max(values: Tensor, segments: Segments) -> Tensor:
    """`segment_max` after a ReLU. Numbers that are not negative sort as their bits do, so bfloat16 needs no cast."""
    return apply(_Max, values, segments)


def spread(values: Tensor, segments: Segments) -> Tensor:
    """(S, C) to (M, C): `values[segments.owners]`."""
    return apply(_Spread, _at_least_float32(values), segments)


def mix(values: Tensor, mixture: Mixture) -> Tensor:
    """(N, C) to (M, C)."""
    return apply(_Mix, values, mixture)


def take(values: Tensor, rows: Tensor, uses: Tensor) -> Tensor:
    """`values[rows]`, where each row is taken K times and `uses` (N, K) tells where."""
    return apply(_Take, values, rows, uses)


def _at_least_float32(values: Tensor) -> Tensor:
    """Numba has no bfloat16."""
    return values.float() if values.dtype == torch.bfloat16 else values


def _bits_if_bfloat16(values: Tensor) -> Tensor:
    return values.view(torch.int16) if values.dtype == torch.bfloat16 else values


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
        maxima, ctx.winners = kernels.segment_max(_bits_if_bfloat16(values), segments)
        ctx.segments = segments
        return maxima if maxima.dtype == values.dtype else maxima.view(values.dtype)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return kernels.spread_to_winners(_bits_if_bfloat16(gradient), ctx.winners, ctx.segments).view(
            gradient.dtype
        ), None


class _Spread(Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, segments: Segments) -> Tensor:
        ctx.segments = segments
        return kernels.spread(values, segments)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return kernels.segment_sum(gradient, ctx.segments), None


class _Mix(Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, mixture: Mixture) -> Tensor:
        ctx.mixture, ctx.weights = mixture, None if mixture.weights is None else mixture.weights.to(values.dtype)
        return embedding_bag(mixture.rows, values.detach(), mode="sum", per_sample_weights=ctx.weights)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        rows, sources = ctx.mixture.rows, ctx.mixture.sources
        in_order, uses = sort_keys(rows.view(-1), sources.bit_length())
        counts = rows.new_zeros(sources + 1).scatter_add_(0, in_order + 1, rows.new_ones(1).expand(len(uses)))
        starts = counts[:-1].cumsum(0)
        results, weights = uses // rows.shape[1], None if ctx.weights is None else ctx.weights.take(uses)
        return embedding_bag(results, gradient.contiguous(), starts, mode="sum", per_sample_weights=weights), None


class _Take(Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, rows: Tensor, uses: Tensor) -> Tensor:
        ctx.uses = uses
        return values.index_select(0, rows)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return embedding_bag(ctx.uses, gradient.contiguous(), mode="sum"), None, None
