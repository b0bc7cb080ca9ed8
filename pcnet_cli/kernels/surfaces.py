"""How flat, steep and crowded a cloud is around each point."""

import math

from torch import Tensor

from pcnet_cli.cloud import Array
from pcnet_cli.kernels.backend import kernel
from pcnet_cli.kernels.neighbors import nearest
from pcnet_cli.kernels.normals import normals_from
from pcnet_cli.kernels.tree import SearchTree
from pcnet_cli.kernels.vectors import ONE, ZERO, dot, minus, row_of


def local_surfaces(points: Tensor, k: int) -> Tensor:
    """(5, N) for float32 `points` (N, 3), each from the plane through its k nearest.

    The rows are the normal's upward share; the neighbours' standard deviation across the plane; how far above the
    point their mean lies along the upward normal, and along z; and their mean distance.
    """
    tree = SearchTree.build(points)
    neighbors, distances = nearest(tree, k, tree.points)
    surfaces = points.new_empty(5, len(points))
    _surfaces(len(points), tree.packed.points, neighbors, distances, normals_from(tree, neighbors), surfaces)
    return surfaces


@kernel
def _surfaces(row: int, points: Array, neighbors: Array, distances: Array, normals: Array, surfaces: Array) -> None:
    point, normal = row_of(points, row), row_of(normals, row)
    count = across = squares = rise = reach = ZERO
    for slot in range(min(neighbors.shape[1], len(points))):
        offset = minus(row_of(points, neighbors[row, slot]), point)
        height = dot(offset, normal)
        count, across, squares = count + ONE, across + height, squares + height * height
        rise, reach = rise + offset[2], reach + distances[row, slot]
    across /= count
    surfaces[0, row], surfaces[1, row] = abs(normal[2]), math.sqrt(max(squares / count - across * across, ZERO))
    surfaces[2, row] = across if normal[2] >= 0 else -across
    surfaces[3, row], surfaces[4, row] = rise / count, reach / count
