"""Ground that is flat, high, steep or stepped, so that none of that is taken for a building."""

import math
from dataclasses import replace

import numpy as np

from pcnet_cli.cloud import Array
from pcnet_cli.datasets import rasters
from pcnet_cli.datasets.staging.scene import Frame, Scene, Surface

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
    if scene.happens(0.45):
        _lift_unless_it_bends(scene, (_plateau if scene.happens(0.6) else _terraces)(scene))


def surround(scene: Scene) -> None:
    """Roofs, woods and hollows beyond the patch. Where their walls do not add up, the far features mislead."""
    is_beyond = np.maximum(abs(scene.far_x - scene.side / 2), abs(scene.far_y - scene.side / 2)) > scene.side / 2
    for _ in range(scene.rng.integers(2, 16)):
        u, v = scene.anywhere(90).local(scene.far_x, scene.far_y)
        length, width, height = scene.between(4, 60), scene.between(4, 25), scene.between(2, 20)
        inside = is_beyond & (abs(u) < length) & (abs(v) < width)
        top = 1 + scene.rng.uniform(0, 1) * scene.happens(0.4) * v[inside] / width
        if scene.happens(0.3):  # a canopy, which some pulses get through
            top *= scene.rng.uniform(-0.5, 1.5, len(top)).clip(0, 1)
        scene.far[inside] += top * (height if scene.happens(0.85) else -height / 2)


def reshape(scene: Scene) -> None:
    for _ in range(scene.rng.integers(1, 4)):
        if scene.happens(0.45):
            scene.lift(_hills(scene, 0.2 if scene.is_a(scene.roles.building).mean() > 0.02 else 0.7))
        else:
            _lift_unless_it_bends(scene, (_bank, _cliff, _terraces, _plateau)[scene.rng.integers(4)](scene))


def _lift_unless_it_bends(scene: Scene, surface: Surface) -> None:
    heights = surface(*scene.xyz[:2, scene.is_a(scene.roles.building)])
    if not len(heights) or np.ptp(heights) < MOST_BEND:
        scene.lift(surface)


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
    """A dike or a mound, a ditch or a pit."""
    length, width, height = scene.between(5, 300), scene.between(1, 50), scene.between(0.7, 20)
    frame, sign = scene.anywhere(15).moved(0, width), 1 if scene.happens(0.5) else -1
    return _table(scene, frame, length, width, sign * height, scene.between(0.4, 1.2))


def _cliff(scene: Scene) -> Surface:
    return _table(scene, scene.anywhere(15).moved(0, 1000), 1000, 1000, scene.between(0.7, 25), scene.between(0.7, 60))


def _plateau(scene: Scene) -> Surface:
    """As wide and as high as a large roof, but with slopes for walls."""
    width = scene.between(5, 60)
    size = width * scene.between(1, 2.5), width
    return _table(scene, scene.anywhere(width / 3), *size, scene.between(3, 60), scene.between(0.15, 1.2))


def _table(scene: Scene, frame: Frame, length: float, width: float, height: float, slope: float) -> Surface:
    across = _wavy(scene, frame)

    def table(x: Array, y: Array) -> Array:
        outside = np.hypot((abs(frame.local(x, y)[0]) - length).clip(0), (abs(across(x, y)) - width).clip(0))
        heights: Array = math.copysign(1, height) * (abs(height) - slope * outside).clip(0)
        return heights

    return table


def _terraces(scene: Scene) -> Surface:
    across, rise, tread = _wavy(scene, scene.anywhere()), scene.between(0.7, 4), scene.between(5, 40)
    riser = min(rise / scene.between(1.5, 100), tread / 2)

    def terraces(x: Array, y: Array) -> Array:
        steps, beyond = np.divmod(across(x, y), tread)
        heights: Array = rise * (steps + (beyond / riser).clip(max=1))
        return heights

    return terraces


def _wavy(scene: Scene, frame: Frame) -> Surface:
    """The distance from a line that winds about the frame's u axis."""
    bend, wave = scene.rng.uniform(-0.15, 0.5), scene.between(3, 30)

    def across(x: Array, y: Array) -> Array:
        u, v = frame.local(x, y)
        distance: Array = v + bend * wave * np.sin(u / wave)
        return distance

    return across
