"""Normals: the direction in which a point's nearest neighbours spread least."""

import math
from typing import Any

import numpy as np
from torch import Tensor

from pcnet_cli.cloud import Array
from pcnet_cli.kernels.backend import Lane, device_function, empty, row_kernel
from pcnet_cli.kernels.backend.simd import load, rows_of, square_root, take, where, wide_columns, width
from pcnet_cli.kernels.neighbors import nearest
from pcnet_cli.kernels.packing import Values, like
from pcnet_cli.kernels.tree import SearchTree
from pcnet_cli.kernels.vectors import (
    ONE,
    ZERO,
    Point,
    combine,
    cross,
    dot,
    either,
    minus,
    one_of,
    scaled,
    tangents,
    unit,
)

FACING = (np.float32(2 / 7), np.float32(3 / 7), np.float32(6 / 7))
"""Every normal has a positive share of this unit vector. It is oblique, so that no floor or wall is on the edge."""

Matrix = tuple[Point, Point, Point]

HALF, THIRD, ROOT_THREE, TWO, THREE, SIX = map(np.float32, (1 / 2, 1 / 3, math.sqrt(3), 2, 3, 6))
BLOCK = 32
SMALLEST_TRACE = np.float32(1e-30)
ISOTROPIC = np.float32(1e-6)


def estimate_normals(points: Values, k: int = 10, *, row_splits: Any = None) -> Values:
    """The float32 unit normals (N, 3) of `points` (N, 3), from each one's k nearest, itself included.

    All face the direction (2, 3, 6). On a line the normal is some perpendicular, and in one place it is that direction.
    """
    return like(points, normals_of(SearchTree.build(points, row_splits), k))


def normals_of(tree: SearchTree, k: int = 10) -> Tensor:
    return normals_from(tree, nearest(tree, k, tree.points)[0])


def normals_from(tree: SearchTree, neighbors: Tensor) -> Tensor:
    points = tree.packed.points
    normals = empty(points, len(points), 3)
    _normals(-(-len(points) // BLOCK), points, tree.points.indices, neighbors, normals)
    return normals


@device_function
def _covariance(points: Array, neighbors: Array, rows: Any) -> Matrix:
    """Scaled to a trace of 1. Offsets from the nearest neighbour are exact where coordinates would not be."""
    nearest = take(neighbors[:, 0], rows)
    origin = rows_of(points, nearest)
    total = minus(origin, origin)
    xx = xy = xz = yy = yz = zz = total[0]
    count = total[0] + ONE
    for slot in range(1, neighbors.shape[1]):
        others = take(neighbors[:, slot], rows)
        x, y, z = minus(rows_of(points, where(others >= 0, others, nearest)), origin)
        total, count = (total[0] + x, total[1] + y, total[2] + z), count + where(others >= 0, ONE, ZERO)
        xx, xy, xz, yy, yz, zz = xx + x * x, xy + x * y, xz + x * z, yy + y * y, yz + y * z, zz + z * z
    x, y, z = scaled(total, ONE / square_root(count))
    xx, xy, xz, yy, yz, zz = xx - x * x, xy - x * y, xz - x * z, yy - y * y, yz - y * z, zz - z * z
    scale = ONE / max(xx + yy + zz, SMALLEST_TRACE)
    return scaled((xx, xy, xz), scale), scaled((xy, yy, yz), scale), scaled((xz, yz, zz), scale)


@device_function
def _least_eigenvector(matrix: Matrix) -> Point:
    """Only the eigenvalue that stands apart from the other two is well conditioned, so start from that one."""
    a, b, c = _shifted(matrix, (matrix[0][0] + matrix[1][1] + matrix[2][2]) * THIRD)
    spread = square_root((dot(a, a) + dot(b, b) + dot(c, c)) / SIX)
    # These rows have the eigenvalues 2 cos(t), for the three t where cos(3t) is half their determinant.
    scale = ONE / max(spread, ISOTROPIC)
    rows = scaled(a, scale), scaled(b, scale), scaled(c, scale)
    determinant = dot(rows[0], cross(rows[1], rows[2]))
    root, is_least = _largest_root(abs(determinant)), determinant < ZERO
    apart = _null_vector(_shifted(rows, where(is_least, ZERO - root, root)))
    return either(spread < ISOTROPIC, FACING, either(is_least, apart, _least_across(rows, apart)))


@device_function
def _largest_root(constant: float) -> Any:
    """Of x³ - 3x = constant, for 0 to 2. It lies between √3 and 2, where two Newton steps leave only rounding."""
    root = ROOT_THREE + (TWO - ROOT_THREE) * HALF * constant
    for _ in range(2):
        root = root - (root * (root * root - THREE) - constant) / (THREE * (root * root - ONE))
    return root


@device_function
def _shifted(matrix: Matrix, shift: float) -> Matrix:
    a, b, c = matrix
    return (a[0] - shift, a[1], a[2]), (b[0], b[1] - shift, b[2]), (c[0], c[1], c[2] - shift)


@device_function
def _null_vector(matrix: Matrix) -> Point:
    """Of a matrix of rank 2: the longest cross product of two rows."""
    a, b, c = matrix
    return unit(_longer(_longer(cross(a, b), cross(a, c)), cross(b, c)))


@device_function
def _longer(a: Point, b: Point) -> Point:
    return either(dot(a, a) >= dot(b, b), a, b)


@device_function
def _least_across(matrix: Matrix, axis: Point) -> Point:
    """The lesser eigenvector of the 2 × 2 problem in the plane across the greatest."""
    u, v = tangents(axis)
    mapped_u = dot(matrix[0], u), dot(matrix[1], u), dot(matrix[2], u)
    mapped_v = dot(matrix[0], v), dot(matrix[1], v), dot(matrix[2], v)
    half_gap, mixed = HALF * (dot(u, mapped_u) - dot(v, mapped_v)), dot(u, mapped_v)
    radius = square_root(half_gap * half_gap + mixed * mixed)
    least = _longer(combine(ZERO - mixed, u, half_gap + radius, v), combine(half_gap - radius, u, mixed, v))
    return either(radius < ISOTROPIC, u, unit(least))


@row_kernel
def _normals(block: int, lane: Lane, points: Array, order: Array, neighbors: Array, normals: Array) -> None:
    """In Morton order, so that each point finds most of its neighbours in the cache."""
    for offset in wide_columns(lane, min(BLOCK, len(points) - block * BLOCK)):
        first = block * BLOCK + offset
        normal = _least_eigenvector(_covariance(points, neighbors, load(order, first, len(points), 0)))
        normal = scaled(normal, where(dot(normal, FACING) >= ZERO, ONE, -ONE))
        for place in range(min(width(), len(points) - first)):
            row = order[first + place]
            normals[row, 0], normals[row, 1], normals[row, 2] = one_of(normal, place)
