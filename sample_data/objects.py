"""Random furniture and other things, each a few convex pieces. They stand on z = 0, face -y, and are in metres."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from rooms import legs
from scipy.spatial import ConvexHull
from solids import block

Parts = list[list[np.ndarray]]
"""The solids of each part. Chairs, lamps and tables have as many parts as in ShapeNet, and some are empty."""


def drum(radius: float, height: float, at: tuple[float, float, float] = (0, 0, 0), top: float = 1) -> np.ndarray:
    """The corners of an eight-sided cylinder, whose top is `top` times as wide as its base."""
    angles = np.arange(8) * np.pi / 4
    ring = radius * np.column_stack([np.cos(angles), np.sin(angles), np.zeros(8)])
    return np.vstack([ring, ring * top + (0, 0, height)]) + at


def airplane(rng: Generator) -> Parts:
    length, span, sweep = rng.uniform((25, 20, -3), (35, 32, 1))
    body = drum(1.8, length, (0, 0, -length / 2), top=0.5)[:, (0, 2, 1)] + np.array([0, 0, 1.8])
    wings, tail = block((span, 4, 0.4), (0, sweep, 1)), block((span / 3, 2, 0.3), (0, length / 2 - 1, 2))
    return [[body, wings, tail, block((0.3, 3, 4), (0, length / 2 - 1.5, 2), top=(0.2, 1))]]


def bathtub(rng: Generator) -> Parts:
    length, width, height = rng.uniform((1.5, 0.7, 0.45), (1.8, 0.85, 0.6))
    sides = [block((length, 0.06, height), (0, side * width / 2, 0)) for side in (-1, 1)]
    ends = [block((0.06, width, height), (side * length / 2, 0, 0)) for side in (-1, 1)]
    return [[block((length, width, 0.06)), *sides, *ends]]


def bed(rng: Generator) -> Parts:
    width, height, head = rng.uniform((1, 0.35, 0.8), (1.8, 0.55, 1.2))
    pillow = block((0.8 * width, 0.4, 0.12), (0, 0.75, height))
    return [[block((width, 2, height)), block((width, 0.06, head), (0, 1.03, 0)), pillow]]


def bottle(rng: Generator) -> Parts:
    radius, height, neck = rng.uniform((0.03, 0.14, 0.04), (0.05, 0.2, 0.09))
    shoulder = drum(radius, 0.04, (0, 0, height), top=0.35)
    return [[drum(radius, height), shoulder, drum(0.35 * radius, neck, (0, 0, height + 0.04))]]


def chair(rng: Generator) -> Parts:
    side, height, rise = rng.uniform((0.42, 0.38, 0.35), (0.55, 0.48, 0.6))
    back, seat = block((side, 0.05, rise), (0, side / 2, height + 0.06)), block((side, side, 0.06), (0, 0, height))
    arms = [block((0.06, side, 0.04), (x * side / 2, 0, height + 0.25)) for x in (-1, 1)]
    return [[back], [seat], legs(side, side, height), arms if rng.random() < 0.6 else []]


def desk(rng: Generator) -> Parts:
    length, width, drawers = rng.uniform((1.2, 0.6, 0.35), (1.7, 0.8, 0.5))
    pedestal = block((drawers, width, 0.7), ((length - drawers) / 2, 0, 0))
    return [[block((length, width, 0.04), (0, 0, 0.7)), pedestal, block((0.04, width, 0.7), (0.02 - length / 2, 0, 0))]]


def dresser(rng: Generator) -> Parts:
    length, width, height = rng.uniform((1, 0.4, 0.8), (1.5, 0.5, 1.2))
    handles = [block((length / 2, 0.04, 0.03), (0, -width / 2 - 0.02, share * height)) for share in (0.2, 0.5, 0.8)]
    return [[block((length, width, height)), *handles]]


def lamp(rng: Generator) -> Parts:
    foot, height, radius, taper = rng.uniform((0.1, 0.35, 0.14, 0.4), (0.16, 0.8, 0.22, 0.8))
    if rng.random() < 0.4:  # it hangs
        canopy, cord = drum(foot / 2, 0.06, (0, 0, height + 0.22), top=2), drum(0.015, height, (0, 0, 0.22))
        return [[], [drum(radius, 0.22, top=taper)], [canopy], [cord]]
    shade, pole = drum(radius, 0.22, (0, 0, height), taper), drum(0.025, height - 0.04, (0, 0, 0.04))
    return [[drum(foot, 0.04)], [shade], [], [pole]]


def monitor(rng: Generator) -> Parts:
    width, height, neck = rng.uniform((0.45, 0.3, 0.08), (0.65, 0.4, 0.16))
    return [[block((0.22, 0.18, 0.02)), block((0.06, 0.03, neck)), block((width, 0.04, height), (0, 0, neck))]]


def night_stand(rng: Generator) -> Parts:
    side, height, gap = rng.uniform((0.4, 0.3, 0.12), (0.5, 0.42, 0.25))
    return [[block((side, side, height), (0, 0, gap)), *legs(side, side, gap)]]


def sofa(rng: Generator) -> Parts:
    length, seat, back = rng.uniform((1.5, 0.38, 0.75), (2.3, 0.46, 0.95))
    arms = [block((0.18, 0.85, seat + 0.2), (side * length / 2, 0, 0)) for side in (-1, 1)]
    return [[block((length, 0.85, seat)), block((length, 0.25, back), (0, 0.4, 0)), *arms]]


def table(rng: Generator) -> Parts:
    length, width, height = rng.uniform((0.9, 0.7, 0.6), (1.8, 1, 0.75))
    rails = [block((0.9 * length, 0.03, 0.08), (0, side * 0.45 * width, 0.2)) for side in (-1, 1)]
    top = block((length, width, 0.04), (0, 0, height))
    return [[top], legs(length, width, height), rails if rng.random() < 0.6 else []]


def toilet(rng: Generator) -> Parts:
    radius, height, tank = rng.uniform((0.11, 0.38, 0.3), (0.14, 0.44, 0.42))
    return [[drum(radius, height, top=1.7), block((0.42, 0.18, tank), (0, 1.7 * radius + 0.07, height))]]


OBJECTS: dict[str, Callable[[Generator], Parts]] = {
    build.__name__: build
    for build in (airplane, bathtub, bed, bottle, chair, desk, dresser, lamp, monitor, night_stand, sofa, table, toilet)
}


def mesh(parts: Parts) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(V, 3) vertices, (F, 3) triangles wound either way, and each triangle's part."""
    vertices, faces, owners = np.empty((0, 3)), [], []
    for part, solids in enumerate(parts):
        for corners in solids:
            # Shaken the same way for every solid, so that rounding never decides how a flat face is cut.
            shaken = corners + np.random.default_rng(0).normal(0, 1e-6, corners.shape)
            triangles = sorted(map(sorted, (ConvexHull(shaken).simplices + len(vertices)).tolist()))
            vertices, faces, owners = (
                np.vstack([vertices, corners]),
                faces + triangles,
                owners + [part] * len(triangles),
            )
    return vertices, np.array(faces), np.array(owners)


def surface(rng: Generator, parts: Parts, count: int) -> tuple[np.ndarray, np.ndarray]:
    """(N, 3) points drawn by area, and their parts."""
    vertices, faces, owners = mesh(parts)
    a, b, c = vertices[faces.T]
    areas = np.linalg.norm(np.cross(b - a, c - a), axis=1)
    drawn = rng.choice(len(faces), count, p=areas / areas.sum())
    return np.einsum("nk,nkd->nd", rng.dirichlet((1, 1, 1), count), vertices[faces[drawn]]), owners[drawn]
