"""A-CNN (Komarichev, Zhong and Hua, CVPR 2019): convolutions around ordered rings, on ever fewer centres."""

from dataclasses import dataclass
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from pcnet_cli.batch import Batch
from pcnet_cli.kernels.neighbors import three_nearest
from pcnet_cli.kernels.normals import normals_of
from pcnet_cli.kernels.rings import rings as search_rings
from pcnet_cli.kernels.sampling import farthest
from pcnet_cli.kernels.segments import Segments
from pcnet_cli.kernels.tree import SearchTree
from pcnet_cli.models.network import Network
from pcnet_cli.models.settings import AnySampling, Sampling, Settings, Share, Task, Width, Widths
from pcnet_cli.nn.annular import AnnularConv, RingEntry, Rings
from pcnet_cli.nn.functional import Mixture, mix, rectified_max, spread
from pcnet_cli.nn.layers import Normalized, dense, head, mlp

# By layer, the inner and the outer ring, in units of the unit sphere's radius or of a block's side.
RADII = (((0, 0.1), (0.1, 0.2)), ((0.1, 0.2), (0.3, 0.4)), ((0.2, 0.4), (0.6, 0.8)))

Count = Annotated[int, Field(ge=1, le=16384)]


class AnnularShape(Settings):
    """The defaults are the paper's classifier."""

    centres: tuple[Count, ...] = Field((512, 128), min_length=1, max_length=len(RADII))
    """One per ring layer."""
    reduction: int = Field(1, ge=1, le=1024)
    """A layer has at least this many times fewer centres than points, so that small clouds cost little."""
    neighbours: tuple[Width, Width] = (16, 48)
    """The most members of an inner and of an outer ring."""
    scale: float = Field(1, ge=0.01, le=10)
    """Of all radii."""
    width: Width = 32
    """An inner ring of the first layer has 1, 1 and 2 times as many channels. Outer rings and layers double them."""
    global_widths: Widths = (256, 512, 1024)
    level_width: Width = 64
    """In segmentation, what each upper layer hands to each point."""
    point_widths: Widths = (128, 128, 128)
    """In segmentation, the layers over a point's own features and those of the first ring layer."""
    head: Widths = (512, 256)
    dropout: Share = 0.6
    overlap: bool = False
    """Ablation: overlapping balls instead of rings."""
    annular: bool = True
    """Ablation: without it, each member is treated alone, as in PointNet++."""
    ordered: bool = True
    """Ablation: without it, a loop goes by distance instead of angle."""


@dataclass(frozen=True)
class Hierarchy:
    points: Tensor
    """(N, 3): the input, centred and in the units of the radii."""
    clouds: Segments
    top: Tensor
    """(S, 3): the last layer's centres."""
    top_clouds: Segments
    rings: list[list[Rings]]
    upsampling: list[Mixture]
    """From each layer's centres to the input points."""


class ACNN(Network):
    Shape = AnnularShape

    def __init__(self, shape: AnnularShape, task: Task, features: int, classes: int, sampling: AnySampling) -> None:
        super().__init__(shape, task, features, classes, sampling)
        self.shape, self.sampling = shape, sampling
        categories = 0 if isinstance(sampling, Sampling) else len(sampling.categories)
        widths = [features]
        self.layers = nn.ModuleList()
        for depth in range(len(shape.centres)):
            self.layers.append(RingLayer(widths[-1], shape.width << depth, shape.annular))
            widths.append(6 * shape.width << depth)
        self.summary = mlp(3 + widths[-1], *shape.global_widths)
        self.decoder = None if task is Task.CLASSIFICATION else Decoder(shape, widths, categories)
        merged = self.decoder.width if self.decoder else shape.global_widths[-1]
        self.merge, self.head = head(nn.Linear(merged, shape.head[0]), shape.head, classes, shape.dropout)

    def structure(self, batch: Batch) -> Hierarchy:
        shape, points = self.shape, batch.points
        if isinstance(sampling := self.sampling, Sampling):
            points = (points - points.new_tensor((sampling.core / 2, sampling.core / 2, 0))) / sampling.window
        tree = inputs = SearchTree.build(points / shape.scale, batch.row_splits)
        normals, rings, upsampling = normals_of(tree) if batch.normals is None else batch.normals, [], []
        for count, radii in zip(shape.centres, RADII, strict=False):
            counts = (-(-tree.packed.row_splits.diff() // shape.reduction)).clamp(max=count)
            chosen, splits = farthest(tree.packed, counts, tree)
            rings.append(
                [self._rings(tree, normals, chosen, *ring) for ring in zip(radii, shape.neighbours, strict=True)]
            )
            tree = SearchTree.build(tree.packed.points[chosen], splits)
            normals = normals[chosen]
            if self.decoder:
                upsampling.append(Mixture(*three_nearest(tree, inputs.points), len(chosen)))
        ends = [
            (end.points, Segments.consecutive(end.row_splits, len(end.points))) for end in (inputs.packed, tree.packed)
        ]
        return Hierarchy(*ends[0], *ends[1], rings, upsampling)

    def _rings(self, tree: SearchTree, normals: Tensor, chosen: Tensor, radii: tuple[float, float], k: int) -> Rings:
        shape, points = self.shape, tree.packed.points
        found = search_rings(tree, normals, chosen, 0 if shape.overlap else radii[0], radii[1], k, shape.ordered)
        return Rings.of(points, points[chosen], *found, shape.annular)

    def forward(self, batch: Batch, structure: Hierarchy) -> Tensor:
        levels = [batch.features]
        for layer, rings in zip(self.layers, structure.rings, strict=True):
            levels.append(layer(levels[-1], rings))
        merged = rectified_max(self.summary(torch.cat([structure.top, levels[-1]], 1)), structure.top_clouds)
        if self.decoder:
            merged = self.decoder(batch, structure, levels[1:], merged)
        logits: Tensor = self.head(self.merge(merged))
        return logits


class RingLayer(nn.Module):
    """An inner and an outer ring, side by side: 6 × `width` channels."""

    def __init__(self, features: int, width: int, annular: bool) -> None:
        super().__init__()
        self.inner, self.outer = RingBranch(features, width, annular), RingBranch(features, 2 * width, annular)

    def forward(self, features: Tensor, rings: list[Rings]) -> Tensor:
        return torch.cat([self.inner(features, rings[0]), self.outer(features, rings[1])], 1)


class RingBranch(nn.Module):
    """Three annular convolutions, then each ring's maximum."""

    def __init__(self, features: int, width: int, annular: bool) -> None:
        super().__init__()
        self.entry = Normalized(RingEntry(features, width, annular), width)
        self.rest = nn.ModuleList(Normalized(AnnularConv(width, out, annular), out) for out in (width, 2 * width))

    def forward(self, features: Tensor, rings: Rings) -> Tensor:
        values = self.entry(features, rings)
        for conv in self.rest:
            values = conv(values, rings.loops)
        return rectified_max(values, rings.loops.segments)


class Decoder(nn.Module):
    """Brings each layer straight to the input points, and sets the results side by side."""

    def __init__(self, shape: AnnularShape, widths: list[int], categories: int) -> None:
        super().__init__()
        features, first, *upper = widths
        self.categories, own, out = categories, shape.point_widths, shape.level_width
        self.first, self.points = Normalized(Upsampled(first + features, own[0]), own[0]), mlp(*own)
        self.upper = nn.ModuleList(Normalized(Upsampled(width, out), out) for width in upper)
        self.summary = dense(shape.global_widths[-1], out)
        self.width = own[-1] + out * (len(upper) + 1) + categories + 3

    def forward(self, batch: Batch, structure: Hierarchy, levels: list[Tensor], summary: Tensor) -> Tensor:
        parts = [self.points(self.first(levels[0], structure.upsampling[0], batch.features)), structure.points]
        parts += [layer(*level) for layer, *level in zip(self.upper, levels[1:], structure.upsampling[1:], strict=True)]
        per_cloud = self.summary(summary)
        if self.categories:
            assert batch.categories is not None, "part segmentation needs each shape's category"
            per_cloud = torch.cat([per_cloud, functional.one_hot(batch.categories, self.categories)], 1)
        return torch.cat([part.to(parts[0].dtype) for part in (*parts, spread(per_cloud, structure.clouds))], 1)


class Upsampled(nn.Linear):
    """A linear layer over [interpolated features, a point's own]. Both steps are linear, so the product comes first."""

    def forward(self, coarse: Tensor, upsampling: Mixture, own: Tensor | None = None) -> Tensor:  # type: ignore[override]
        of_coarse, of_own = self.weight.tensor_split([coarse.shape[1]], dim=1)
        values = mix(functional.linear(coarse, of_coarse, self.bias), upsampling)
        return values if own is None else values.add_(functional.linear(own, of_own))
