"""Ground that is flat, high, steep or stepped, so that none of that is taken for a building."""

from dataclasses import replace

import numpy as np

from pcnet_cli.cloud import Array
from pcnet_cli.datasets import rasters
from pcnet_cli.datasets.staging.scene import Scene, Surface

MOST_PAVED_RELIEF = 4
MOST_BEND = 0.5
"""How far a bank may lift one part of the buildings above another."""


def extend(scene: Scene) -> None:
    """Training tiles are small, and users' are not: go on with the ground beyond the tile's edge."""
    if (known := scene.far < np.inf).any():
        scene.far = np.where(known, scene.far, rasters.filled(np.where(known, rasters.opened(scene.far, 7), np.inf)))


def pave(scene: Scene) -> None:
    """Ground as flat and as bare as the made-up roofs, or those would be known by their texture."""
    scene.settle_ground()
    is_ground, terrain = scene.labels == scene.roles.ground, scene.terrain
    if np.ptp(scene.xyz[2, is_ground]) > MOST_PAVED_RELIEF:
        return
    scene.far -= terrain.at(scene.far_x, scene.far_y)
    scene.xyz[2] -= terrain.at(scene.xyz[0], scene.xyz[1])
    scene.terrain = replace(terrain, heights=np.zeros_like(terrain.heights))
    if scene.happens(0.5):
        is_ground |= scene.anywhere().local(scene.xyz[0], scene.xyz[1])[0] > -scene.side * scene.rng.random()
    if scene.happens(0.7):
        scene.far[scene.far < np.inf] = 0
    scene.cover(np.flatnonzero(is_ground), scene.rng.normal(0, scene.roughness(), is_ground.sum()), scene.roles.ground)


def reshape(scene: Scene) -> None:
    built = (scene.labels == scene.roles.building) & (scene.labels >= 0)
    for _ in range(scene.rng.integers(1, 4)):
        if scene.happens(0.55):
            scene.lift(_hills(scene, 0.2 if built.mean() > 0.02 else 0.7))
            continue
        bank = _bank(scene)
        heights = bank(*scene.xyz[:2, built])
        if not len(heights) or np.ptp(heights) < MOST_BEND:
            scene.lift(bank)


def _hills(scene: Scene, steepest: float) -> Surface:
    frame, length = scene.anywhere(100), scene.between(2, 60)
    height = length * scene.rng.uniform(0, steepest) * min(1, length / 8)
    squeeze, is_ridged = scene.rng.random(), scene.happens(0.3)

    def hills(x: Array, y: Array) -> Array:
        u, v = frame.local(x, y)
        waves = np.sin(u / length) * np.cos(squeeze * v / length)
        heights: Array = height * (abs(waves) if is_ridged else waves)
        return heights

    return hills


def _bank(scene: Scene) -> Surface:
    """A dike, a ditch, a mound, a pit, or a terrace with a cliff on one side."""
    is_terrace, height = scene.happens(0.5), scene.between(0.7, 20)
    slope, sign = scene.between(0.4, 6 if is_terrace else 1.2), scene.rng.choice((-1, 1))
    length, width = (1000, 1000) if is_terrace else (scene.between(5, 300), scene.between(1, 50))
    frame, bend, wave = scene.anywhere(15).moved(0, width), scene.rng.uniform(0, 0.5), scene.between(3, 30)

    def bank(x: Array, y: Array) -> Array:
        u, v = frame.local(x, y)
        outside = np.hypot((abs(u) - length).clip(0), (abs(v + bend * wave * np.sin(u / wave)) - width).clip(0))
        heights: Array = int(sign) * (height - slope * outside).clip(0)
        return heights

    return bank
