"""The walk through a search tree, shared by a packet: as many consecutive queries as a wide value holds.

A candidate is one int64 key, the bits of its squared distance above its index. So a single comparison orders by
distance and breaks ties by index, and no result depends on the tree, the batch or the device.
"""

import functools
from typing import Any

import numpy as np
import torch

from pcnet_cli.cloud import Array
from pcnet_cli.kernels.backend import Lane, device_function, float_bits, from_bits
from pcnet_cli.kernels.backend.simd import (
    WIDEST,
    append,
    as_bits,
    backwards,
    counting,
    element,
    first_place,
    in_order,
    load,
    store,
    unfolded,
    where,
    width,
)
from pcnet_cli.kernels.packing import cloud_of
from pcnet_cli.kernels.tree import CHILD, LOWEST_INDEX, PARENT, START, STOP
from pcnet_cli.kernels.vectors import ZERO, Point, dot, minus, one_of, point_at, points_from

Tree = tuple[Array, Array, Array, Array, Array]
"""`SearchTree.arrays`, inside a kernel."""

INDEX_MASK = 2**32 - 1
BEYOND_ALL = 0x7F800000 << 32
"""The key of an infinite distance."""

DOUBLING = 1 << 23 + 32
"""Added to a key, this doubles its squared distance."""
GUESSES = 3


@functools.lru_cache
def first_key_at(distance: float) -> int:
    """The lowest key whose distance, as `knn` would report it, is at least this one."""
    with np.errstate(over="ignore"):
        length = np.float32(distance)
        squared = length * length
    while squared > 0 and np.sqrt(np.nextafter(squared, ZERO)) >= length:
        squared = np.nextafter(squared, ZERO)
    while np.sqrt(squared) < length:
        squared = np.nextafter(squared, np.float32(np.inf))
    return int(make_key(squared, 0))


def scratch_size(k: int, device: torch.device) -> int:
    """What `gather_closest` needs for each query: a count, and the candidates."""
    return 1 + (2 * k + 1 if device.type == "cuda" else _capacity(k))


@device_function
def _capacity(k: int) -> int:
    """Enough to gather twice k, and afterwards for a second set of k keys that starts at `k + width()`."""
    return 2 * k + 4 * WIDEST


@device_function
def keys_at(place: int, k: int) -> Any:
    """Where the scratch has the keys of one query of a packet. The packet's counts come first."""
    return np.uint64(width() + place * _capacity(k))


@device_function
def make_key(value: Any, index: Any) -> Any:
    return float_bits(value) << 32 | index


@device_function
def key_value(key: int) -> Any:
    return from_bits(key >> 32)


@device_function
def span_of(links: Array, node: int, is_wanted: bool) -> tuple[Any, Any]:
    """A node's start and stop among the sorted points, or nothing."""
    return (np.int64(links[node, START]), np.int64(links[node, STOP])) if is_wanted else (0, 0)


@device_function
def _gap(below: Any, above: Any) -> Any:
    return max(max(below, above), ZERO)


@device_function
def nearest_square(query: Point, boxes: Array, node: Any) -> Any:
    """No point of this node has a lower squared distance."""
    box, (x, y, z) = boxes[np.uint64(node)], query
    gap = _gap(box[0] - x, box[3] + x), _gap(box[1] - y, box[4] + y), _gap(box[2] - z, box[5] + z)
    return dot(gap, gap)


@device_function
def _farthest_square(query: Point, boxes: Array, node: int) -> Any:
    box, (x, y, z) = boxes[np.uint64(node)], query
    reach = min(box[0] - x, box[3] + x), min(box[1] - y, box[4] + y), min(box[2] - z, box[5] + z)
    return dot(reach, reach)


@device_function
def _square_beyond(key: Any) -> Any:
    """The lowest squared distance at which no index makes a lower key."""
    return key_value(key + INDEX_MASK)


@device_function
def start_walk(tree: Tree, cloud: int) -> tuple[int, int]:
    """The node and trail to give `next_leaf` first: the root's sibling, with the root still to come."""
    roots = tree[2]
    return roots[cloud] + 1, int(roots[cloud] < roots[cloud + 1])


@device_function
def next_leaf(tree: Tree, queries: Point, low: Any, limit: Any, node: Any, trail: int) -> tuple[int, int, int]:
    """The next leaf that may hold keys from `low` up to `limit`, the new trail, and bits for the queries that want it.

    None does once the walk is over. The trail stands in for a stack: bit i says that the sibling of the node's i-th
    ancestor is still to come. Of two children, the nearer to the first query that wants their parent comes first.
    """
    boxes, links = tree[3], tree[4]
    inner, tied, outer = key_value(low), key_value(limit), _square_beyond(limit)
    while trail:
        while not trail & 1:
            node, trail = np.int64(links[np.uint64(node), PARENT]), trail >> 1
        node, trail = node ^ 1, trail ^ 1
        bound = nearest_square(queries, boxes, node)
        while True:
            seekers = as_bits(bound < outer)
            if seekers & as_bits(bound >= tied):  # without this, each of many duplicates would meet all the others
                seekers &= as_bits(make_key(bound, np.int64(boxes[node, LOWEST_INDEX])) < limit)
            if seekers & as_bits(bound < inner):
                seekers &= as_bits(_farthest_square(queries, boxes, node) >= inner)
            if not seekers:
                break
            child = np.int64(links[np.uint64(node), CHILD])
            if child < 0:
                return node, trail, seekers
            left, right = nearest_square(queries, boxes, child), nearest_square(queries, boxes, child + 1)
            is_left = as_bits(right >= left) & seekers & -seekers
            node, bound, later = (child, left, right) if is_left else (child + 1, right, left)
            trail = trail << 1 | int(as_bits(later < outer) != 0)
    return node, 0, 0


@device_function
def next_packet(first: int, stop: int, row_splits: Array) -> tuple[int, int]:
    """The cloud and the size of the packet that starts with query `first`."""
    cloud = cloud_of(first, row_splits)
    return cloud, min(width(), min(stop, row_splits[cloud + 1]) - first)


@device_function
def gather_closest(
    lane: Lane | None, tree: Tree, cloud: int, queries: Point, size: int,
    k: int, low: int, limit: int, hint: int, scratch: Array,
) -> int:  # fmt: skip
    """Find the k lowest keys from `low` up to `limit` for each of a packet's queries. Returns the next packet's hint.

    A query's count is then `scratch[place]`, and its keys start at `keys_at`.
    """
    if lane is None:
        return _gather_by_shells(tree, cloud, queries, size, k, low, limit, hint, scratch)
    scratch[0] = _insert_closest(tree, cloud, queries, k, low, limit, scratch[keys_at(0, k) :])
    return limit


@device_function
def _insert_closest(tree: Tree, cloud: int, query: Point, k: int, low: int, reach: int, keys: Array) -> int:
    """Keeps the keys in order all along. On a GPU, a warp would wait for each thread's second shell or sudden sort."""
    coordinates, indices, _, _, links = tree
    (node, trail), count = start_walk(tree, cloud), 0
    while trail:
        node, trail, seekers = next_leaf(tree, query, low, reach, node, trail)
        start, stop = span_of(links, node, seekers != 0)
        for member in range(start, stop):
            offset = minus(point_at(coordinates, np.uint64(member)), query)
            key = make_key(dot(offset, offset), indices[np.uint64(member)])
            if key < reach and key >= low:
                slot, count = min(count, k - 1), min(count + 1, k)
                while slot > 0 and keys[np.uint64(slot - 1)] > key:
                    keys[np.uint64(slot)], slot = keys[np.uint64(slot - 1)], slot - 1
                keys[np.uint64(slot)] = key
                if count == k:
                    reach = keys[np.uint64(k - 1)]
    return count


@device_function
def _gather_by_shells(
    tree: Tree, cloud: int, queries: Point, size: int, k: int, low: int, limit: int, hint: int, scratch: Array
) -> int:
    """Neighbouring queries reach about equally far: start with the hint's ball, and add shells where it has too few."""
    is_short = counting(0) < size
    inner, reach = where(is_short, low, 0), where(is_short, hint + min(limit - hint, DOUBLING), 0)
    store(scratch, 0, where(is_short, 0, k))
    for guess in range(1, GUESSES + 2):
        _gather_shell(tree, cloud, queries, k, inner, reach, scratch)
        is_short = is_short & (load(scratch, 0, width(), 0) < k) & (reach < limit)
        if not as_bits(is_short):
            break
        step = DOUBLING if guess < GUESSES else limit
        inner, reach = reach, where(is_short, reach + min(limit - reach, step), 0)
    total = 0
    for place in range(size):
        keys, count = scratch[keys_at(place, k) :], scratch[place]
        sort_lowest(keys, count, k)
        scratch[place] = min(count, k)
        total += (keys[k - 1] if count >= k else limit) >> 32
    return total // size << 32  # the mean of their bits is about the geometric mean of the distances


@device_function
def _gather_shell(tree: Tree, cloud: int, queries: Point, k: int, low: Any, reach: Any, scratch: Array) -> None:
    """Add the keys from `low` up to `reach` to the candidates. A query that has plenty draws in its reach."""
    coordinates, indices, _, _, links = tree
    (node, trail), inner, outer = start_walk(tree, cloud), key_value(low), key_value(reach)
    while trail:
        node, trail, seekers = next_leaf(tree, queries, low, reach, node, trail)
        start, stop = span_of(links, node, seekers != 0)
        for first in range(start, stop, width()):
            members, numbers, waiting = points_from(coordinates, first, stop), load(indices, first, stop, 0), seekers
            while waiting:
                place, waiting = first_place(waiting), waiting & (waiting - 1)
                offsets, keys = minus(members, one_of(queries, place)), scratch[keys_at(place, k) :]
                squares = dot(offsets, offsets)
                is_inside = (squares >= element(inner, place)) & (squares < element(outer, place))
                count = append(keys, scratch[place], make_key(squares, numbers), is_inside)
                if count > 2 * k + width():
                    sort_lowest(keys, count, k)
                    count, reach = k, where(counting(0) == place, keys[k - 1], reach)
                    outer = _square_beyond(reach)
                scratch[place] = count


@device_function
def sort_lowest(keys: Array, count: int, k: int) -> None:
    """Put the lowest k of `count` keys first, in order: an insertion sort, a wide value at a time."""
    for start in range(0, count, width()):
        rest = in_order(load(keys, start, count, BEYOND_ALL))
        for earlier in range(0, min(start, k), width()):
            kept, rest = load(keys, earlier, earlier + width(), 0), backwards(rest)
            store(keys, earlier, unfolded(min(kept, rest)))
            if earlier + width() < k:
                rest = unfolded(max(kept, rest))
        if start < k:
            store(keys, start, rest)
