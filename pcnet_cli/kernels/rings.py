"""A-CNN's rings: the neighbours between two radii, in order round the centre's normal."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pcnet_cli.cloud import Array
from pcnet_cli.kernels.backend import (
    Lane,
    device_function,
    empty,
    new_scratch,
    own_scratch,
    own_share,
    product,
    row_kernel,
    share_kernel,
)
from pcnet_cli.kernels.backend.simd import (
    counting,
    element,
    load,
    rows_of,
    store,
    store_until,
    take,
    where,
    wide_columns,
    width,
)
from pcnet_cli.kernels.packing import Values, as_integers, as_k, as_vectors, like
from pcnet_cli.kernels.search import (
    INDEX_MASK,
    first_key_at,
    gather_closest,
    keys_at,
    make_key,
    next_packet,
    scratch_size,
    sort_lowest,
)
from pcnet_cli.kernels.sorting import sort_keys
from pcnet_cli.kernels.tree import SearchTree
from pcnet_cli.kernels.vectors import ONE, ZERO, Point, divisor, dot, minus, one_of, row_of, tangents, unit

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
    The radii are in the unit of the points. Returns indices (M,) and splits (C + 1,).
    """
    tree = SearchTree.build(points, row_splits)
    indices, splits = rings(tree, *_checked(normals, centers, tree.packed.points), inner, outer, k, ordered)
    return like(points, indices), like(points, splits)


def _checked(normals: Any, centers: Any, points: Tensor) -> tuple[Tensor, Tensor]:
    normals = as_vectors(normals, "normals").to(points)
    centers = as_integers(centers, "centers", points.device)
    if len(normals) != len(points):
        raise ValueError(f"normals must be given for each of the {len(points)} points, not for {len(normals)}")
    if centers.ndim != 1 or (len(centers) and not 0 <= int(centers.min()) <= int(centers.max()) < len(points)):
        raise ValueError(f"centers must be one row of indices into the {len(points)} points")
    return normals, centers


def rings(
    tree: SearchTree, normals: Tensor, centers: Tensor, inner: float, outer: float, k: int, ordered: bool = True
) -> tuple[Tensor, Tensor]:
    """It trusts the normals and the centres, since each look at them is a wait for the GPU."""
    points, k = tree.packed.points, as_k(k)
    if not 0 <= inner < outer < math.inf:
        raise ValueError(f"the radii must be finite with 0 <= inner < outer, not {inner} and {outer}")

    positions, rows = sort_keys(tree.positions.index_select(0, centers), len(points).bit_length())
    members, counts = empty(centers, len(centers), k, dtype=torch.int32), centers.new_zeros(len(centers) + 1)
    scratch = new_scratch(len(centers), scratch_size(k, points.device), points.device)
    ring = first_key_at(float(inner)), first_key_at(float(outer)), float(ON_AXIS * outer), bool(ordered)
    _rings(
        len(scratch),
        *tree.arrays,
        torch.searchsorted(positions, tree.packed.row_splits),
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
    indices = empty(splits, int(splits[-1]))
    _drop_padding(len(centers), members, splits, indices)
    return indices, splits


@device_function
def _turn(x: float, y: float) -> Any:
    """Rises from 0 to 4 as the angle of (x, y) goes from 0 to a full turn. The origin has 0."""
    size = abs(x) + abs(y)
    cosine = where(size > ZERO, x / divisor(size), ONE)
    return where(y >= ZERO, ONE - cosine, THREE + cosine)


@device_function
def _project(offset: Point, plane: tuple[Point, Point], on_axis: float) -> tuple[Any, Any]:
    x, y = dot(offset, plane[0]), dot(offset, plane[1])
    is_on_axis = x * x + y * y < on_axis * on_axis
    return where(is_on_axis, ZERO, x), where(is_on_axis, ZERO, y)


@device_function
def _measure_angles(
    points: Array, center: Point, plane: tuple[Point, Point], on_axis: float, ring: Array, count: int, keys: Array
) -> None:
    """Give a key to each of `ring`'s members, which come nearest first: its angle, and its slot to break a tie."""
    start_x = start_y = ZERO
    for slot in range(count - 1, -1, -1):
        start_x, start_y = _project(minus(row_of(points, ring[slot] & INDEX_MASK), center), plane, on_axis)
        if start_x != 0 or start_y != 0:  # the farthest member that has an angle
            break
    for slot in range(0, count, width()):
        x, y = _project(minus(rows_of(points, load(ring, slot, count, 0) & INDEX_MASK), center), plane, on_axis)
        turn = _turn(start_x * x + start_y * y, product(start_x, y) - product(start_y, x))
        store(keys, slot, make_key(turn, counting(slot)))


@share_kernel
def _rings(
    row: int, lane: Lane, coordinates: Array, order: Array, roots: Array, boxes: Array, links: Array,
    center_splits: Array, points: Array, normals: Array, positions: Array, rows: Array,
    low: int, limit: int, on_axis: float, ordered: bool, scratch: Array, members: Array, counts: Array,
) -> None:  # fmt: skip
    tree, own = (coordinates, order, roots, boxes, links), scratch[row][own_scratch(lane)]
    k, hint = members.shape[1], limit
    first, stop = own_share(row, lane, len(scratch), len(positions))
    while first < stop:
        cloud, size = next_packet(first, stop, center_splits)
        indices = take(order, load(positions, first, stop, 0))
        centers, (across, along) = rows_of(points, indices), tangents(unit(rows_of(normals, indices)))
        hint = gather_closest(lane, tree, cloud, centers, size, k, low, limit, hint, own)
        # In separate passes a processor can work on several rings at once.
        for place in range(size if ordered else 0):
            ring, plane = own[keys_at(place, k) :], (one_of(across, place), one_of(along, place))
            _measure_angles(points, one_of(centers, place), plane, on_axis, ring, own[place], ring[k + width() :])
        for place in range(size if ordered else 0):
            sort_lowest(own[keys_at(place, k) :][k + width() :], own[place], own[place])
        for place in range(size):
            count, ring, result = own[place], own[keys_at(place, k) :], rows[first + place]
            for slot in range(0, count, width()):
                slots = load(ring[k + width() :], slot, count, 0) & INDEX_MASK if ordered else counting(slot)
                store_until(members[result], slot, count, take(ring, slots) & INDEX_MASK)
            if not count:
                members[result, 0] = element(indices, place)
            counts[result + 1] = max(count, 1)
        first += size


@row_kernel
def _drop_padding(ring: int, lane: Lane, members: Array, splits: Array, indices: Array) -> None:
    kept, padded = indices[splits[ring] : splits[ring + 1]], members[ring]
    for slot in wide_columns(lane, len(kept)):
        store_until(kept, slot, len(kept), load(padded, slot, len(kept), 0))
