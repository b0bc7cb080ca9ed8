"""A training patch that can be edited, in metres."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from pcnet_cli.classes import ASPRS_NAMES, Classes, code_of_name
from pcnet_cli.cloud import Array
from pcnet_cli.datasets import rasters
from pcnet_cli.datasets.patches import Patch, far_axis
from pcnet_cli.datasets.scales import FINEST_OUTDOOR_VOXEL
from pcnet_cli.datasets.terrain import Terrain
from pcnet_cli.models.settings import Sampling

PLAIN_CLASSES = {
    1: "other",
    2: "ground",
    3: "grass",
    4: "vegetation",
    5: "tree",
    6: "building",
    9: "water",
    17: "bridge",
}
ONLY, FIRST, LAST = (1, 1), (1, 2), (2, 2)
"""Kinds of return."""

Surface = Callable[[Array, Array], Array]


@dataclass(frozen=True)
class Roles:
    """The class of each kind of thing, or -1."""

    other: int
    ground: int
    shrub: int
    tree: int
    building: int

    @classmethod
    def among(cls, classes: Classes, sampling: Sampling, asprs: bool) -> Self | None:
        """By name, or else by ASPRS code. None if the data is not of the open air."""

        def find(code: int, name: str) -> int:
            codes = [code_of_name(name), code_of_name(ASPRS_NAMES[code]), *([code] if asprs else [])]
            return next((int(index) for index in classes.indices_of(np.array(codes)) if index >= 0), -1)

        # Where cars, wires or noise may have classes of their own, made-up ones must not be taught as `other`.
        is_plain = {find(code, name) for code, name in PLAIN_CLASSES.items()} >= set(range(len(classes)))
        other, ground, shrub, tree, building = (find(code, PLAIN_CLASSES[code]) for code in (1, 2, 4, 5, 6))
        tree = shrub if tree < 0 and not asprs else tree
        roles = cls(other if is_plain else -1, ground, shrub, tree, building)
        return roles if roles.ground >= 0 and sampling.voxel > 0.95 * FINEST_OUTDOOR_VOXEL else None


@dataclass(frozen=True)
class Frame:
    """Axes u and v about a point, turned by an angle."""

    x: float
    y: float
    angle: float

    def local(self, x: Array, y: Array) -> tuple[Array, Array]:
        cos, sin = math.cos(self.angle), math.sin(self.angle)
        x, y = x - self.x, y - self.y
        return cos * x + sin * y, cos * y - sin * x

    def world(self, u: Array, v: Array) -> tuple[Array, Array]:
        cos, sin = math.cos(self.angle), math.sin(self.angle)
        return self.x + cos * u - sin * v, self.y + sin * u + cos * v

    def moved(self, u: float, v: float) -> "Frame":
        x, y = self.world(np.array(u), np.array(v))
        return Frame(float(x), float(y), self.angle)


class Scene:
    def __init__(self, patch: Patch, sampling: Sampling, roles: Roles, rng: np.random.Generator) -> None:
        assert patch.labels is not None
        self.side, self.roles, self.rng = sampling.core, roles, rng
        self.level = float(patch.xyz[2].mean()) if len(patch.rows) else 0
        self.xyz = ((patch.xyz - [[0], [0], [self.level]]) * self.side).astype(np.float32)
        self.rows, self.returns, self.labels = patch.rows, patch.returns, patch.labels
        if not _are_last(self.returns).any():
            self.returns = np.full_like(self.returns, ONLY)  # they are not filled in as LAS means them
        self.excerpt, self.spare_rows = patch.excerpt, patch.rows
        self.has_far = patch.far is not None
        axis = far_axis(sampling) * self.side
        self.far_x, self.far_y = np.meshgrid(axis, axis, indexing="ij")
        self.far = np.full_like(self.far_x, np.inf) if patch.far is None else (patch.far - self.level) * self.side
        self.lifts: list[Surface] = []

    def __len__(self) -> int:
        return len(self.rows)

    def patch(self) -> Patch:
        far = self.far / self.side if self.has_far else None
        return Patch(self.excerpt, self.xyz.astype(np.float64) / self.side, self.rows, self.returns, far, self.labels)

    def happens(self, chance: float) -> bool:
        return self.rng.random() < chance

    def between(self, low: float, high: float) -> float:
        """As likely in each octave."""
        return float(low * (high / low) ** self.rng.random())

    def roughness(self) -> float:
        """Of a hard surface, as some sensor sees it."""
        return self.between(0.005, 0.05)

    def anywhere(self, margin: float = 0) -> Frame:
        x, y = self.rng.uniform(-margin, self.side + margin, 2).tolist()
        return Frame(x, y, self.rng.uniform(0, 2 * math.pi))

    def pixels(self, pitch: float) -> tuple[Array, int]:
        side = int(self.side / pitch) + 1
        return rasters.pixels_of(self.xyz[0], self.xyz[1], pitch, 0, side), side

    @cached_property
    def pulses(self) -> float:
        """Per square metre."""
        return max(0.2, float(_are_last(self.returns).sum() / np.count_nonzero(np.bincount(self.pixels(3)[0])) / 9))

    @cached_property
    def terrain(self) -> Terrain:
        """Before the lifts."""
        return Terrain.through(self.xyz[:, self.labels == self.roles.ground], 1.5, 0, self.side)

    def ground_at(self, x: Array, y: Array) -> Array:
        return sum((lift(x, y) for lift in self.lifts), self.terrain.at(x, y))

    def settle_ground(self) -> None:
        """Note where the ground is, before anything hides it."""
        self.terrain, self.pulses  # noqa: B018

    def lift(self, by: Surface) -> None:
        self.settle_ground()
        self.xyz[2] += by(self.xyz[0], self.xyz[1])
        self.far += by(self.far_x, self.far_y)
        self.lifts.append(by)

    def keep(self, kept: Array) -> None:
        kept = np.flatnonzero(kept)
        self.xyz, self.rows = self.xyz.take(kept, 1), self.rows.take(kept)
        self.returns, self.labels = self.returns.take(kept, 0), self.labels.take(kept)

    def add(self, x: Array, y: Array, z: Array, labels: Array | int, returns: Array | None = None) -> None:
        """New points have the colours of random old ones and, unless told, any kind of return."""
        if returns is None:
            returns = np.array([ONLY, FIRST, LAST], np.uint8)[self.rng.choice(3, len(x), p=self.rng.dirichlet([1] * 3))]
        self.xyz = np.concatenate([self.xyz, [x, y, z]], axis=1, dtype=np.float32)
        self.rows = np.append(self.rows, self.rng.choice(self.spare_rows, len(x)))
        self.returns = np.concatenate([self.returns, returns])
        self.labels = np.append(self.labels, np.broadcast_to(labels, len(x)))

    def is_a(self, *roles: int) -> Array:
        """A role without a class is not that of the unlabelled points."""
        found: Array = np.any([(self.labels == role) & (role >= 0) for role in roles], axis=0)
        return found

    @property
    def is_solid(self) -> Array:
        return self.is_a(self.roles.ground, self.roles.building)

    def cover(self, covered: Array, z: Array, label: int) -> None:
        """Put a solid surface at `z` over the points with these indices. Its hits keep the real scan's pattern."""
        is_last = _are_last(self.returns[covered])
        self.xyz[2, covered], self.labels[covered], self.returns[covered] = z, label, ONLY
        kept = np.ones(len(self), bool)
        kept[covered] = is_last
        if kept.any() and not is_last.all():
            self.keep(kept)


def _are_last(returns: Array) -> Array:
    last: Array = returns[:, 0] >= returns[:, 1]
    return last
