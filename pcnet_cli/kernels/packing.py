"""The door to the kernels: any array of points becomes a checked, packed float32 batch, and results go back in kind."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from pcnet_cli.cloud import Array
from pcnet_cli.kernels.backend import device_function, empty, kernel
from pcnet_cli.kernels.backend.simd import element, load, repeated, width
from pcnet_cli.kernels.vectors import INFINITY, ZERO

Values = TypeVar("Values", Array, Tensor)
"""NumPy in gives NumPy out; torch in gives torch out."""

MOST_NEIGHBOURS = 16_384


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
        return parts_of(self.points, len(self))

    def corners(self) -> Tensor:
        """(B, 6): each cloud's lowest x, y, z, -x, -y and -z. Those of an empty cloud are infinite."""
        corners = self.points.new_empty(len(self), self.parts, 6)
        _part_corners(len(self) * self.parts, self.points.view(-1), self.row_splits, corners)
        return corners.amin(1)


def parts_of(rows: Tensor, clouds: int = 1) -> int:
    """A part is one thread's work. A GPU has many more of those."""
    return len(rows) // (clouds * (128 if rows.is_cuda else 2048)) + 1


def pack(points: Any, row_splits: Any = None) -> Packed:
    """Float32 points are used in place. Wider ones are centred cloud by cloud, which keeps map coordinates exact."""
    points = as_vectors(points, "points")
    splits = as_splits(row_splits, points, "row_splits")
    if points.dtype == torch.float32:
        return Packed(points, splits)
    medians = torch.stack([_median(points[start:stop]) for start, stop in pairwise(splits.tolist())])
    return Packed(_centred(points, medians, splits), splits, medians)


def _median(cloud: Tensor) -> Tensor:
    if not len(cloud):
        return cloud.new_zeros(3)
    if cloud.is_cuda:
        return cloud.median(0).values
    axes, middle = cloud.numpy().T.copy(), (len(cloud) - 1) // 2
    axes.partition(middle)  # with SIMD, several times faster than torch
    return torch.from_numpy(axes[:, middle].copy())


def _centred(points: Tensor, medians: Tensor, row_splits: Tensor) -> Tensor:
    centred = empty(points, len(points), 3, dtype=torch.float32)
    _subtract(len(points), points, medians, row_splits, centred)
    return centred


def pack_queries(queries: Any, row_splits: Any, searched: Packed) -> Packed:
    """Queries on the device and in the frame of the clouds that they search."""
    queries = as_vectors(queries, "queries").to(searched.points.device)
    splits = as_splits(row_splits, queries, "query_row_splits")
    if len(splits) != len(searched.row_splits):
        raise ValueError(f"query_row_splits must give each of the {len(searched)} cloud(s) its queries")
    if searched.medians is not None:
        queries = _centred(queries.double(), searched.medians, splits)
    return Packed(queries.float(), splits, searched.medians)


def as_splits(row_splits: Any, points: Tensor, name: str) -> Tensor:
    if row_splits is None:
        return torch.from_numpy(np.array([0, len(points)], np.int64)).to(points.device)
    splits = as_tensor(row_splits)
    edges = splits.tolist() if splits.ndim == 1 and not splits.is_floating_point() else []
    if len(edges) < 2 or edges[0] != 0 or edges[-1] != len(points) or edges != sorted(edges):
        raise ValueError(f"{name} must be whole numbers that rise from 0 to the number of points, {len(points)}")
    return splits.to(points.device, torch.int64).contiguous()


def as_k(value: Any) -> int:
    if not isinstance(value, int | np.integer) or not 1 <= value <= MOST_NEIGHBOURS:
        raise ValueError(f"k must be a whole number from 1 to {MOST_NEIGHBOURS:,}, not {value!r}")
    return int(value)


def as_integers(values: Any, name: str, device: torch.device) -> Tensor:
    integers = as_tensor(values)
    if integers.numel() and (integers.is_floating_point() or integers.dtype == torch.bool):
        raise ValueError(f"{name} must be of an integer type, not {integers.dtype}")
    return integers.to(device, torch.int64).contiguous()


def as_vectors(values: Any, name: str) -> Tensor:
    """A finite, contiguous (N, 3) tensor of float32 or float64."""
    vectors = as_tensor(values)
    if vectors.ndim != 2 or vectors.shape[1] != 3:
        raise ValueError(f"{name} must have the shape (N, 3), not {tuple(vectors.shape)}")
    is_narrow = vectors.is_floating_point() and vectors.dtype != torch.float64
    vectors = (vectors.float() if is_narrow else vectors.double()).contiguous()
    if not math.isfinite(vectors.sum()):
        raise ValueError(f"{name} must be finite: leave out those with NaN or infinity")
    return vectors


def as_tensor(values: Any) -> Tensor:
    if isinstance(values, Tensor):
        return values.detach()
    array = np.asarray(values)
    # torch wraps only arrays that are writable and in the machine's byte order.
    is_plain = array.flags.carray and array.dtype.isnative and min(array.strides, default=0) >= 0
    return torch.from_numpy(array if is_plain else array.astype(array.dtype.newbyteorder("="), order="C"))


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
def _subtract(row: int, points: Array, medians: Array, row_splits: Array, centred: Array) -> None:
    cloud = cloud_of(row, row_splits)
    for axis in range(3):
        centred[row, axis] = points[row, axis] - medians[cloud, axis]


@kernel
def _part_corners(item: int, flat_points: Array, row_splits: Array, corners: Array) -> None:
    """The points come flat, and are read three wide values at a time: each element then stays with one axis."""
    (cloud, start, stop), part = part_of(item, corners.shape[1], row_splits), item % corners.shape[1]
    lowest = corners[cloud, part]
    for column in range(6):
        lowest[column] = INFINITY
    for phase in range(3):
        low = high = repeated(INFINITY)
        for first in range(3 * start + phase * width(), 3 * stop, 3 * width()):
            low = min(low, load(flat_points, first, 3 * stop, INFINITY))
            high = min(high, ZERO - load(flat_points, first, 3 * stop, -INFINITY))
        for place in range(width()):
            axis = (phase * width() + place) % 3
            lowest[axis], lowest[3 + axis] = (
                min(lowest[axis], element(low, place)),
                min(lowest[3 + axis], element(high, place)),
            )
