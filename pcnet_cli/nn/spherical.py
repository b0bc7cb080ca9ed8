"""Ψ-CNN's convolution: a node is the mean of its children, each times the weight matrix of its spherical bin."""

import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from pcnet_cli.kernels.bins import BINS, child_bins
from pcnet_cli.kernels.octree import Octree
from pcnet_cli.kernels.segments import Segments, invert
from pcnet_cli.kernels.sorting import sort_keys
from pcnet_cli.nn.functional import apply, segment_mean

# Up to this many results, a GPU multiplies every edge by every bin's matrix sooner than it launches 49 products.
ALL_BINS_AT_ONCE = 2**27
ROOM = 1 << BINS.bit_length()
"""For a level's bins among the keys of all levels."""


@dataclass(frozen=True)
class SphericalEdges:
    """The M edges from one level's children to its nodes, sorted by bin."""

    children: Tensor
    """(M,): each edge's child."""
    edge_of_child: Tensor
    """(M,): the inverse of `children`."""
    bins: Tensor
    """(M,): each edge's bin."""
    bin_sizes: list[int]
    by_node: Segments


def spherical_edges(points: Tensor, octree: Octree[Tensor]) -> list[SphericalEdges]:
    """The edges into each level of the octree of `points` (N, 3), from the leaves up."""
    if points.dtype != torch.float32:
        raise ValueError("the points and their octree must be float32: subtract a local origin, then convert")
    levels, by_level = octree.levels, map(child_bins, [points.detach(), *octree.positions], octree.levels)
    # All levels are sorted in one go, end to end, which spares a GPU most launches and all waits but one.
    keys = torch.cat([bins.add_(ROOM * depth) for depth, bins in enumerate(by_level)])
    keys, order = sort_keys(keys, (ROOM * len(levels) - 1).bit_length())
    starts = torch.searchsorted(keys, torch.arange(ROOM * len(levels) + 1, device=keys.device))
    owners, bins = torch.cat(octree.parents).index_select(0, order), keys & (ROOM - 1)
    firsts = starts.index_select(0, keys.sub_(bins))
    stacked = invert(order).sub_(firsts), order.sub_(firsts), bins, owners
    bin_sizes, edges = starts.diff().view(-1, ROOM)[:, :BINS].tolist(), []
    parts = (array.split_with_sizes(list(map(sum, bin_sizes))) for array in stacked)
    for level, sizes, edge_of_child, children, bins, owners in zip(levels, bin_sizes, *parts, strict=True):
        by_node = Segments(edge_of_child.index_select(0, level.children), level.child_splits, owners)
        edges.append(SphericalEdges(children, edge_of_child, bins, sizes, by_node))
    return edges


class SphericalConv(nn.Module):
    """Maps the features of a level's children, (M, in_channels), to those of its nodes, (S, out_channels).

    With `shared`, each bin's matrix is a common one plus a correction, so that rare bins learn from all edges.
    """

    def __init__(self, in_channels: int, out_channels: int, shared: bool = False) -> None:
        super().__init__()
        he = math.sqrt(2 / in_channels)
        self.weight = nn.Parameter(torch.randn(BINS, out_channels, in_channels) * (he / 4 if shared else he))
        self.shared_weight = nn.Parameter(torch.randn(out_channels, in_channels) * he) if shared else None
        self.bias = nn.Parameter(torch.zeros(out_channels))

    def forward(self, features: Tensor, edges: SphericalEdges) -> Tensor:
        if len(features) != len(edges.children):
            raise ValueError(f"this level has {len(edges.children)} children, not the {len(features)} given")
        weight = self.weight if self.shared_weight is None else self.weight + self.shared_weight
        if features.is_cuda and len(features) * BINS * len(self.bias) <= ALL_BINS_AT_ONCE:
            products = _products_at_once(features, weight, edges)
        else:
            products = apply(_ProductsByBin, features, weight.to(features.dtype), edges)
        return segment_mean(products, edges.by_node).add_(self.bias)


def _products_at_once(features: Tensor, weight: Tensor, edges: SphericalEdges) -> Tensor:
    every = (features @ weight.flatten(0, 1).T).view(-1, weight.shape[1])
    return every.index_select(0, edges.bins.add(edges.children, alpha=BINS))


class _ProductsByBin(torch.autograd.Function):
    """One matrix product per bin, each written straight into its rows of the result."""

    @staticmethod
    def forward(ctx: Any, features: Tensor, weight: Tensor, edges: SphericalEdges) -> Tensor:
        inputs = features.index_select(0, edges.children)
        ctx.save_for_backward(inputs, weight)
        ctx.edges = edges
        return _multiply(inputs, weight.mT, edges.bin_sizes)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        (inputs, weight), sizes = ctx.saved_tensors, ctx.edges.bin_sizes
        of_weight = torch.empty_like(weight)
        for of_outputs, rows, out in zip(gradient.T.split(sizes, 1), inputs.split(sizes), of_weight, strict=True):
            torch.mm(of_outputs, rows, out=out)
        return _multiply(gradient, weight, sizes).index_select(0, ctx.edges.edge_of_child), of_weight, None


def _multiply(inputs: Tensor, matrices: Tensor, sizes: list[int]) -> Tensor:
    outputs = inputs.new_empty(len(inputs), matrices.shape[2])
    for size, rows, matrix, out in zip(sizes, inputs.split(sizes), matrices, outputs.split(sizes), strict=True):
        if size:
            torch.mm(rows, matrix, out=out)
    return outputs
