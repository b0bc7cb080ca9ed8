"""A-CNN's rings: the neighbours between two radii, in order round the centre's normal."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pcnet_cli.cloud import Array
from pcnet_cli.kernels.backend import (
    Lane,
    columns,
    device_function,
    new_scratch,
    own_scratch,
    own_share,
    product,
    row_kernel,
)
from pcnet_cli.kernels.morton import sort_keys
from pcnet_cli.kernels.packing import Values, as_count, as_integers, as_vectors, cloud_of, like
from pcnet_cli.kernels.search import INDEX_MASK, closest, first_key_at, keep_lowest, make_key, scratch_size
from pcnet_cli.kernels.tree import SearchTree
from pcnet_cli.kernels.vectors import ONE, ZERO, Point, dot, minus, point_at, row_of, tangents, unit

ON_AXIS = 1e-6
"""A member this close to the normal's line, as a share of the outer radius, has the angle 0."""

THREE = np.float32(3)


def ring_neighbors(
    points: Values,
    normals: Values,
    centers: Values,
    inner: float,
    outer: float,
    k: int,
    *,
    row_splits: Any = None,
    ordered: bool = True,
) -> tuple[Values, Values]:
    """The k closest points with inner <= distance < outer from each centre: `indices[splits[c]:splits[c + 1]]`.

    `points` and `normals` are (N, 3), and `centers` (C,) indexes them. A ring runs counter-clockwise about its centre's
    normal from the angle of its farthest member, and by distance and index among equal angles; without `ordered`,
    nearest first. An empty ring holds its centre. A normal of length 0 is taken to point up.
    """
    indices, splits = rings(SearchTree.build(points, row_splits), normals, centers, inner, outer, k, ordered)
    return like(points, indices), like(points, splits)


def rings(
    tree: SearchTree, normals: Any, centers: Any, inner: float, outer: float, k: int, ordered: bool = True
) -> tuple[Tensor, Tensor]:
    points, k = tree.packed.points, as_count(k, "k")
    normals = as_vectors(normals, "normals").to(points)
    centers = as_integers(centers, "centers", points.device)
    if len(normals) != len(points):
        raise ValueError(f"normals must be given for each of the {len(points)} points, not for {len(normals)}")
    if centers.ndim != 1 or ((centers < 0) | (centers >= len(points))).any():
        raise ValueError(f"centers must be one row of indices into the {len(points)} points")
    if not 0 <= inner < outer < math.inf:
        raise ValueError(f"the radii must be finite with 0 <= inner < outer, not {inner} and {outer}")

    positions, rows = sort_keys(tree.positions[centers], len(points).bit_length())
    members, counts = centers.new_empty(len(centers), k, dtype=torch.int32), centers.new_zeros(len(centers) + 1)
    scratch = new_scratch(len(centers), k + scratch_size(k), points.device)
    ring = first_key_at(inner), first_key_at(outer), float(ON_AXIS * outer), bool(ordered)
    _rings(
        len(scratch),
        *tree.arrays,
        tree.packed.row_splits,
        points,
        normals,
        positions,
        rows,
        *ring,
        scratch,
        members,
        counts,
    )
    splits = counts.cumsum(0)
    indices = splits.new_empty(int(splits[-1]))
    _drop_padding(len(centers), members, splits, indices)
    return indices, splits


@device_function
def _turn(x: float, y: float) -> Any:
    """Rises from 0 to 4 as the angle of (x, y) goes from 0 to a full turn. The origin has 0."""
    size = abs(x) + abs(y)
    cosine = x / size if size > 0 else ONE
    return ONE - cosine if y >= 0 else THREE + cosine


@device_function
def _order_ring(
    points: Array, center: Point, normal: Point, on_axis: float, ring: Array, count: int, keys: Array
) -> None:
    """Sort `keys` by the angles of `ring`'s members, which come nearest first. A key's index is a slot of `ring`."""
    across, along = tangents(unit(normal))
    start_x = start_y = ZERO
    for slot in range(count - 1, -1, -1):
        offset = minus(row_of(points, ring[slot]), center)
        x, y = dot(offset, across), dot(offset, along)
        if x * x + y * y < on_axis * on_axis:
            x = y = ZERO
        if start_x == 0 and start_y == 0:  # the farthest member that has an angle
            start_x, start_y = x, y
        keys[slot] = make_key(_turn(start_x * x + start_y * y, product(start_x, y) - product(start_y, x)), slot)
    keep_lowest(keys, count, len(ring))


@row_kernel
def _rings(
    row: int, lane: Lane, coordinates: Array, order: Array, roots: Array, boxes: Array, links: Array,
    row_splits: Array, points: Array, normals: Array, positions: Array, rows: Array,
    low: int, limit: int, on_axis: float, ordered: bool, scratch: Array, members: Array, counts: Array,
) -> None:  # fmt: skip
    tree, own = (coordinates, order, roots, boxes, links), scratch[row][own_scratch(lane)]
    k, hint = members.shape[1], limit
    ring, keys = own[:k], own[k:]
    for item in own_share(row, lane, len(scratch), len(positions)):
        position, result = positions[item], members[rows[item]]
        center = point_at(coordinates, position)
        count, hint = closest(tree, cloud_of(position, row_splits), center, k, low, limit, hint, keys)
        for slot in range(count):
            ring[slot] = keys[slot] & INDEX_MASK
        if ordered:
            _order_ring(points, center, row_of(normals, order[position]), on_axis, ring, count, keys)
        result[0], counts[rows[item] + 1] = order[position], max(count, 1)
        for slot in range(count):
            result[slot] = ring[keys[slot] & INDEX_MASK if ordered else slot]


@row_kernel
def _drop_padding(ring: int, lane: Lane, members: Array, splits: Array, indices: Array) -> None:
    kept = indices[splits[ring] : splits[ring + 1]]
    for slot in columns(lane, len(kept)):
        kept[slot] = members[ring, slot]
