"""Other libraries' ways to the same answers. Each takes one cloud and a number of threads, and builds its own index."""

import os
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import torch
from scipy.spatial import cKDTree
from torch.utils.dlpack import from_dlpack

from pcnet_cli.cloud import Array
from pcnet_cli.engine.bench.problems import DEPTH, NORMAL_K, Problem
from pcnet_cli.kernels.rings import ON_AXIS


class Unfit(Exception):
    """This peer cannot be run on equal terms."""


def scipy_tree(cloud: Problem) -> Any:
    return cKDTree(cloud.points, balanced_tree=False)  # the quicker of its two ways


def scipy_knn(cloud: Problem, threads: int, k: int) -> Any:
    return scipy_tree(cloud).query(cloud.asked, k, workers=threads)[0]


def pykdtree_knn(cloud: Problem, threads: int, k: int) -> Any:
    """Its threads are OpenMP's, as are ours."""
    from pykdtree.kdtree import KDTree

    return KDTree(cloud.points).query(cloud.asked, k)[0]


def napf_knn(cloud: Problem, threads: int, k: int) -> Any:
    """Squared distances."""
    import napf

    return napf.KDT(cloud.points, nthread=threads).knn_search(cloud.asked, k)[0]


def pgeof_knn(cloud: Problem, threads: int, k: int) -> Any:
    """Squared distances."""
    return _pgeof().knn_search(cloud.points, cloud.asked, k)[1]


def cupy_knn(cloud: Problem, threads: int, k: int) -> Any:
    import cupy  # type: ignore[import-not-found]
    from cupyx.scipy.spatial import KDTree  # type: ignore[import-not-found]

    return from_dlpack(KDTree(cupy.from_dlpack(cloud.points)).query(cupy.from_dlpack(cloud.asked), k)[0])


def lbvh_knn(cloud: Problem, threads: int, k: int) -> Any:
    """Squared distances."""
    import cupy

    _lbvh(k).build(cupy.from_dlpack(cloud.points))
    return from_dlpack(_lbvh(k).query_knn(cupy.from_dlpack(cloud.asked))[1])


@cache
def _lbvh(k: int) -> Any:
    """Its kernel is compiled for one k, which is not to be timed."""
    from cupy_knn import LBVHIndex  # type: ignore[import-not-found]

    index = LBVHIndex()
    index.prepare_knn_default(k)
    return index


def scipy_radius(cloud: Problem, threads: int) -> Any:
    return scipy_tree(cloud).query_ball_point(cloud.asked, cloud.radius, workers=threads, return_sorted=False)


def napf_radius(cloud: Problem, threads: int) -> Any:
    import napf

    return napf.KDT(cloud.points, nthread=threads).query_ball_point(cloud.asked, cloud.radius**2, False)


def pgeof_radius(cloud: Problem, threads: int, most: int) -> Any:
    """Padded with -1. It has to be told the longest answer."""
    if most * len(cloud.asked) > 2**28:
        raise Unfit("its padded answer would take over 2 GB")
    return _pgeof().radius_search(cloud.points, cloud.asked, cloud.radius, min(most, len(cloud.points)))[0]


def _pgeof() -> Any:
    import pgeof

    if torch.get_num_threads() != os.cpu_count():
        raise Unfit(f"it always takes every processor, so it needs --threads {os.cpu_count()}")
    return pgeof


def small_gicp_normals(cloud: Problem, threads: int) -> Any:
    import small_gicp

    points = small_gicp.PointCloud(cloud.points)
    small_gicp.estimate_normals(points, small_gicp.KdTree(points, threads), NORMAL_K, threads)
    return points.normals()[:, :3]


def open3d_normals(cloud: Problem, threads: int) -> Any:
    import open3d

    points: Any = open3d.t.geometry.PointCloud(open3d.core.Tensor.from_numpy(cloud.points))
    points.estimate_normals(max_nn=NORMAL_K)
    return points.point.normals.numpy()


def fpsample_farthest(cloud: Problem, threads: int) -> Any:
    """With buckets of about 200 points, and no more levels than it recommends."""
    import fpsample

    height = min(max((len(cloud.points) // 200).bit_length(), 1), 9)
    return fpsample.bucket_fps_kdline_sampling(cloud.points, cloud.picks, height, start_idx=0)


def ocnn_input(problem: Problem, device: torch.device) -> list[torch.Tensor]:
    """The points and their clouds. It wants them within -1 to 1, and filling that cube gives it our cells."""
    clouds = [cloud.points - cloud.points.min(0).astype(float) for cloud in problem.apart()]
    cubes = [(cloud / cloud.max(0).clip(min=1e-30) * 2 - 1).clip(max=1 - 1e-6) for cloud in clouds]
    numbers = np.arange(len(clouds)).repeat(list(map(len, clouds)))
    return [torch.from_numpy(part).to(device) for part in (np.concatenate(cubes, dtype=np.float32), numbers[:, None])]


def ocnn_octree(problem: Problem, threads: int, given: Callable[[torch.device], list[torch.Tensor]]) -> Any:
    """Each point's leaf, for a whole batch."""
    import ocnn

    clouds = 1 if problem.row_splits is None else len(problem.row_splits) - 1
    xyz, numbers = given(problem.points.device)
    points = ocnn.octree.Points(xyz, batch_id=numbers, batch_size=clouds)
    return ocnn.octree.Octree(DEPTH, full_depth=2, batch_size=clouds, device=xyz.device).build_octree(points)


def scipy_rings(cloud: Problem, threads: int, inner: float, outer: float, k: int) -> tuple[Array, Array]:
    members = _ring_members(cloud, threads, inner, outer, k)
    members = np.take_along_axis(members, _angles(cloud, members, outer).argsort(axis=1, kind="stable"), 1)
    return members[members >= 0], np.append(0, (members >= 0).sum(1).cumsum())


def _ring_members(cloud: Problem, threads: int, inner: float, outer: float, k: int) -> Array:
    """(C, k) indices, nearest first and padded with -1. Asks for only as many as the fullest inner ball requires."""
    tree, centres, skipped = scipy_tree(cloud), cloud.points[cloud.centers], np.zeros(len(cloud.centers), int)
    if inner:
        skipped = tree.query_ball_point(centres, np.nextafter(inner, 0), return_length=True, workers=threads)
    if (k + skipped.max()) * len(centres) > 2**27:
        raise Unfit("its padded answer would take over 2 GB")
    indices = tree.query(centres, k + skipped.max(), distance_upper_bound=outer, workers=threads)[1]
    members = np.take_along_axis(indices, skipped[:, None] + np.arange(k), 1)
    members[members == len(cloud.points)] = -1
    members[:, 0] = np.where(members[:, 0] < 0, cloud.centers, members[:, 0])
    return members


def _angles(cloud: Problem, members: Array, outer: float) -> Array:
    offsets, normal = cloud.points[members] - cloud.points[cloud.centers, None], cloud.normals[cloud.centers]
    tangents = offsets - np.einsum("ckd,cd->ck", offsets, normal)[..., None] * normal[:, None]
    farthest = np.arange(len(members)), (members >= 0).sum(1) - 1
    x, y = (
        np.einsum("ckd,cd->ck", tangents, axis) for axis in (tangents[farthest], np.cross(normal, tangents[farthest]))
    )
    angles = np.arctan2(y, x) % np.float32(2 * np.pi)
    angles[farthest] = 0
    angles[np.einsum("ckd,ckd->ck", tangents, tangents) < (ON_AXIS * outer) ** 2] = 0
    return np.where(members >= 0, angles, np.inf)
