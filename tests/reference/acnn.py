"""A-CNN's classifier written plainly in PyTorch: distance matrices, rings padded to k, and Conv2d."""

import math
from itertools import pairwise

import torch
from torch import nn

LAYERS = (
    (512, (((0, 0.1), 16, (32, 32, 64)), ((0.1, 0.2), 48, (64, 64, 128)))),
    (128, (((0.1, 0.2), 16, (64, 64, 128)), ((0.3, 0.4), 48, (128, 128, 256)))),
)


def rows_of(values, indices):
    """(B, N, C) and (B, ...) to (B, ..., C)."""
    flat = indices.flatten(1)[..., None].expand(-1, -1, values.shape[2])
    return values.gather(1, flat).view(*indices.shape, values.shape[2])


def normals_of(points):
    near = rows_of(points, torch.cdist(points, points).topk(10, largest=False).indices)
    near = near - near.mean(2, keepdim=True)
    return torch.linalg.eigh(near.mT @ near).eigenvectors[..., 0]


def farthest_points(points, count):
    distances = points.new_full(points.shape[:2], math.inf)
    picks = [torch.zeros(len(points), 1, dtype=torch.int64, device=points.device)]
    for _ in range(count - 1):
        distances = distances.minimum((points - rows_of(points, picks[-1])).square().sum(2))
        picks.append(distances.argmax(1, keepdim=True))
    return torch.cat(picks, 1)


def padded_rings(points, centres, normals, distances, inner, outer, k):
    """(B, S, k) members in order. A short ring repeats its nearest member."""
    outside = (distances < inner) | (distances >= outer)
    found, members = distances.masked_fill(outside, math.inf).topk(k, largest=False)
    members = torch.where(found < math.inf, members, members[..., :1])
    offsets, normals = rows_of(points, members) - centres[:, :, None], normals[:, :, None]
    flat = offsets - (offsets * normals).sum(3, keepdim=True) * normals
    start = flat.take_along_dim(offsets.norm(dim=3).argmax(2)[..., None, None], 2)
    sine, cosine = (torch.linalg.cross(start, flat) * normals).sum(3), (start * flat).sum(3)
    return members.gather(2, (torch.atan2(sine, cosine) % math.tau).argsort(2))


class RingBranch(nn.Module):
    def __init__(self, features, widths):
        super().__init__()
        self.convs = nn.ModuleList(nn.Conv2d(a, b, (1, 3)) for a, b in pairwise((features + 3, *widths)))
        self.norms = nn.ModuleList(nn.BatchNorm2d(width) for width in widths)

    def forward(self, points, features, centres, members):
        values = torch.cat([rows_of(features, members), rows_of(points, members) - centres[:, :, None]], 3)
        values = values.permute(0, 3, 1, 2)
        for conv, norm in zip(self.convs, self.norms, strict=True):
            values = norm(conv(torch.cat([values[..., -1:], values, values[..., :1]], 3))).relu_()
        return values.max(3).values.mT


def dense(inputs, outputs):
    return nn.Linear(inputs, outputs), nn.BatchNorm1d(outputs), nn.ReLU(inplace=True)


class Classifier(nn.Module):
    def __init__(self, classes):
        super().__init__()
        self.layers = nn.ModuleList(
            nn.ModuleList(RingBranch(features, widths) for *_, widths in rings)
            for features, (_, rings) in zip((0, 192), LAYERS, strict=True)
        )
        self.summary = nn.Sequential(*dense(387, 256), *dense(256, 512), *dense(512, 1024))
        self.head = nn.Sequential(
            *dense(1024, 512), nn.Dropout(0.6), *dense(512, 256), nn.Dropout(0.6), nn.Linear(256, classes)
        )

    def forward(self, points):
        features, normals = points[..., :0], normals_of(points)
        for branches, (count, rings) in zip(self.layers, LAYERS, strict=True):
            chosen = farthest_points(points, count)
            centres, normals = rows_of(points, chosen), rows_of(normals, chosen)
            distances = torch.cdist(centres, points)
            members = [padded_rings(points, centres, normals, distances, *radii, k) for radii, k, _ in rings]
            features = torch.cat([b(points, features, centres, m) for b, m in zip(branches, members, strict=True)], 2)
            points = centres
        summary = self.summary(torch.cat([points, features], 2).flatten(0, 1))
        return self.head(summary.view(len(points), -1, 1024).max(1).values)
