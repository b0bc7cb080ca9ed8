"""Ψ-CNN (Lei, Akhtar and Mian, CVPR 2019): a spherical convolution for each level of an octree."""

from dataclasses import dataclass
from itertools import pairwise

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from pcnet_cli.batch import Batch
from pcnet_cli.errors import InputError
from pcnet_cli.kernels.octree import build_octree, segments_of
from pcnet_cli.kernels.segments import Segments
from pcnet_cli.models.network import Network
from pcnet_cli.models.settings import AnySampling, Sampling, Settings, Share, Task, Width, Widths
from pcnet_cli.nn.functional import segment_max, spread
from pcnet_cli.nn.layers import Normalized, dense, head
from pcnet_cli.nn.spherical import SphericalConv, SphericalEdges, spherical_edges


class PsiShape(Settings):
    """The defaults are the paper's classifier."""

    point_width: Width = 32
    widths: Widths = (64, 64, 64, 128, 128, 128)
    """One per octree level, from the leaves up."""
    head: Widths = (512, 256)
    dropout: Share = 0.5
    shared_weight: bool = False
    leaf_voxels: int | None = Field(None, ge=1)
    """For scans, leaves that are cubes of this many voxels a side. The paper divides the bounding box."""


@dataclass(frozen=True)
class Tree:
    edges: list[SphericalEdges]
    groups: list[Segments]
    """For each level's children: their nodes in segmentation, their clouds in classification."""


class PsiCNN(Network):
    Shape = PsiShape

    def __init__(self, shape: PsiShape, task: Task, features: int, classes: int, sampling: AnySampling) -> None:
        super().__init__(shape, task, features, classes, sampling)
        if not features:
            raise InputError("psicnn needs at least one feature. Add --set features=xyz.")
        self.classifies = task is Task.CLASSIFICATION
        self.leaf = shape.leaf_voxels * sampling.voxel if isinstance(sampling, Sampling) and shape.leaf_voxels else None
        self.point_layer = dense(features, shape.point_width)
        widths = (shape.point_width, *shape.widths)
        *convs, root = (SphericalConv(a, b, shape.shared_weight) for a, b in pairwise(widths))
        self.levels = nn.ModuleList([*(Normalized(conv, len(conv.bias)) for conv in convs), root])
        first = (nn.Linear if self.classifies else AncestorLinear)(features + sum(widths), shape.head[0])
        self.merge, self.head = head(first, shape.head, classes, shape.dropout)

    def structure(self, batch: Batch) -> Tree:
        octree = build_octree(batch.points, len(self.levels) - 1, row_splits=batch.row_splits, cell=self.leaf)
        if self.classifies:
            splits = [batch.row_splits, *(level.row_splits for level in octree.levels[:-1])]
            groups = list(map(Segments.consecutive, splits, map(len, octree.parents)))
        else:
            groups = list(map(segments_of, octree.levels))
        return Tree(spherical_edges(batch.points, octree), groups)

    def forward(self, batch: Batch, structure: Tree) -> Tensor:
        layers = [self.point_layer(batch.features)]
        for level, edges in zip(self.levels, structure.edges, strict=True):
            layers.append(level(layers[-1], edges))
        if self.classifies:
            raw = segment_max(batch.features, structure.groups[0])
            merged = self.merge(torch.cat([raw, *map(segment_max, layers, structure.groups), layers[-1]], dim=1))
        else:
            merged = self.merge(batch.features, layers, structure.groups)
        logits: Tensor = self.head(merged)
        return logits


class AncestorLinear(nn.Linear):
    """A linear layer over each point's input, its own feature and those of its ancestors, side by side.

    Each level's slice of the matrix is applied once per node and the sums are passed down the tree, so the wide
    concatenation never exists.
    """

    def forward(self, raw: Tensor, layers: list[Tensor], parents: list[Segments]) -> Tensor:  # type: ignore[override]
        of_raw, *slices = self.weight.split([values.shape[1] for values in (raw, *layers)], dim=1)
        sums = functional.linear(layers[-1], slices[-1], self.bias)
        for level in reversed(range(len(parents))):
            sums = spread(sums, parents[level]).addmm_(layers[level], slices[level].T)
        return sums.addmm_(raw, of_raw.T)
