"""A random village around a crossroads. Its two streets run along the x and y axes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from numpy.random import Generator
from solids import Pose, block, turned, unit

OTHER, GROUND, VEGETATION, BUILDING = 1, 2, 5, 6  # ASPRS codes
KERB = 3.5  # from the middle of a street


@dataclass(frozen=True)
class Part:
    corners: np.ndarray
    code: int
    reflectance: float
    free_path: float = 0  # how far a pulse gets into foliage, on average; 0 is opaque


def house(rng: Generator) -> list[Part]:
    length, width, eaves = rng.uniform((9, 7, 2.8), (13, 9, 6.5))
    rise = width / 2 * np.tan(np.radians(rng.uniform(25, 45)))
    hip = rng.choice([0, 0.8 * width])
    shapes = [
        block((length, width, eaves + 2), at=(0, 0, -2)),  # sunk, so that no slope shows beneath it
        block((length + 0.6, width + 0.6, rise), at=(0, 0, eaves), top=(length + 0.6 - hip, 0)),
        block((0.7, 0.7, rise + 0.6), at=(rng.uniform(-2, 2), 1, eaves)),  # chimney
    ]
    if rng.random() < 0.5:  # a wing at the back
        wing = [block((6, 5, eaves + 2), at=(0, 0, -2)), block((6.6, 5.6, 0.6 * rise), (0, 0, eaves), top=(6.6, 0))]
        shapes += map(Pose(rng.uniform(-1.5, 1.5), width / 2, heading=np.pi / 2).place, wing)
    reflectance = rng.uniform(0.2, 0.5)
    return [Part(shape, BUILDING, reflectance) for shape in shapes]


def flats(rng: Generator) -> list[Part]:
    length, width, height = rng.uniform((11, 8, 4), (15, 11, 12))
    stairwell = block((3, 2.5, 1.8), at=(*rng.uniform(-2, 2, 2), height))
    reflectance = rng.uniform(0.15, 0.55)
    return [Part(shape, BUILDING, reflectance) for shape in (block((length, width, height + 2), (0, 0, -2)), stairwell)]


def shed(rng: Generator) -> list[Part]:
    return [Part(block(rng.uniform((4, 3, 3.4), (6, 4, 4)), at=(0, 0, -1)), BUILDING, rng.uniform(0.15, 0.55))]


def car(rng: Generator) -> list[Part]:
    length, waist = rng.uniform((3.8, 0.6), (4.8, 0.85))
    body = block((length, 1.8, waist), at=(0, 0, 0.25), top=(length - 0.3, 1.7))
    cabin = block((0.7 * length, 1.7, 0.55), at=(-0.3, 0, 0.25 + waist), top=(0.45 * length, 1.3))
    paint = rng.uniform(0.05, 0.6)
    return [Part(shape, OTHER, paint) for shape in (body, cabin)]


def hedge(rng: Generator) -> list[Part]:
    return [Part(block(rng.uniform((6, 0.9, 1.4), (11, 1.5, 2.4))), VEGETATION, 0.4, free_path=0.2)]


def broadleaf(rng: Generator) -> list[Part]:
    radius = rng.uniform(2, 5)
    centre = np.array([0, 0, radius * rng.uniform(1.6, 2.6)])
    boughs = centre + unit(rng.normal(size=(7, 3))) * 0.5 * radius
    lobes = [bough + unit(rng.normal(size=(30, 3))) * radius * rng.uniform(0.5, 0.7) for bough in boughs]
    trunk = block((0.4, 0.4, centre[2]))
    free_path = rng.uniform(2, 3.5)
    return [Part(trunk, VEGETATION, 0.3), *(Part(lobe, VEGETATION, 0.42, free_path) for lobe in lobes)]


def conifer(rng: Generator) -> list[Part]:
    height = rng.uniform(9, 20)
    radius = height * rng.uniform(0.16, 0.22)
    skirt = [turned(np.array([radius * rng.uniform(0.85, 1.15), 0, 2]), angle) for angle in np.arange(12) * np.pi / 6]
    return [Part(np.array([*skirt, (0, 0, height)]), VEGETATION, 0.3, free_path=1.6)]


class Village:
    """Rolling ground with buildings, cars and plants on it, out to `reach` from the crossroads."""

    def __init__(self, rng: Generator, reach: float) -> None:
        self.parts: list[Part] = []
        self._rng = rng
        self._reach = reach
        self._plots = np.empty((0, 3))  # x, y and radius of the ground that is taken
        self._wavelengths = np.geomspace(220, 6, 10)
        self._bearings, self._phases = rng.uniform(0, 2 * np.pi, (2, 10))

        for pose in self._along_streets(setback=14, spacing=18, share=0.7):
            self._add_if_free(house if rng.random() < 0.75 else flats, pose, radius=7.5)
        for pose in self._along_streets(setback=KERB + 1.5, spacing=14, share=0.45):
            self._add(hedge, pose)
        for pose in self._along_streets(setback=KERB - 1, spacing=7, share=0.4):
            self._add(car, pose)
        for build, radius, tries in (house, 8, 12), (shed, 3.5, 14), (conifer, 2.5, 70), (broadleaf, 2.8, 300):
            for x, y, heading in rng.uniform(-1, 1, (round(tries * (reach / 70) ** 2), 3)) * (reach, reach, np.pi):
                self._add_if_free(build, Pose(x, y, heading=heading), radius)

    def ground_height(self, x: np.ndarray | float, y: np.ndarray | float) -> np.ndarray:
        waves = zip(self._wavelengths, self._bearings, self._phases, strict=True)
        hills = sum(
            (length / 100) ** 1.3 * np.sin(2 * np.pi * (x * np.cos(bearing) + y * np.sin(bearing)) / length + phase)
            for length, bearing, phase in waves
        )
        return hills - 0.12 * is_street(x, y)

    def ground_reflectance(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        # Asphalt is dark in the near infrared, and grass is bright and patchy.
        return np.where(is_street(x, y), 0.14, 0.5 + 0.02 * self.ground_height(4 * y, 4 * x))

    def _along_streets(self, setback: float, spacing: float, share: float = 1) -> Iterator[Pose]:
        """Places on both sides of both streets, clear of the crossroads, with their backs (+y) to the gardens."""
        for heading, side, along in product(np.arange(4) * np.pi / 2, (-1, 1), np.arange(14, self._reach, spacing)):
            if self._rng.random() < share:
                slip, skew = self._rng.uniform(-1, 1), self._rng.normal(0, 0.04)
                x, y, _ = turned(np.array([side * (along + slip), setback, 0]), heading)
                yield Pose(x, y, heading=heading + skew)

    def _add_if_free(self, build: Callable[[Generator], list[Part]], pose: Pose, radius: float) -> None:
        x, y, radii = self._plots.T
        if not is_street(pose.x, pose.y, margin=radius) and (np.hypot(x - pose.x, y - pose.y) > radii + radius).all():
            self._plots = np.vstack([self._plots, (pose.x, pose.y, radius)])
            self._add(build, pose)

    def _add(self, build: Callable[[Generator], list[Part]], pose: Pose) -> None:
        grounded = replace(pose, z=float(self.ground_height(pose.x, pose.y)))
        self.parts += [replace(part, corners=grounded.place(part.corners)) for part in build(self._rng)]


def is_street(x: np.ndarray | float, y: np.ndarray | float, margin: float = 0) -> np.ndarray:
    return np.minimum(np.abs(x), np.abs(y)) < KERB + margin
