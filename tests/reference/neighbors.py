"""Neighbours, picks and rings by brute force, one query at a time."""

from itertools import pairwise

import numpy as np


def squared_distances(points, query):
    x, y, z = (points - query).T
    return x * x + y * y + z * z


def by_distance(points, row_splits, query, cloud):
    """The indices and distances of a whole cloud, nearest first."""
    start, stop = row_splits[cloud : cloud + 2]
    squares = squared_distances(points[start:stop], query)
    order = np.argsort(squares, kind="stable")
    return start + order, np.sqrt(squares[order])


def each_by_distance(points, row_splits, queries, query_row_splits):
    clouds = np.repeat(range(len(row_splits) - 1), np.diff(query_row_splits))
    return [by_distance(points, row_splits, query, cloud) for query, cloud in zip(queries, clouds, strict=True)]


def farthest_points(points, row_splits, counts):
    picks = []
    for (start, stop), count in zip(pairwise(row_splits), counts, strict=True):
        gaps = np.full(stop - start, np.inf)
        for _ in range(min(count, stop - start)):
            pick = gaps.argmax()
            gaps = np.minimum(gaps, squared_distances(points[start:stop], points[start + pick]))
            gaps[pick] = -1
            picks.append(start + pick)
    return picks


def ring_members(points, row_splits, center, inner, outer, k):
    """Nearest first."""
    indices, distances = by_distance(
        points, row_splits, points[center], np.searchsorted(row_splits, center, "right") - 1
    )
    return indices[(np.float32(inner) <= distances) & (distances < np.float32(outer))][:k].tolist() or [center]


def ring_angles(offsets, normal, outer):
    """Counter-clockwise from the last of the `offsets` that has an angle, 0 to 2π."""
    normal = normal.astype(np.float64) / np.linalg.norm(normal)
    tangents = offsets - np.outer(offsets @ normal, normal)
    has_angle = np.linalg.norm(tangents, axis=1) >= 1e-6 * outer
    start = tangents[has_angle][-1] if has_angle.any() else np.zeros(3)
    return np.where(has_angle, np.arctan2(np.cross(start, tangents) @ normal, tangents @ start) % (2 * np.pi), 0)


def covariance(neighborhood):
    offsets = neighborhood - neighborhood.mean(0, dtype=np.float64)
    return offsets.T @ offsets
