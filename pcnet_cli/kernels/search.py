"""One query's walk through a search tree.

A candidate is one int64 key, the bits of its squared distance above its index. So a single comparison orders by
distance and breaks ties by index, and no result depends on the tree, the batch or the device.
"""

from typing import Any

import numpy as np

from pcnet_cli.cloud import Array
from pcnet_cli.kernels.backend import device_function, float_bits, from_bits
from pcnet_cli.kernels.tree import CHILD, LEAF_SIZE, LOWEST_INDEX, PARENT, START, STOP
from pcnet_cli.kernels.vectors import ZERO, Point, dot, minus, point_at

Tree = tuple[Array, Array, Array, Array, Array]
"""`SearchTree.arrays`, inside a kernel."""

INDEX_MASK = 2**32 - 1
BEYOND_ALL = 0x7F800000 << 32
"""The key of an infinite distance."""

DOUBLING = 1 << 23 + 32
"""Added to a key, this doubles its squared distance."""
MARGIN = DOUBLING // 2
GUESSES = 3

SORT_WIDTH = 8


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
    """What `closest` needs: the candidates, and room to sort them into."""
    return 2 * _capacity(k)


@device_function
def _capacity(k: int) -> int:
    return 2 * k + LEAF_SIZE + SORT_WIDTH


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
def nearest_key(query: Point, boxes: Array, node: Any) -> Any:
    """No point of this node has a lower key."""
    box, (x, y, z) = boxes[np.uint64(node)], query
    gap = max(box[0] - x, box[3] + x, ZERO), max(box[1] - y, box[4] + y, ZERO), max(box[2] - z, box[5] + z, ZERO)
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
def next_leaf(tree: Tree, query: Point, low: int, limit: int, node: Any, trail: int) -> tuple[int, int]:
    """The next leaf that may hold keys from `low` up to `limit`, nearer children first, or -1; and the new trail.

    The trail stands in for a stack: bit i says that the sibling of the node's i-th ancestor is still to come.
    """
    boxes, links = tree[3], tree[4]
    while trail:
        while not trail & 1:
            node, trail = np.int64(links[node, PARENT]), trail >> 1
        node, trail = node ^ 1, trail ^ 1
        bound = nearest_key(query, boxes, node)
        while bound < limit and (bound >= low or _farthest_key(query, boxes, node) >= low):
            child = np.int64(links[node, CHILD])
            if child < 0:
                return node, trail
            left, right = nearest_key(query, boxes, child), nearest_key(query, boxes, child + 1)
            node, bound = (child, left) if left < right else (child + 1, right)
            trail = trail << 1 | int(max(left, right) < limit)
    return -1, 0


@device_function
def closest(
    tree: Tree, cloud: int, query: Point, k: int, low: int, limit: int, hint: int, keys: Array
) -> tuple[int, int]:
    """Put the k lowest keys from `low` up to `limit` at the start of `keys`, sorted. Returns their count and a hint.

    Neighbouring queries reach about equally far, so the search starts with the ball that the last one's hint suggests,
    and adds shells while that holds too few. Few candidates are then gathered only to be dropped.
    """
    coordinates, indices, _, _, links = tree
    count, reach = 0, min(hint + MARGIN, limit)
    for guess in range(1, GUESSES + 2):
        node, trail = start_walk(tree, cloud)
        while True:
            node, trail = next_leaf(tree, query, low, reach, node, trail)
            if node < 0:
                break
            for position in positions_in(links, node):
                key = make_key(squared_distance(query, coordinates, position), indices[position])
                keys[np.uint64(count)] = key
                count += int(np.uint64(key - low) < np.uint64(reach - low))  # a branch here would be a coin toss
            if count > 2 * k:
                count = keep_lowest(keys, count, k)
                reach = keys[k - 1]
        if count >= k or reach == limit:
            break
        low, reach = reach, min(reach + DOUBLING, limit) if guess < GUESSES else limit
    count = keep_lowest(keys, count, k)
    return count, keys[k - 1] if count == k else limit


@device_function
def keep_lowest(keys: Array, count: int, k: int) -> int:
    """Sort `count` distinct keys and keep at most k. A key's place is the number below it, which vectorises."""
    padded = -(-count // SORT_WIDTH) * SORT_WIDTH
    for slot in range(SORT_WIDTH):
        keys[count + slot] = BEYOND_ALL
    in_order = keys[_capacity(k) :]
    for slot in range(0, count, 4):
        a, b, c, d = keys[slot], keys[slot + 1], keys[slot + 2], keys[slot + 3]
        below_a = below_b = below_c = below_d = 0
        for other in range(padded):
            key = keys[other]
            below_a += key < a
            below_b += key < b
            below_c += key < c
            below_d += key < d
        in_order[below_a], in_order[below_b], in_order[below_c], in_order[below_d] = a, b, c, d
    count = min(count, k)
    for slot in range(count):
        keys[slot] = in_order[slot]
    return count
