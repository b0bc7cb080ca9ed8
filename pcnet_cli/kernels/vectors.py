"""Arithmetic on float32 triples, for kernels."""

import math
from typing import Any

import numpy as np

from pcnet_cli.cloud import Array
from pcnet_cli.kernels.backend import device_function, product

Point = tuple[Any, Any, Any]

ZERO, ONE = np.float32(0), np.float32(1)


@device_function
def row_of(points: Array, row: int) -> Point:
    """From an (N, 3) array."""
    return points[row, 0], points[row, 1], points[row, 2]


@device_function
def point_at(coordinates: Array, position: int) -> Point:
    """From a (3, N) array."""
    return coordinates[0, position], coordinates[1, position], coordinates[2, position]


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
    length = np.float32(math.sqrt(dot(a, a)))
    return scaled(a, ONE / length) if length > 0 else (ZERO, ZERO, ONE)


@device_function
def tangents(normal: Point) -> tuple[Point, Point]:
    """Two unit vectors that make a right-handed frame with a unit normal."""
    x, y, z = normal
    across = unit((z, ZERO, -x) if abs(x) > abs(y) else (ZERO, -z, y))
    return across, cross(normal, across)
