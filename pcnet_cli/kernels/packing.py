"""The door to the kernels: any array of points becomes a checked, packed float32 batch, and results go back in kind."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from pcnet_cli.cloud import Array
from pcnet_cli.kernels.backend import device_function, kernel

Values = TypeVar("Values", Array, Tensor)
"""NumPy in gives NumPy out; torch in gives torch out."""

POINTS_PER_PART = 128


@dataclass(frozen=True)
class Packed:
    """B clouds in one array."""

    points: Tensor
    """(N, 3) float32."""
    row_splits: Tensor
    """(B + 1,) int64: where each cloud starts."""
    medians: Tensor | None = None
    """(B, 3) float64: what was subtracted from each cloud, if they came as float64."""

    def __len__(self) -> int:
        return len(self.row_splits) - 1

    @property
    def parts(self) -> int:
        """Into how many each cloud is cut, for kernels that work on a part at a time."""
        return len(self.points) // (len(self) * POINTS_PER_PART) + 1

    def bounds(self) -> tuple[Tensor, Tensor]:
        """Each cloud's lowest and highest corner, (B, 3) each. Those of an empty cloud are 0."""
        corners = self.points.new_empty(len(self), 6, self.parts)
        _part_bounds(len(self) * self.parts, self.points, self.row_splits, corners)
        lowest = corners.amin(2).nan_to_num(posinf=0)
        return lowest[:, :3].contiguous(), -lowest[:, 3:]


def pack(points: Any, row_splits: Any = None) -> Packed:
    """Float32 points are used in place. Wider ones are centred cloud by cloud, which keeps map coordinates exact."""
    points = as_vectors(points, "points")
    splits = as_splits(row_splits, points, "row_splits")
    if points.dtype == torch.float32:
        return Packed(points, splits)
    clouds = [points[start:stop] for start, stop in pairwise(splits.tolist())]
    medians = torch.stack([cloud.median(0).values if len(cloud) else cloud.new_zeros(3) for cloud in clouds])
    return Packed((points - per_row(medians, splits, len(points))).float(), splits, medians)


def pack_queries(queries: Any, row_splits: Any, searched: Packed) -> Packed:
    """Queries on the device and in the frame of the clouds that they search."""
    queries = as_vectors(queries, "queries").to(searched.points.device)
    splits = as_splits(row_splits, queries, "query_row_splits")
    if len(splits) != len(searched.row_splits):
        raise ValueError(f"query_row_splits must give each of the {len(searched)} cloud(s) its queries")
    if searched.medians is not None:
        queries = queries - per_row(searched.medians, splits, len(queries))
    return Packed(queries.float(), splits, searched.medians)


def as_splits(row_splits: Any, points: Tensor, name: str) -> Tensor:
    splits = as_tensor([0, len(points)] if row_splits is None else row_splits)
    edges = splits.tolist() if splits.ndim == 1 and not splits.is_floating_point() else []
    if len(edges) < 2 or edges[0] != 0 or edges[-1] != len(points) or edges != sorted(edges):
        raise ValueError(f"{name} must be whole numbers that rise from 0 to the number of points, {len(points)}")
    return splits.to(points.device, torch.int64).contiguous()


def as_count(value: Any, name: str) -> int:
    if not isinstance(value, int | np.integer) or value < 1:
        raise ValueError(f"{name} must be a whole number of at least 1, not {value!r}")
    return int(value)


def as_integers(values: Any, name: str, device: torch.device) -> Tensor:
    integers = as_tensor(values)
    if integers.numel() and (integers.is_floating_point() or integers.dtype == torch.bool):
        raise ValueError(f"{name} must be of an integer type, not {integers.dtype}")
    return integers.to(device, torch.int64).contiguous()


def per_row(values: Tensor, row_splits: Tensor, rows: int) -> Tensor:
    """Each cloud's value, in a shape that broadcasts over its rows."""
    return values if len(values) == 1 else values.repeat_interleave(row_splits.diff(), dim=0, output_size=rows)


def as_vectors(values: Any, name: str) -> Tensor:
    """A finite, contiguous (N, 3) tensor of float32 or float64."""
    vectors = as_tensor(values)
    if vectors.ndim != 2 or vectors.shape[1] != 3:
        raise ValueError(f"{name} must have the shape (N, 3), not {tuple(vectors.shape)}")
    is_narrow = vectors.is_floating_point() and vectors.dtype != torch.float64
    vectors = vectors.to(torch.float32 if is_narrow else torch.float64).contiguous()
    if not math.isfinite(vectors.sum()):
        raise ValueError(f"{name} must be finite: leave out those with NaN or infinity")
    return vectors


def as_tensor(values: Any) -> Tensor:
    if isinstance(values, Tensor):
        return values.detach()
    array = np.asarray(values)
    # torch wraps only arrays that are writable and in the machine's byte order.
    return torch.from_numpy(np.require(array, array.dtype.newbyteorder("="), ["C", "W", "A"]))


def like(given: Values, result: Tensor) -> Values:
    return result if isinstance(given, Tensor) else result.numpy()


@device_function
def cloud_of(row: int, row_splits: Array) -> int:
    low, high = 0, len(row_splits) - 1
    while high - low > 1:
        middle = (low + high) >> 1
        if row_splits[middle] <= row:
            low = middle
        else:
            high = middle
    return low


@device_function
def part_of(item: int, parts: int, row_splits: Array) -> tuple[int, int, int]:
    """The cloud, and the start and stop among the rows, of one of all the clouds' parts."""
    cloud, part = item // parts, item % parts
    start, size = row_splits[cloud], row_splits[cloud + 1] - row_splits[cloud]
    return cloud, start + size * part // parts, start + size * (part + 1) // parts


@kernel
def _part_bounds(item: int, points: Array, row_splits: Array, corners: Array) -> None:
    """The minima of x, y, z, -x, -y and -z over one part of one cloud."""
    (cloud, start, stop), part = part_of(item, corners.shape[2], row_splits), item % corners.shape[2]
    for axis in range(3):
        low, high = np.float32(np.inf), np.float32(-np.inf)
        for row in range(start, stop):
            low, high = min(low, points[row, axis]), max(high, points[row, axis])
        corners[cloud, axis, part], corners[cloud, 3 + axis, part] = low, -high
