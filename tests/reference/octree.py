"""Octrees and spherical bins as the paper states them, one point at a time."""

import math
from itertools import pairwise

import numpy as np


def octree(points, row_splits, depth, cell=None):
    """Per level, from the leaves: node positions, each child's parent, each node's cloud and radius."""
    cells = []
    for cloud, (start, stop) in enumerate(pairwise(row_splits)):
        own = points[start:stop]
        if not len(own):
            continue
        if cell is None:
            size = (own.max(0) - own.min(0)) / np.float32(2**depth)
            index = np.minimum((own - own.min(0)) / np.where(size > 0, size, 1), 2**depth - 1).astype(int)
        else:
            size, root = np.full(3, cell), cell * 2**depth
            index = ((own - np.float32(np.floor(own.min(0) / root) * root)) / np.float32(cell)).astype(int)
        cells += [(cloud, *map(int, xyz), np.linalg.norm(size) / 2) for xyz in index]

    levels, positions = [], points.astype(np.float64)
    for height in range(depth + 1):
        nodes = sorted(set(cells), key=lambda node: (node[0], morton_digits(*node[1:4])))
        parents = np.array([nodes.index(child) for child in cells], int)
        positions = np.array([positions[parents == node].mean(0) for node in range(len(nodes))]).reshape(-1, 3)
        levels.append((positions, parents, [node[0] for node in nodes], [node[4] * 2**height for node in nodes]))
        cells = [(cloud, x // 2, y // 2, z // 2, radius) for cloud, x, y, z, radius in nodes]
    return levels


def morton_digits(x, y, z):
    return list(zip(f"{x:021b}", f"{y:021b}", f"{z:021b}", strict=True))


def spherical_bin(delta, radius):
    distance = math.hypot(*delta)
    if radius == 0 or distance < 1e-3 * radius:
        return 0
    dx, dy, dz = (0.0 if abs(value) < 1e-4 * radius else float(value) for value in delta)
    sector = min(7, math.floor(4 * (math.atan2(dy, dx) + math.pi) / math.pi + 1e-12))
    return 1 + sector + 8 * (dz >= 0) + 16 * min(2, math.floor(3 * distance / radius))
