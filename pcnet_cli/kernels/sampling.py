"""Exact farthest-point sampling. A pick changes only the nodes that lie nearer to it than their farthest point does.

A point's bid is the key of its distance to the picks so far, with the index flipped so that the lowest wins a tie.
"""

from typing import Any

import torch
from torch import Tensor

from pcnet_cli.cloud import Array
from pcnet_cli.kernels.backend import Lane, auction_kernel, device_function
from pcnet_cli.kernels.packing import Values, as_integers, like
from pcnet_cli.kernels.search import BEYOND_ALL, INDEX_MASK, Tree, make_key, nearest_key, positions_in, squared_distance
from pcnet_cli.kernels.tree import CHILD, PARENT, START, STOP, SearchTree
from pcnet_cli.kernels.vectors import point_at

TAKEN = -1


def farthest_points(points: Values, count: Any, *, row_splits: Any = None) -> Values:
    """The indices of `count` distinct points of each cloud in `points` (N, 3), or of all its points if it has fewer.

    `count` is one number, or one per cloud. Each cloud starts at its first point, and the lowest index wins a tie.
    """
    return like(points, farthest(SearchTree.build(points, row_splits), count)[0])


def farthest(tree: SearchTree, count: Any) -> tuple[Tensor, Tensor]:
    """The picks, cloud after cloud, and their (B + 1,) row splits."""
    row_splits, clouds = tree.packed.row_splits, len(tree.packed)
    counts = as_integers(count, "count", row_splits.device)
    if counts.shape not in ((), (clouds,)) or (counts < 0).any():
        raise ValueError(f"count must be one number, or one for each of the {clouds} cloud(s), and not negative")
    splits = torch.cat([counts.new_zeros(1), row_splits.diff().minimum(counts).cumsum(0)])
    picks = splits.new_empty(int(splits[-1]))
    bids, node_bids = (splits.new_full((size,), BEYOND_ALL) for size in (len(tree.points), len(tree.links)))
    _pick(clouds, *tree.arrays, tree.positions, row_splits, splits, bids, node_bids, picks)
    return picks, splits


@device_function
def _is_affected(tree: Tree, node: int, pick: int, node_bids: Array) -> Any:
    coordinates, _, _, boxes, links = tree
    is_nearer = nearest_key(point_at(coordinates, pick), boxes, node) >> 32 < node_bids[node] >> 32
    return is_nearer or links[node, START] <= pick < links[node, STOP]


@device_function
def _update_leaf(tree: Tree, leaf: int, pick: int, bids: Array, node_bids: Array) -> None:
    coordinates, indices, _, _, links = tree
    point, highest = point_at(coordinates, pick), TAKEN
    if links[leaf, START] <= pick < links[leaf, STOP]:
        bids[pick] = TAKEN
    for position in positions_in(links, leaf):
        bid = min(
            bids[position], make_key(squared_distance(point, coordinates, position), indices[position] ^ INDEX_MASK)
        )
        bids[position], highest = bid, max(highest, bid)
    node_bids[leaf] = highest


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
    if splits[cloud] + turn == splits[cloud + 1]:
        return TAKEN
    tree = coordinates, order, roots, boxes, links
    index = ~winner & INDEX_MASK if turn else row_splits[cloud]
    picks[splits[cloud] + turn] = index
    if lane is None:
        return _update_tree(tree, roots[cloud], positions[index], bids, node_bids)
    return _update_leaves(tree, range(roots[cloud] + lane, roots[cloud + 1], lanes), positions[index], bids, node_bids)
