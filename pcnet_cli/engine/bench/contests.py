"""Each kernel's rivals, and how their answers are brought into a form that can be compared row by row."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import chain
from typing import Any

import numpy as np

from pcnet_cli import kernels
from pcnet_cli.cloud import Array
from pcnet_cli.engine.bench import peers
from pcnet_cli.engine.bench.problems import DEPTH, NORMAL_K, Problem


@dataclass(frozen=True)
class Peer:
    run: Callable[[Problem, int], Any]
    rows: Callable[[Problem, Any], Array]
    """From a cloud and what `run` gave for it. This is not timed."""
    takes_batches: bool = False
    on_gpu: bool = False
    """Then it gets tensors, and takes part only where ours does so too."""


@dataclass(frozen=True)
class Contest:
    name: str
    ours: Callable[[Problem], Any]
    rows: Callable[[Problem, Any], Array]
    peers: dict[str, Peer]
    tolerance: float = 0
    least: float = 0.999
    """The share of rows that must agree. Rounding breaks ties between equal distances and angles differently."""


def knn(k: int) -> Contest:
    def distances(cloud: Problem, found: Any) -> Array:
        return np.asarray(found).reshape(-1, k)

    def roots(cloud: Problem, found: Any) -> Array:
        return np.sqrt(distances(cloud, found))

    rivals = {
        "scipy": Peer(partial(peers.scipy_knn, k=k), distances),
        "pykdtree": Peer(partial(peers.pykdtree_knn, k=k), distances),
        "napf": Peer(partial(peers.napf_knn, k=k), roots),
        "pgeof": Peer(partial(peers.pgeof_knn, k=k), roots),
        "cupy cuda": Peer(partial(peers.cupy_knn, k=k), distances, on_gpu=True),
        "cupy_knn cuda": Peer(partial(peers.lbvh_knn, k=k), roots, on_gpu=True),
    }
    return Contest(
        f"k-NN, k = {k}",
        lambda p: kernels.knn(p.points, k, p.queries, row_splits=p.row_splits)[1],
        distances,
        rivals,
        1e-5,
    )


def radius(problem: Problem) -> Contest:
    def ours(p: Problem) -> Any:
        return kernels.radius_neighbors(p.points, p.radius, p.queries, row_splits=p.row_splits)

    def listed(cloud: Problem, found: Any) -> Array:
        probed = [list(found[query]) for query in range(0, len(found), _stride(cloud))]
        return _checksums(cloud, np.fromiter(chain(*probed), np.int64), np.cumsum([0, *map(len, probed)]))

    def padded(cloud: Problem, found: Any) -> Array:
        return _checksums(cloud, found[found >= 0], np.append(0, (found >= 0).sum(1).cumsum()))[:: _stride(cloud)]

    most = int(np.diff(ours(problem)[1]).max())
    rivals = {
        "scipy": Peer(peers.scipy_radius, listed),
        "napf": Peer(peers.napf_radius, listed),
        "pgeof": Peer(partial(peers.pgeof_radius, most=most), padded),
    }
    return Contest("Range search", ours, lambda p, found: _checksums(p, *found)[:: _stride(p)], rivals, least=0.99)


def normals() -> Contest:
    """Where the nearest points lie on a line or in one place, or tie, there is no one normal."""

    def unsigned(cloud: Problem, found: Any) -> Array:
        products: Array = found[:, (0, 1, 2, 0, 1, 2)] * found[:, (0, 1, 2, 1, 2, 0)]
        return 1 + products

    rivals = {"small_gicp": Peer(peers.small_gicp_normals, unsigned), "open3d": Peer(peers.open3d_normals, unsigned)}
    return Contest(
        "Normals",
        lambda p: kernels.estimate_normals(p.points, NORMAL_K, row_splits=p.row_splits),
        unsigned,
        rivals,
        0.01,
        0.8,
    )


def farthest() -> Contest:
    """One tie, or another first point, changes all later picks. So each answer is held to the definition instead."""

    def ours(p: Problem) -> Any:
        return kernels.farthest_points(p.points, p.picks, row_splits=p.row_splits)

    def shortfalls(problem: Problem, found: Any) -> Array:
        """For each cloud, how far some picks lie from the earlier ones, as a share of how far any point does."""
        picks, shares = np.asarray(found, np.int64).reshape(-1, problem.picks), []
        starts = [0] if problem.row_splits is None else problem.row_splits[:-1]
        for cloud, start, own in zip(problem.apart(), starts, picks, strict=True):
            for turn in (len(own) // 4 + 1, len(own) - 1):
                gaps = kernels.knn(cloud.points[own[:turn] - start], 1, cloud.points)[1]
                shares.append(gaps[own[turn] - start] / gaps.max())
        return np.array(shares)

    return Contest("Farthest points", ours, shortfalls, {"fpsample": Peer(peers.fpsample_farthest, shortfalls)}, 1e-4)


def octree(problem: Problem) -> Contest:
    def leaf_sizes(cloud: Problem, leaves: Any) -> Array:
        return np.bincount(leaves)[leaves, None]

    given = cache(partial(peers.ocnn_input, problem))
    ocnn = Peer(partial(peers.ocnn_octree, given=given), leaf_sizes, takes_batches=True)
    rivals = {"ocnn": ocnn, "ocnn cuda": replace(ocnn, on_gpu=True)}
    return Contest(
        "Octree",
        lambda p: kernels.build_octree(p.points, DEPTH, row_splits=p.row_splits).parents[0],
        leaf_sizes,
        rivals,
        least=0.95,
    )


def rings(problem: Problem, is_outer: bool) -> Contest:
    """As in A-CNN's first layer: up to 16 points within r, or 48 between r and 2r, where r holds about 16."""
    r = problem.radius / 2**0.5
    inner, outer, k = (r, 2 * r, 48) if is_outer else (0, r, 16)

    def ours(p: Problem) -> Any:
        return kernels.ring_neighbors(p.points, p.normals, p.centers, inner, outer, k, row_splits=p.row_splits)

    def in_order(cloud: Problem, found: Any) -> Array:
        return _checksums(cloud, found[0], found[1], ordered=True)

    rivals = {"scipy": Peer(partial(peers.scipy_rings, inner=inner, outer=outer, k=k), in_order)}
    return Contest(f"Rings, k = {k}", ours, in_order, rivals, least=0.9)


def _stride(cloud: Problem) -> int:
    """Python's lists are slow to read, so of a large cloud's answers only every so many are compared."""
    return len(cloud.asked) // 50_000 + 1


def _checksums(cloud: Problem, indices: Array, splits: Array, ordered: bool = False) -> Array:
    """One per list, of its points' coordinates: of two points in one place, either is right."""
    marks = (cloud.points.view(np.int32) @ np.array([1, 3, 7]) % 1_000_003 + 1)[indices]
    if ordered:
        marks *= np.arange(len(indices)) - splits[:-1].repeat(np.diff(splits)) + 1
    return np.diff(np.append(0, marks.cumsum())[splits])[:, None]
