"""The walk through a search tree, shared by a packet: as many consecutive queries as a wide value holds.

A candidate is one int64 key, the bits of its squared distance above its index. So a single comparison orders by
distance and breaks ties by index, and no result depends on the tree, the batch or the device.
"""

import functools
from typing import Any

import numpy as np

from pcnet_cli.cloud import Array
from pcnet_cli.kernels.backend import device_function, float_bits, from_bits
from pcnet_cli.kernels.backend.simd import (
    WIDEST,
    append,
    as_bits,
    counting,
    element,
    first_place,
    load,
    store,
    where,
    width,
)
from pcnet_cli.kernels.packing import cloud_of
from pcnet_cli.kernels.tree import CHILD, LEAF_SIZE, LOWEST_INDEX, PARENT, START, STOP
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


def scratch_size(k: int) -> int:
    """What `gather_closest` needs for each query: a count, and the candidates twice, sorted and as they came."""
    return 1 + 2 * _capacity(k)


@device_function
def _capacity(k: int) -> int:
    return 2 * k + LEAF_SIZE + 2 * WIDEST


@device_function
def sorted_at(place: int, k: int) -> Any:
    """Where the scratch has the sorted keys of one query of a packet. The packet's counts come first."""
    return np.uint64(width() + 2 * place * _capacity(k))


@device_function
def unsorted_at(place: int, k: int) -> Any:
    return sorted_at(place, k) + np.uint64(_capacity(k))


@device_function
def make_key(value: Any, index: Any) -> Any:
    return float_bits(value) << 32 | index


@device_function
def key_value(key: int) -> Any:
    return from_bits(key >> 32)


@device_function
def squared_distance(query: Point, coordinates: Array, position: int) -> Any:
    offset = minus(point_at(coordinates, position), query)
    return dot(offset, offset)


@device_function
def positions_in(links: Array, node: int) -> range:
    """A node's places among the sorted points. Unsigned, they need no check for wrapping round."""
    return range(np.uint64(links[node, START]), np.uint64(links[node, STOP]))


@device_function
def _gap(below: Any, above: Any) -> Any:
    return max(max(below, above), ZERO)


@device_function
def nearest_key(query: Point, boxes: Array, node: Any) -> Any:
    """No point of this node has a lower key."""
    box, (x, y, z) = boxes[np.uint64(node)], query
    gap = _gap(box[0] - x, box[3] + x), _gap(box[1] - y, box[4] + y), _gap(box[2] - z, box[5] + z)
    return make_key(dot(gap, gap), np.int64(box[LOWEST_INDEX]))


@device_function
def _farthest_key(query: Point, boxes: Array, node: int) -> Any:
    box, (x, y, z) = boxes[np.uint64(node)], query
    reach = min(box[0] - x, box[3] + x), min(box[1] - y, box[4] + y), min(box[2] - z, box[5] + z)
    return make_key(dot(reach, reach), INDEX_MASK)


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
    while trail:
        while not trail & 1:
            node, trail = np.int64(links[node, PARENT]), trail >> 1
        node, trail = node ^ 1, trail ^ 1
        bound = nearest_key(queries, boxes, node)
        while True:
            seekers = as_bits(bound < limit)
            if seekers & as_bits(bound < low):
                seekers &= as_bits(_farthest_key(queries, boxes, node) >= low)
            if not seekers:
                break
            child = np.int64(links[node, CHILD])
            if child < 0:
                return node, trail, seekers
            left, right = nearest_key(queries, boxes, child), nearest_key(queries, boxes, child + 1)
            is_left = as_bits(left < right) & seekers & -seekers
            node, bound, later = (child, left, right) if is_left else (child + 1, right, left)
            trail = trail << 1 | int(as_bits(later < limit) != 0)
    return node, 0, 0


@device_function
def next_packet(first: int, stop: int, row_splits: Array) -> tuple[int, int]:
    """The cloud and the size of the packet that starts with query `first`."""
    cloud = cloud_of(first, row_splits)
    return cloud, min(width(), min(stop, row_splits[cloud + 1]) - first)


@device_function
def gather_closest(
    tree: Tree, cloud: int, queries: Point, size: int, k: int, low: int, limit: int, hint: int, scratch: Array
) -> int:
    """Find the k lowest keys from `low` up to `limit` for each of a packet's queries. Returns the next packet's hint.

    A query's count is then `scratch[place]`, and its keys start at `sorted_at`. Neighbouring queries reach about
    equally far, so the search starts with the ball that the hint suggests, and adds shells for those with too few.
    """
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
        scratch[place], last = _sort_candidates(scratch, place, k, scratch[place])
        total += min(last, limit) >> 32
    return total // size << 32  # the mean of their bits is about the geometric mean of the distances


@device_function
def _gather_shell(tree: Tree, cloud: int, queries: Point, k: int, low: Any, reach: Any, scratch: Array) -> None:
    """Add the keys from `low` up to `reach` to the candidates. A query that has plenty draws in its reach."""
    node, trail = start_walk(tree, cloud)
    while trail:
        node, trail, seekers = next_leaf(tree, queries, low, reach, node, trail)
        while seekers:
            place, seekers = first_place(seekers), seekers & (seekers - 1)
            keys, shell = scratch[unsorted_at(place, k) :], (element(low, place), element(reach, place))
            count = _scan_leaf(tree, node, one_of(queries, place), shell, keys, scratch[place])
            if count > 2 * k + width():
                count, last = _sort_candidates(scratch, place, k, count)
                for slot in range(0, k, width()):
                    store(keys, slot, load(scratch[sorted_at(place, k) :], slot, k, 0))
                reach = where(counting(0) == place, last, reach)
            scratch[place] = count


@device_function
def _scan_leaf(tree: Tree, leaf: int, query: Point, shell: tuple[int, int], keys: Array, count: int) -> int:
    coordinates, indices, _, _, links = tree
    start: Any = np.int64(links[leaf, START])
    stop: Any = np.int64(links[leaf, STOP])
    while start < stop:
        offsets = minus(points_from(coordinates, start, stop), query)
        found = make_key(dot(offsets, offsets), load(indices, start, stop, 0))
        count = append(keys, count, found, (found >= shell[0]) & (found < shell[1]))
        start += width()
    return count


@device_function
def _sort_candidates(scratch: Array, place: int, k: int, count: int) -> tuple[int, int]:
    """Returns how many of them to keep, and the k-th key."""
    keys, in_order = scratch[unsorted_at(place, k) :], scratch[sorted_at(place, k) :]
    sort_by(keys, keys, count, in_order)
    return min(count, k), in_order[k - 1] if count >= k else BEYOND_ALL


@device_function
def sort_by(keys: Array, values: Array, count: int, in_order: Array) -> None:
    """Sort `count` values by their distinct keys. A key's rank is the number below it, which takes no branch to find.

    `in_order` needs one slot more, for the padding.
    """
    for start in range(0, count, width()):
        some, ranks = load(keys, start, count, BEYOND_ALL), counting(0) & 0
        for other in range(count):
            ranks = where(keys[other] < some, ranks + 1, ranks)
        for place in range(width()):
            in_order[np.uint64(element(ranks, place))] = values[np.uint64(start + place)]
