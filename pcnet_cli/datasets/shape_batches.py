"""Turns whole shapes into a batch: the same code for training and for prediction."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from pcnet_cli import kernels
from pcnet_cli.batch import Batch
from pcnet_cli.classes import Classes
from pcnet_cli.cloud import Array
from pcnet_cli.datasets.augmentation import Variation
from pcnet_cli.datasets.shape import Shape
from pcnet_cli.kernels.normals import FACING
from pcnet_cli.models.settings import Feature, ShapeSampling

SHAPE_FEATURES: tuple[Feature, ...] = ("xyz", "normals", "planes")

View = tuple[Shape, Array, Variation | None]
"""A shape, the rows of it that a network gets, and how they are varied."""


def batch_of(views: Sequence[View], sampling: ShapeSampling, classes: Classes, device: torch.device) -> Batch:
    """Each shape is centred and scaled to a size of 1 first, so that its place and its units do not matter."""
    clouds = [_placed(*view, sampling) for view in views]
    batch = Batch.pack(clouds, [points[:, :0] for points in clouds], device)
    if sampling.file_normals or {"normals", "planes"} & set(sampling.features):
        batch = replace(batch, normals=_normals(batch, views, sampling))
    batch = replace(
        batch, features=torch.cat([batch.features, *(_feature(batch, name) for name in sampling.features)], 1)
    )
    if not sampling.categories:
        return batch
    names = [category.name for category in sampling.categories]
    indices = np.array([names.index(shape.category or "") for shape, _, _ in views])
    foreign = np.array([~np.isin(classes.written_codes, category.parts) for category in sampling.categories])
    by_point = foreign[indices].repeat([len(points) for points in clouds], axis=0)
    return replace(
        batch, categories=torch.from_numpy(indices).to(device), foreign=torch.from_numpy(by_point).to(device)
    )


def _placed(shape: Shape, rows: Array, variation: Variation | None, sampling: ShapeSampling) -> Tensor:
    axes = shape.points.take(rows, axis=0).T.copy()
    axes -= axes.mean(1, keepdims=True)
    axes /= (np.abs(axes).max() if sampling.frame == "cube" else np.sqrt(np.square(axes).sum(0).max())) or 1
    if not variation:
        return torch.from_numpy(axes.T)
    moved = np.einsum("ij,jn->in", variation.matrix.astype(np.float32), axes) + variation.offset()[:, None]
    return variation.jittered(torch.from_numpy(moved.T))


def _normals(batch: Batch, views: Sequence[View], sampling: ShapeSampling) -> Tensor:
    """The files' own where they are wanted and there, and else estimated. No file's sign can be trusted."""
    if not sampling.file_normals:
        return kernels.estimate_normals(batch.points, row_splits=batch.row_splits)
    given = torch.from_numpy(np.concatenate([_file_normals(*view) for view in views])).to(batch.points)
    lengths = given.norm(dim=1, keepdim=True)
    normals: Tensor = given / lengths * torch.where(given @ given.new_tensor(FACING) >= 0, 1, -1)[:, None]
    if not (known := lengths.isfinite() & (lengths > 0)).all():
        normals = normals.where(known, kernels.estimate_normals(batch.points, row_splits=batch.row_splits))
    return normals


def _file_normals(shape: Shape, rows: Array, variation: Variation | None) -> Array:
    if shape.normals is None:
        return np.zeros((len(rows), 3))
    normals = shape.normals.take(rows, axis=0)
    return np.einsum("ni,ij->nj", normals, np.linalg.inv(variation.matrix)) if variation else normals


def _feature(batch: Batch, name: Feature) -> Tensor:
    if name == "xyz":
        return batch.points
    assert batch.normals is not None
    if name == "normals":
        return batch.normals
    return torch.cat([batch.normals.square(), batch.normals * batch.normals.roll(1, dims=1)], 1) * 2
