"""Exact farthest-point sampling. A pick changes only the nodes that lie nearer to it than their farthest point does.

A point's bid is the key of its distance to the picks so far, with the index flipped so that the lowest wins a tie.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from pcnet_cli.cloud import Array
from pcnet_cli.kernels.backend import Lane, auction_kernel, device_function, empty, float_bits
from pcnet_cli.kernels.backend.simd import counting, greatest, load, store_until, width
from pcnet_cli.kernels.packing import Packed, Values, as_integers, like, pack
from pcnet_cli.kernels.search import BEYOND_ALL, INDEX_MASK, Tree, make_key, nearest_square, span_of
from pcnet_cli.kernels.tree import CHILD, PARENT, START, STOP, SearchTree, searchable_corners
from pcnet_cli.kernels.vectors import Point, dot, minus, point_at, points_from

TAKEN = -1
SMALL = 4096
"""Up to this size, updating every point of a cloud at each pick is quicker than any tree."""


def farthest_points(points: Values, count: Any, *, row_splits: Any = None) -> Values:
    """The indices (C,) of `count` distinct points of each cloud in `points` (N, 3), or of all if it has fewer.

    `count` is one number, or (B,). Each cloud starts at its first point, and the lowest index wins a tie.
    """
    return like(points, farthest(pack(points, row_splits), count)[0])


def farthest(packed: Packed, count: Any, tree: SearchTree | None = None) -> tuple[Tensor, Tensor]:
    """The picks, cloud after cloud, and their (B + 1,) row splits. Only large clouds need their tree."""
    row_splits, counts = packed.row_splits, as_integers(count, "count", torch.device("cpu")).numpy()
    if counts.shape not in ((), (len(packed),)) or (counts < 0).any():
        raise ValueError(f"count must be one number, or one for each of the {len(packed)} cloud(s), and not negative")
    sizes = np.diff(row_splits.cpu().numpy())
    ends = np.append(0, np.minimum(sizes, counts).cumsum())
    splits, picks = torch.from_numpy(ends).to(row_splits.device), row_splits.new_empty(int(ends[-1]))
    bids = empty(picks, len(packed.points)).fill_(BEYOND_ALL)
    if sizes.max() <= SMALL:
        searchable_corners(packed)
        _pick_among_all(len(packed), packed.points.T.contiguous(), row_splits, splits, bids, picks)
    else:
        tree = tree or SearchTree.over(packed)
        node_bids = picks.new_full((len(tree.links),), BEYOND_ALL)
        _pick(len(packed), *tree.arrays, tree.positions, row_splits, splits, bids, node_bids, picks)
    return picks, splits


@device_function
def _lowered(pick: Point, coordinates: Array, indices: Any, start: int, stop: int, bids: Array) -> Any:
    """The bids of a wide value of points, after this pick."""
    offsets = minus(points_from(coordinates, start, stop), pick)
    lowered = min(load(bids, start, stop, TAKEN), make_key(dot(offsets, offsets), indices ^ INDEX_MASK))
    store_until(bids, start, stop, lowered)
    return lowered


@device_function
def _take(cloud: int, turn: int, winner: int, row_splits: Array, splits: Array, picks: Array) -> Any:
    """This turn's pick, or TAKEN if the cloud has all of them."""
    if splits[cloud] + turn == splits[cloud + 1]:
        return TAKEN
    index = ~winner & INDEX_MASK if turn else row_splits[cloud]
    picks[splits[cloud] + turn] = index
    return index


@auction_kernel
def _pick_among_all(
    cloud: int, lane: Lane | None, lanes: int, turn: int, winner: int,
    coordinates: Array, row_splits: Array, splits: Array, bids: Array, picks: Array,
) -> Any:  # fmt: skip
    index = _take(cloud, turn, winner, row_splits, splits, picks)
    if index == TAKEN:
        return TAKEN
    first, stop = row_splits[cloud] + (0 if lane is None else lane), row_splits[cloud + 1]
    if (index - first) % lanes == 0:
        bids[index] = TAKEN
    pick, highest = point_at(coordinates, index), counting(0) | TAKEN
    for start in range(first, stop, lanes * width()):
        highest = max(highest, _lowered(pick, coordinates, counting(start), start, stop, bids))
    return greatest(highest)


@device_function
def _is_affected(tree: Tree, node: int, pick: int, node_bids: Array) -> Any:
    coordinates, _, _, boxes, links = tree
    is_nearer = float_bits(nearest_square(point_at(coordinates, pick), boxes, node)) < node_bids[node] >> 32
    return is_nearer or links[node, START] <= pick < links[node, STOP]


@device_function
def _update_leaf(tree: Tree, leaf: int, pick: int, bids: Array, node_bids: Array) -> None:
    coordinates, indices, _, _, links = tree
    first, stop = span_of(links, leaf, True)
    if first <= pick < stop:
        bids[pick] = TAKEN
    point, highest = point_at(coordinates, pick), counting(0) | TAKEN
    for start in range(first, stop, width()):
        highest = max(highest, _lowered(point, coordinates, load(indices, start, stop, 0), start, stop, bids))
    node_bids[leaf] = greatest(highest)


@device_function
def _update_tree(tree: Tree, root: int, pick: int, bids: Array, node_bids: Array) -> Any:
    """One thread walks down to the affected leaves and carries their bids back up."""
    links, node = tree[4], root
    while True:
        if _is_affected(tree, node, pick, node_bids):
            if links[node, CHILD] >= 0:
                node = links[node, CHILD]
                continue
            _update_leaf(tree, node, pick, bids, node_bids)
        while node & 1:
            node_bids[links[node, PARENT]] = max(node_bids[node - 1], node_bids[node])
            node = links[node, PARENT]
        if node == root:
            return node_bids[root]
        node += 1


@device_function
def _update_leaves(tree: Tree, nodes: range, pick: int, bids: Array, node_bids: Array) -> Any:
    """Many threads need no tree: each looks after a few leaves."""
    links, highest = tree[4], TAKEN
    for node in nodes:
        if links[node, CHILD] < 0 and links[node, START] < links[node, STOP]:
            if _is_affected(tree, node, pick, node_bids):
                _update_leaf(tree, node, pick, bids, node_bids)
            highest = max(highest, node_bids[node])
    return highest


@auction_kernel
def _pick(
    cloud: int, lane: Lane | None, lanes: int, turn: int, winner: int,
    coordinates: Array, order: Array, roots: Array, boxes: Array, links: Array,
    positions: Array, row_splits: Array, splits: Array, bids: Array, node_bids: Array, picks: Array,
) -> Any:  # fmt: skip
    index = _take(cloud, turn, winner, row_splits, splits, picks)
    if index == TAKEN:
        return TAKEN
    tree = coordinates, order, roots, boxes, links
    if lane is None:
        return _update_tree(tree, roots[cloud], positions[index], bids, node_bids)
    return _update_leaves(tree, range(roots[cloud] + lane, roots[cloud + 1], lanes), positions[index], bids, node_bids)
