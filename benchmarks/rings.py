"""Ordered rings beside scipy's cKDTree plus vectorised NumPy, index build included.

python benchmarks/rings.py SCAN [--threads N]

As in A-CNN's first layer, half the points are centres, with rings of 16 and 48 points at radii r and 2r. A ball of
radius r typically holds 16 points.
"""

import argparse
from functools import partial
from itertools import pairwise

import numpy as np
import torch
from scipy.spatial import cKDTree
from timing import race

from pcnet_cli import kernels, read_cloud
from pcnet_cli.cloud import Array

Rings = tuple[Array, Array]

CASES = [(1, 10_000), (1, 100_000), (16, 1024)]
ROUNDS = 9


def cut_regions(xyz: Array, clouds: int, size: int) -> tuple[Array, Array]:
    """Compact regions, each around its own origin and in the file's order, as one float32 batch."""
    anchors = xyz[np.random.default_rng(0).choice(len(xyz), clouds)]
    rows = np.sort(cKDTree(xyz[:, :2]).query(anchors[:, :2], size)[1])
    return (xyz[rows] - anchors[:, None]).reshape(-1, 3).astype(np.float32), np.arange(clouds + 1) * size


def scipy_members(points: Array, centers: Array, inner: float, outer: float, k: int, threads: int) -> Array:
    """(C, k) indices, nearest first and padded with -1. Asks for only as many as the fullest inner ball requires."""
    tree, skipped = cKDTree(points), np.zeros(len(centers), int)
    if inner:
        skipped = tree.query_ball_point(points[centers], np.nextafter(inner, 0), return_length=True, workers=threads)
    indices = tree.query(points[centers], k + skipped.max(), distance_upper_bound=outer, workers=threads)[1]
    members = np.take_along_axis(indices, skipped[:, None] + np.arange(k), 1)
    members[members == len(points)] = -1
    members[:, 0] = np.where(members[:, 0] < 0, centers, members[:, 0])
    return members


def angles_of(members: Array, points: Array, normals: Array, centers: Array, outer: float) -> Array:
    offsets, normal = points[members] - points[centers, None], normals[centers]
    tangents = offsets - np.einsum("ckd,cd->ck", offsets, normal)[..., None] * normal[:, None]
    start = tangents[np.arange(len(centers)), (members >= 0).sum(1) - 1]
    x, y = (np.einsum("ckd,cd->ck", tangents, axis) for axis in (start, np.cross(normal, start)))
    angles = np.arctan2(y, x) % np.float32(2 * np.pi)
    angles[np.arange(len(centers)), (members >= 0).sum(1) - 1] = 0
    angles[np.einsum("ckd,ckd->ck", tangents, tangents) < (1e-6 * outer) ** 2] = 0
    return np.where(members >= 0, angles, np.inf)


def scipy_rings(
    points: Array,
    normals: Array,
    centers: Array,
    inner: float,
    outer: float,
    k: int,
    *,
    row_splits: Array,
    threads: int,
) -> Rings:
    parts = []
    for start, stop in pairwise(row_splits):
        own = centers[(start <= centers) & (centers < stop)] - start
        members = scipy_members(points[start:stop], own, inner, outer, k, threads)
        parts.append(np.where(members >= 0, members + start, -1))
    members = np.concatenate(parts)
    order = angles_of(members, points, normals, centers, outer).argsort(axis=1, kind="stable")
    members = np.take_along_axis(members, order, 1)
    return members[members >= 0], np.append(0, (members >= 0).sum(1).cumsum())


def agreement(ours: Rings, theirs: Rings) -> float:
    """The share of identical rings. On a scan's grid a few have distances or angles equal to within rounding."""
    rings = (np.split(indices, splits[1:-1]) for indices, splits in (ours, theirs))
    return float(np.mean([np.array_equal(a, b) for a, b in zip(*rings, strict=True)]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scan")
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    arguments = parser.parse_args()
    torch.set_num_threads(arguments.threads)
    xyz = read_cloud(arguments.scan).xyz

    print(f"{'points':>12} {'k':>3} {'pcnet ms':>9} {'scipy ms':>9} {'ratio':>6} {'identical':>10}")
    for clouds, size in CASES:
        if size > len(xyz):
            continue
        points, row_splits = cut_regions(xyz, clouds, size)
        normals = kernels.estimate_normals(points, row_splits=row_splits)
        centers = kernels.farthest_points(points, size // 2, row_splits=row_splits)
        radius = float(np.median(kernels.knn(points, 16, row_splits=row_splits)[1][:, -1]))
        for inner, outer, k in ((0, radius, 16), (radius, 2 * radius, 48)):
            problem = points, normals, centers, inner, outer, k
            ours = partial(kernels.ring_neighbors, *problem, row_splits=row_splits)
            theirs = partial(scipy_rings, *problem, row_splits=row_splits, threads=arguments.threads)
            same = agreement(ours(), theirs())
            if same < 0.98:
                raise SystemExit(f"Only {same:.1%} of the rings agree.")
            fast, slow = (1000 * seconds for seconds in race({"pcnet": ours, "scipy": theirs}, ROUNDS).values())
            print(f"{f'{clouds} × {size}':>12} {k:3} {fast:9.2f} {slow:9.1f} {slow / fast:6.1f} {same:10.2%}")


if __name__ == "__main__":
    main()
