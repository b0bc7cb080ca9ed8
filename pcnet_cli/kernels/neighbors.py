"""Exact nearest neighbours, radius search, and the weights that interpolate between neighbours."""

from typing import Any

import numpy as np
from torch import Tensor

from pcnet_cli.cloud import Array
from pcnet_cli.kernels.backend import Lane, empty, new_scratch, own_scratch, own_share, share_kernel
from pcnet_cli.kernels.backend.simd import (
    append_exactly,
    counting,
    first_place,
    how_many,
    load,
    square_root,
    store_until,
    where,
    width,
)
from pcnet_cli.kernels.packing import Values, as_k, like, pack_queries
from pcnet_cli.kernels.search import (
    BEYOND_ALL,
    INDEX_MASK,
    first_key_at,
    gather_closest,
    key_value,
    keys_at,
    next_leaf,
    next_packet,
    scratch_size,
    span_of,
    start_walk,
)
from pcnet_cli.kernels.tree import SearchTree, Sorted, spatial_sort
from pcnet_cli.kernels.vectors import dot, minus, point_at, points_from

SMALLEST_SQUARE = 1e-10


def knn(
    points: Values, k: int, queries: Values | None = None, *, row_splits: Any = None, query_row_splits: Any = None
) -> tuple[Values, Values]:
    """The indices and distances, (Q, k) each, of the k `points` (N, 3) nearest to each of `queries` (Q, 3).

    Nearest first, and the lower index first on a tie; padded with -1 and infinity. The queries default to the points.
    Distances are Euclidean, in the unit of the points.
    """
    tree = SearchTree.build(points, row_splits)
    indices, distances = nearest(tree, k, sort_queries(tree, queries, query_row_splits))
    return like(points, indices), like(points, distances)


def radius_neighbors(
    points: Values,
    radius: float,
    queries: Values | None = None,
    *,
    row_splits: Any = None,
    query_row_splits: Any = None,
) -> tuple[Values, Values]:
    """The `points` (N, 3) at most `radius`, in their unit, from each of `queries` (Q, 3), by default the points.

    Returns indices (M,) and splits (Q + 1,): query q has `indices[splits[q]:splits[q + 1]]`, in no particular order.
    """
    tree = SearchTree.build(points, row_splits)
    indices, splits = within(tree, radius, sort_queries(tree, queries, query_row_splits))
    return like(points, indices), like(points, splits)


def interpolation_weights(
    points: Values, queries: Values, *, row_splits: Any = None, query_row_splits: Any = None
) -> tuple[Values, Values]:
    """The indices and weights, (Q, 3) each, of the three `points` (N, 3) nearest to each of `queries` (Q, 3).

    The weights are inverse squared distances that sum to 1. In a cloud of fewer than three points the nearest is
    repeated, with weight 0.
    """
    tree = SearchTree.build(points, row_splits)
    indices, weights = three_nearest(tree, sort_queries(tree, queries, query_row_splits))
    return like(points, indices), like(points, weights)


def sort_queries(tree: SearchTree, queries: Any, row_splits: Any = None) -> Sorted:
    """Queries in Morton order, so that each finds in the cache what the last one read. None is the tree's points."""
    if queries is None:
        if row_splits is not None:
            raise ValueError("query_row_splits needs queries")
        return tree.points
    packed = pack_queries(queries, row_splits, tree.packed)
    order = spatial_sort(packed)[1]
    return Sorted(packed.points.index_select(0, order).T.contiguous(), order, packed.row_splits)


def nearest(tree: SearchTree, k: int, queries: Sorted) -> tuple[Tensor, Tensor]:
    k = as_k(k)
    indices, distances = empty(queries.indices, len(queries), k), empty(queries.coordinates, len(queries), k)
    scratch = new_scratch(len(queries), scratch_size(k, indices.device), indices.device)
    _nearest(len(scratch), *tree.arrays, *queries.arrays, scratch, indices, distances)
    return indices, distances


def within(tree: SearchTree, radius: float, queries: Sorted) -> tuple[Tensor, Tensor]:
    if not radius >= 0:
        raise ValueError(f"radius must be at least 0, not {radius}")
    limit = first_key_at(float(np.nextafter(np.float32(radius), np.float32(np.inf))))
    counts, scratch = queries.indices.new_zeros(len(queries) + 1), new_scratch(len(queries), 1, queries.indices.device)
    _within(len(scratch), *tree.arrays, *queries.arrays, limit, scratch, counts, counts.new_empty(0))
    splits = counts.cumsum(0)
    indices = empty(splits, int(splits[-1]))
    if len(indices):
        _within(len(scratch), *tree.arrays, *queries.arrays, limit, scratch, splits, indices)
    return indices, splits


def three_nearest(tree: SearchTree, queries: Sorted) -> tuple[Tensor, Tensor]:
    if ((tree.roots.diff() == 0) & (queries.row_splits.diff() > 0)).any():
        raise ValueError("a cloud that has queries needs at least one point to interpolate from")
    indices, distances = nearest(tree, 3, queries)
    weights = distances.square_().clamp_(min=SMALLEST_SQUARE).reciprocal_()
    return indices.where(indices >= 0, indices[:, :1]), weights.div_(weights.sum(1, keepdim=True))


@share_kernel
def _nearest(
    row: int, lane: Lane, coordinates: Array, order: Array, roots: Array, boxes: Array, links: Array,
    queries: Array, query_order: Array, query_splits: Array, scratch: Array, indices: Array, distances: Array,
) -> None:  # fmt: skip
    tree, own = (coordinates, order, roots, boxes, links), scratch[row][own_scratch(lane)]
    k, hint = indices.shape[1], BEYOND_ALL
    first, stop = own_share(row, lane, len(scratch), len(query_order))
    while first < stop:
        cloud, size = next_packet(first, stop, query_splits)
        hint = gather_closest(lane, tree, cloud, points_from(queries, first, stop), size, k, 0, BEYOND_ALL, hint, own)
        for place in range(size):
            query, keys = query_order[first + place], own[keys_at(place, k) :]
            for slot in range(0, k, width()):
                found = where(counting(slot) < own[place], load(keys, slot, k, 0), BEYOND_ALL)
                store_until(indices[query], slot, k, where(found < BEYOND_ALL, found & INDEX_MASK, -1))
                store_until(distances[query], slot, k, square_root(key_value(found)))
        first += size


@share_kernel
def _within(
    row: int, lane: Lane, coordinates: Array, order: Array, roots: Array, boxes: Array, links: Array,
    queries: Array, query_order: Array, query_splits: Array, limit: int, scratch: Array, splits: Array, indices: Array,
) -> None:  # fmt: skip
    """List each query's neighbours in `indices` or, if that is empty, put their count in `splits`."""
    tree, slots, is_counting = (
        (coordinates, order, roots, boxes, links),
        scratch[row][own_scratch(lane)],
        not len(indices),
    )
    first, stop = own_share(row, lane, len(scratch), len(query_order))
    while first < stop:
        (cloud, size), packet = next_packet(first, stop, query_splits), points_from(queries, first, stop)
        for place in range(size):
            slots[place] = 0 if is_counting else splits[query_order[first + place]]
        (node, trail), limits = start_walk(tree, cloud), where(counting(0) < size, limit, 0)
        while trail:
            node, trail, seekers = next_leaf(tree, packet, 0, limits, node, trail)
            begin, end = span_of(links, node, seekers != 0)
            for start in range(begin, end, width()):
                members, numbers, waiting = points_from(coordinates, start, end), load(order, start, end, 0), seekers
                while waiting:
                    place, waiting = first_place(waiting), waiting & (waiting - 1)
                    offsets = minus(members, point_at(queries, first + place))
                    is_near = dot(offsets, offsets) < key_value(limit)
                    if is_counting:
                        slots[place] += how_many(is_near)
                    else:
                        slots[place] = append_exactly(indices, slots[place], numbers, is_near)
        for place in range(size if is_counting else 0):
            splits[query_order[first + place] + 1] = slots[place]
        first += size
