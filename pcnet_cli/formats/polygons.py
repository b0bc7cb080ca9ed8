"""The faces of a mesh: cutting them into triangles, and drawing points on them."""

import numpy as np

from pcnet_cli.cloud import Array, Cloud


def triangles_of(corners: Array, sizes: Array) -> Array:
    """(F, 3): a fan for each polygon. `corners` holds the polygons' vertex indices end to end."""
    fans = (sizes - 2).clip(min=0)
    first = np.repeat(sizes.cumsum() - sizes, fans)
    step = np.arange(len(first)) - np.repeat(fans.cumsum() - fans, fans)
    triangles: Array = corners[np.column_stack([first, first + step + 1, first + step + 2])].astype(np.int64)
    return triangles


def triangles_of_lines(lines: list[bytes], count: int) -> Array:
    """(F, 3), from `count` lines that each give a number of corners, the corners, and perhaps a colour."""
    if len(lines) < count:
        raise ValueError(f"it ends after {len(lines):,} of its {count:,} faces")
    if all(line.startswith(b"3 ") for line in lines):
        return np.loadtxt(lines, np.int64, usecols=(1, 2, 3), ndmin=2) if lines else np.empty((0, 3), np.int64)
    words = [line.split() for line in lines]
    sizes = np.array([int(line[0]) for line in words])
    corners = np.array([int(word) for line, size in zip(words, sizes, strict=True) for word in line[1 : size + 1]])
    if sizes.min() < 0 or len(corners) != sizes.sum():
        raise ValueError("a face has fewer corners than it claims")
    return triangles_of(corners, sizes)


def sample_surface(vertices: Array, triangles: Array, count: int) -> Cloud | None:
    """`count` points in random order, spread by area, with their faces' normals. None if there is no area."""
    origins = vertices.take(triangles[:, 0], axis=0)
    with np.errstate(invalid="ignore", over="ignore"):
        first, second = (vertices.take(triangles[:, corner], axis=0) - origins for corner in (1, 2))
        normals = np.cross(first, second)
        areas = np.nan_to_num(np.sqrt(np.einsum("ij,ij->i", normals, normals)), posinf=0)
    if not areas.any():
        return None
    rng = np.random.default_rng(0)
    faces = rng.choice(len(areas), count, p=areas / areas.sum())
    steps = rng.random((2, count, 1))
    # A point in the far half of the parallelogram is mirrored into the triangle.
    u, v = np.where(steps.sum(axis=0) > 1, 1 - steps, steps)
    return Cloud(origins[faces] + u * first[faces] + v * second[faces], normals=normals[faces] / areas[faces, None])
