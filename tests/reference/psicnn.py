"""Ψ-CNN's layers without their savings: a weight matrix per edge, and the concatenation spelled out."""

import torch

from pcnet_cli import kernels
from tests.reference.octree import spherical_bin


def spherical_conv(conv, features, positions, level):
    weight = conv.weight if conv.shared_weight is None else conv.weight + conv.shared_weight
    radii = level.radius.repeat_interleave(level.row_splits.diff())
    nodes = []
    for node, (centre, radius) in enumerate(zip(level.positions, radii, strict=True)):
        children = level.parents == node
        bins = [spherical_bin(delta, float(radius)) for delta in (positions[children] - centre).tolist()]
        nodes.append((weight[bins] @ features[children, :, None]).mean(0)[:, 0] + conv.bias)
    return torch.stack(nodes) if nodes else features.new_zeros(0, len(conv.bias))


def forward(network, batch):
    """The logits of a network in eval mode."""
    tree = kernels.build_octree(batch.points, len(network.levels) - 1, row_splits=batch.row_splits, cell=network.leaf)
    layers = [network.point_layer(batch.features)]
    for module, positions, level in zip(network.levels, [batch.points, *tree.positions], tree.levels, strict=False):
        values = spherical_conv(getattr(module, "layer", module), layers[-1], positions, level)
        layers.append(module.norm(values).relu() if hasattr(module, "norm") else values)
    if network.classifies:
        splits = [batch.row_splits, batch.row_splits, *(level.row_splits for level in tree.levels)]
        parts = [
            torch.stack([cloud.amax(0) for cloud in values.split(edges.diff().tolist())])
            for values, edges in zip([batch.features, *layers], splits, strict=True)
        ]
    else:
        parts, ancestors = [batch.features, layers[0]], slice(None)
        for values, parents in zip(layers[1:], tree.parents, strict=True):
            ancestors = parents[ancestors]
            parts.append(values[ancestors])
    first = network.merge.layer
    return network.head(network.merge.norm(torch.cat(parts, dim=1) @ first.weight.T + first.bias).relu())
