"""Ψ-UNet: a U-Net on Ψ-CNN's octree. Spherical bins join the levels, and within one a node sees the cells around it."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor, nn

from pcnet_cli.batch import Batch
from pcnet_cli.kernels.adjacency import AROUND, adjacent_nodes
from pcnet_cli.kernels.bins import BINS
from pcnet_cli.kernels.octree import build_octree, segments_of
from pcnet_cli.kernels.segments import Segments
from pcnet_cli.models.network import Network
from pcnet_cli.models.settings import AnySampling, Sampling, Settings, Task, Width, Widths
from pcnet_cli.nn.depthwise import DepthwiseConv, Links
from pcnet_cli.nn.functional import segment_max, segment_mean
from pcnet_cli.nn.layers import Normalized
from pcnet_cli.nn.tall import TallLinear, tall_product

SHAPE_VOXEL = 1 / 32
"""In radii. A shape is not thinned to voxels, but its leaves are measured in these."""


class UNetShape(Settings):
    point_width: Width = 32
    widths: Widths = (32, 48, 64, 96, 96)
    """One per octree level, from the leaves up."""
    depths: Annotated[tuple[Annotated[int, Field(ge=0, le=16)], ...], Field(min_length=1)] = (1, 2, 3)
    """Each level's blocks, shared between the way up and the way down. The last serves all higher levels."""
    leaf_voxels: int = Field(2, ge=1, le=16)


@dataclass(frozen=True)
class Tree:
    offsets: Tensor
    """(N, 3): of each point from its leaf, in leaves."""
    leaves: Segments
    around: list[Links]
    upward: list[Links]
    clouds: Segments
    """Of the roots."""


class PsiUNet(Network):
    Shape = UNetShape
    takes_any_block = True

    def __init__(self, shape: UNetShape, task: Task, features: int, classes: int, sampling: AnySampling) -> None:
        super().__init__(shape, task, features, classes, sampling)
        self.leaf = shape.leaf_voxels * (sampling.voxel if isinstance(sampling, Sampling) else SHAPE_VOXEL)
        self.classifies = task is Task.CLASSIFICATION
        widths, point_width = shape.widths, shape.point_width
        levels = [(level, width, shape.depths[min(level, len(shape.depths) - 1)]) for level, width in enumerate(widths)]
        self.point_layer, self.leaf_layer = _dense(features + 3, point_width), _dense(point_width, widths[0])
        self.pools = nn.ModuleList(Pool(fine, coarse) for fine, coarse in pairwise(widths))
        self.encoders = nn.ModuleList(Blocks(level, width, depth - depth // 2) for level, width, depth in levels)
        if not self.classifies:
            self.decoders = nn.ModuleList(Blocks(level, width, depth // 2) for level, width, depth in levels)
            self.unpools = nn.ModuleList(Unpool(coarse, fine) for fine, coarse in pairwise(widths))
            self.head = Normalized(PointAndLeaf(point_width + widths[0], point_width), point_width)
        self.classifier = TallLinear(widths[-1] if self.classifies else point_width, classes)

    def structure(self, batch: Batch) -> Tree:
        octree = build_octree(batch.points, len(self.pools), row_splits=batch.row_splits, cell=self.leaf)
        leaves, roots = octree.levels[0], octree.levels[-1]
        return Tree(
            (batch.points - leaves.positions.index_select(0, leaves.parents)) / self.leaf,
            segments_of(leaves),
            list(map(Links, adjacent_nodes(octree))),
            list(map(Links.to_parents, octree.positions, octree.levels[1:])),
            Segments.consecutive(roots.row_splits, len(roots.positions)),
        )

    def forward(self, batch: Batch, tree: Tree) -> Tensor:
        of_points = self.point_layer(torch.cat([batch.features, tree.offsets], dim=1))
        skips = [self.encoders[0](self.leaf_layer(segment_mean(of_points, tree.leaves)), tree.around[0])]
        for level, pool in enumerate(self.pools, 1):
            skips.append(self.encoders[level](pool(skips[-1], tree.upward[level - 1]), tree.around[level]))
        if self.classifies:
            values = segment_max(skips[-1], tree.clouds)
        else:
            values = self.decoders[-1](skips.pop(), tree.around[-1])
            for level in reversed(range(len(skips))):
                values = self.unpools[level](values, tree.upward[level]).add_(skips.pop())
                values = self.decoders[level](values, tree.around[level])
            values = self.head(of_points, values, tree.leaves)
        logits: Tensor = self.classifier(values)
        return logits


def _dense(inputs: int, outputs: int) -> Normalized:
    return Normalized(TallLinear(inputs, outputs), outputs)


class Block(nn.Module):
    """Mixes each channel with the cells around, then the channels with each other, and adds the result."""

    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.around, self.widen = DepthwiseConv(AROUND, width, 0, 0.2), _dense(width, hidden)
        self.narrow = nn.Linear(hidden, width, bias=False)
        with torch.no_grad():
            self.around.taps.view(AROUND, -1)[AROUND // 2] += 1

    def forward(self, values: Tensor, around: Links) -> Tensor:
        return tall_product(self.widen(self.around(values, around)), self.narrow.weight, values)


class Blocks(nn.ModuleList):
    def __init__(self, level: int, width: int, count: int) -> None:
        # The leaves are over half of all nodes, and cannot afford to widen.
        super().__init__(Block(width, 2 * width if level else width) for _ in range(count))

    def forward(self, values: Tensor, around: Links) -> Tensor:
        for block in self:
            values = block(values, around)
        return values


class Pool(nn.Module):
    def __init__(self, fine: int, coarse: int) -> None:
        super().__init__()
        self.children_by_bin, self.layer = DepthwiseConv(BINS, fine, 0.5, 0.1), _dense(fine, coarse)

    def forward(self, values: Tensor, upward: Links) -> Tensor:
        pooled: Tensor = self.layer(self.children_by_bin(values, upward))
        return pooled


class Unpool(nn.Module):
    def __init__(self, coarse: int, fine: int) -> None:
        super().__init__()
        self.layer, self.parent_by_bin = _dense(coarse, fine), DepthwiseConv(BINS, fine, 1, 0.1)

    def forward(self, values: Tensor, upward: Links) -> Tensor:
        unpooled: Tensor = self.parent_by_bin(self.layer(values), upward.reversed())
        return unpooled


class PointAndLeaf(TallLinear):
    """A linear layer over a point's features and its leaf's, whose share is worked out once per leaf."""

    def forward(self, of_points: Tensor, of_leaves: Tensor, leaves: Segments) -> Tensor:  # type: ignore[override]
        own, shared = self.weight.split([of_points.shape[1], of_leaves.shape[1]], dim=1)
        return tall_product(of_points, own, tall_product(of_leaves, shared, self.bias[None]), leaves, self.rectifies)
