"""Arithmetic on float32 triples, for kernels."""

from typing import Any

import numpy as np

from pcnet_cli.cloud import Array
from pcnet_cli.kernels.backend import device_function, product
from pcnet_cli.kernels.backend.simd import element, load, square_root, where

Point = tuple[Any, Any, Any]

ZERO, ONE, INFINITY = np.float32(0), np.float32(1), np.float32(np.inf)


@device_function
def row_of(points: Array, row: Any) -> Point:
    """From an (N, 3) array."""
    return points[row, 0], points[row, 1], points[row, 2]


@device_function
def point_at(coordinates: Array, position: Any) -> Point:
    """From a (3, N) array."""
    return coordinates[0, position], coordinates[1, position], coordinates[2, position]


@device_function
def points_from(coordinates: Array, start: int, stop: int) -> Point:
    """Wide, from a (3, N) array. Those from `stop` on are infinitely far away."""
    x, y, z = coordinates[0], coordinates[1], coordinates[2]
    return load(x, start, stop, INFINITY), load(y, start, stop, INFINITY), load(z, start, stop, INFINITY)


@device_function
def one_of(points: Point, place: int) -> Point:
    return element(points[0], place), element(points[1], place), element(points[2], place)


@device_function
def minus(a: Point, b: Point) -> Point:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@device_function
def scaled(a: Point, factor: Any) -> Point:
    return a[0] * factor, a[1] * factor, a[2] * factor


@device_function
def combine(s: Any, a: Point, t: Any, b: Point) -> Point:
    return s * a[0] + t * b[0], s * a[1] + t * b[1], s * a[2] + t * b[2]


@device_function
def dot(a: Point, b: Point) -> Any:
    return product(a[0], b[0]) + product(a[1], b[1]) + product(a[2], b[2])


@device_function
def cross(a: Point, b: Point) -> Point:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@device_function
def unit(a: Point) -> Point:
    """A vector without a length points up."""
    length = square_root(dot(a, a))
    return either(length > ZERO, scaled(a, ONE / divisor(length)), (ZERO, ZERO, ONE))


@device_function
def divisor(size: Any) -> Any:
    """1 in place of 0, since `where` computes both its choices."""
    return where(size > ZERO, size, ONE)


@device_function
def either(condition: Any, a: Point, b: Point) -> Point:
    return where(condition, a[0], b[0]), where(condition, a[1], b[1]), where(condition, a[2], b[2])


@device_function
def tangents(normal: Point) -> tuple[Point, Point]:
    """Two unit vectors that make a right-handed frame with a unit normal."""
    x, y, z = normal
    across = unit(either(abs(x) > abs(y), (z, ZERO, ZERO - x), (ZERO, ZERO - z, y)))
    return across, cross(normal, across)
