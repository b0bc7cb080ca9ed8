"""Groups points that are in Morton order into the nodes of each level: count them, number them, then fill them in."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pcnet_cli.cloud import Array
from pcnet_cli.kernels.backend import device_function, empty, kernel
from pcnet_cli.kernels.backend.simd import append_exactly, counting, how_many, load, store_until, width
from pcnet_cli.kernels.packing import Packed, cloud_of, parts_of
from pcnet_cli.kernels.vectors import ONE, ZERO

ALL_BITS = 2**63 - 1
CHILDREN_PER_THREAD = {"cpu": 2048, "cuda": 4}


@dataclass(frozen=True)
class Stacked:
    """All levels end to end, from the leaves up."""

    nodes: list[int]
    """In each level."""
    positions: Tensor
    parents: Tensor
    splits: Tensor
    """Each level's have one entry more than it has nodes."""
    row_splits: Tensor
    """(levels, B + 1)"""


def stack_levels(packed: Packed, keys: Tensor, order: Tensor, levels: int) -> Stacked:
    runs = parts_of(keys) if len(keys) else 0
    changes, counts = empty(keys, len(keys)), keys.new_zeros(levels, runs + 1)
    _count_nodes(runs, keys, changes, counts)
    numbers = counts.cumsum(1)
    nodes = numbers[:, -1].tolist()
    children = [len(keys), *nodes[:-1]]

    # Where each level begins among all children, and among all nodes.
    starts = torch.from_numpy(np.cumsum([[0, *children], [0, *nodes]], axis=1)).to(keys.device)
    splits = empty(keys, sum(nodes) + levels) if runs else keys.new_zeros(levels)
    _split_levels(runs, changes, numbers, starts, splits)

    parents, positions = empty(keys, sum(children)), empty(packed.points, sum(nodes), 3)
    for parts, first, stop in _launches(children, CHILDREN_PER_THREAD[keys.device.type]):
        _place_nodes(parts, first, stop, parts, packed.points, order, starts, splits, parents, positions)
    row_splits = keys.new_empty(levels, len(packed) + 1)
    _cloud_starts(len(packed) + 1, packed.row_splits, starts, splits, row_splits)
    return Stacked(nodes, positions, parents, splits, row_splits)


def _launches(children: list[int], per_thread: int) -> Iterator[tuple[int, int, int]]:
    """Parts, first level and stop. A level needs the one before, so each is launched apart until they get small."""
    for level, count in enumerate(children):
        if count < 8 * per_thread:
            yield 1, level, len(children)
            return
        yield count // per_thread, level, level + 1


@device_function
def _starts_node(change: Any, level: int) -> Any:
    return change >> 3 * level & ALL_BITS > 0


@kernel
def _count_nodes(run: int, keys: Array, changes: Array, counts: Array) -> None:
    """A change is the bits in which a key differs from the last. It starts a node at each level that it reaches."""
    runs = counts.shape[1] - 1
    start, stop = len(keys) * run // runs, len(keys) * (run + 1) // runs
    for row in range(max(start, 1), stop, width()):
        store_until(changes, row, stop, load(keys, row, stop, 0) ^ load(keys, row - 1, stop, 0))
    if run == 0:
        changes[0] = -1  # no shift wears it away
    for level in range(len(counts)):
        count = 0
        for row in range(start, stop, width()):
            count += how_many(_starts_node(load(changes, row, stop, 0), level))
        counts[level, run + 1] = count


@kernel
def _split_levels(run: int, changes: Array, numbers: Array, starts: Array, splits: Array) -> None:
    """List the children that start a node, and keep only their changes for the level above."""
    runs = numbers.shape[1] - 1
    first, last = len(changes) * run // runs, len(changes) * (run + 1) // runs
    own = changes[first:last]
    for level in range(len(numbers)):
        edges, node, kept = splits[starts[1, level] + level :], numbers[level, run], 0
        for child in range(0, last - first, width()):
            some = load(own, child, last - first, 0)
            is_start = _starts_node(some, level)
            node = append_exactly(edges, node, counting(first + child), is_start)
            kept = append_exactly(own, kept, some, is_start)
        if run == runs - 1:
            edges[node] = last
        first, last = numbers[level, run], node


@kernel
def _place_nodes(
    part: int, first_level: int, stop_level: int, parts: int,
    points: Array, order: Array, starts: Array, splits: Array, parents: Array, positions: Array,
) -> None:  # fmt: skip
    for level in range(first_level, stop_level):
        count, edges = starts[1, level + 1] - starts[1, level], splits[starts[1, level] + level :]
        nodes = count * part // parts, count * (part + 1) // parts
        links, means = parents[starts[0, level] :], positions[starts[1, level] :]
        if level:
            _average(nodes, edges, None, positions[starts[1, level - 1] :], links, means)
        else:
            _average(nodes, edges, order, points, links, means)


@device_function
def _average(
    nodes: tuple[int, int], edges: Array, order: Array | None, children: Array, links: Array, means: Array
) -> None:
    """Whether a child starts a node is a coin toss, so nothing branches on it: each writes its node's mean so far."""
    node, x, y, z, count = nodes[0] - 1, ZERO, ZERO, ZERO, ZERO
    for member in range(edges[nodes[0]], edges[nodes[1]]):
        child = np.uint64(member if order is None else order[np.uint64(member)])
        is_start = member == edges[np.uint64(node + 1)]
        node, kept = node + is_start, np.float32(not is_start)
        x, y, z = x * kept + children[child, 0], y * kept + children[child, 1], z * kept + children[child, 2]
        count, mean = count * kept + ONE, means[np.uint64(node)]
        links[child], mean[0], mean[1], mean[2] = node, x / count, y / count, z / count


@kernel
def _cloud_starts(cloud: int, first_rows: Array, starts: Array, splits: Array, row_splits: Array) -> None:
    first = first_rows[cloud]
    for level in range(len(row_splits)):
        edges = splits[starts[1, level] + level : starts[1, level + 1] + level + 1]
        first = len(edges) - 1 if first == edges[-1] else cloud_of(first, edges)
        row_splits[level, cloud] = first
