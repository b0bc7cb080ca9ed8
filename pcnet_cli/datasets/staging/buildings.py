"""Buildings from sheds to warehouses and towers: boxes under several kinds of roof, or real ones from elsewhere."""

from dataclasses import dataclass

import numpy as np

from pcnet_cli.cloud import Array
from pcnet_cli.datasets import rasters
from pcnet_cli.datasets.staging.scene import FIRST, Frame, Scene, Surface

OVERHANG = 3
"""How far a tree may reach over a roof."""
MOST_WALL_POINTS = 3000


@dataclass(frozen=True)
class Box:
    frame: Frame
    length: float
    width: float
    """Half of each."""
    eaves: float
    roof: Surface
    """Its height above the eaves, at (u, v)."""

    def inset(self, x: Array, y: Array) -> Array:
        """How far inside the walls."""
        u, v = self.frame.local(x, y)
        distance: Array = np.minimum(self.length - abs(u), self.width - abs(v))
        return distance

    def top(self, x: Array, y: Array) -> Array:
        return self.eaves + self.roof(*self.frame.local(x, y))


def build(scene: Scene) -> None:
    scene.settle_ground()
    kind = scene.rng.random()
    if kind < 0.4:
        for _ in range(scene.rng.integers(1, 4)):
            _building(scene, scene.anywhere(), scene.between(2.5, 12), scene.between(2.3, 10), flat=0.3)
    elif kind < 0.65:
        _building(scene, scene.anywhere(), scene.between(5, 25), scene.between(8, 120), flat=0.75)
    else:
        width = scene.between(10, 65)
        _building(scene, scene.anywhere(width / 2), width, scene.between(3.5, 25), flat=0.7)


def paste(scene: Scene, donor: Scene, label: int) -> None:
    """The donor's points of a class, at the same height above the ground."""
    if not (donor.labels == donor.roles.ground).any():
        return
    scene.settle_ground()
    donor.settle_ground()
    donor.keep((donor.labels == label) & (donor.rng.random(len(donor)) < scene.pulses / donor.pulses))
    x, y, z = donor.xyz
    rise = scene.ground_at(x, y) - donor.ground_at(x, y)
    if not len(donor) or (label == scene.roles.building and np.ptp(rise) > 3):
        return
    z += rise.max() + scene.between(0.1, 15) * scene.happens(0.3) if label == scene.roles.building else rise
    pitch = max(0.4, 1.3 * min(scene.pulses, donor.pulses) ** -0.5)
    (own, side), (pixels, _) = scene.pixels(pitch), donor.pixels(pitch)
    if label == scene.roles.building:
        scene.keep(scene.xyz[2] > 1 + rasters.highest_of(z, pixels, side).take(own))
    else:
        is_taken = np.bincount(own, scene.labels != scene.roles.ground, side * side) > 1
        donor.keep(~is_taken[pixels])
        x, y, z = donor.xyz
    scene.add(x, y, z, label, donor.returns)


def _building(scene: Scene, frame: Frame, width: float, height: float, flat: float) -> None:
    rng, length = scene.rng, width * scene.between(1, 2.5)
    corners = frame.world(np.array([-1, -1, 1, 1, 0]) * length, np.array([-1, 1, -1, 1, 0]) * width)
    main = Box(frame, length, width, 0, _roof(scene, length, width, flat))
    under = np.append(scene.ground_at(*corners), scene.far[main.inset(scene.far_x, scene.far_y) > 0])
    base = float(np.quantile(under[under < np.inf], 0.8, method="higher"))
    boxes = [Box(frame, length, width, base + height, main.roof)]
    for _ in range(rng.integers(0, 3)):  # wings, annexes and towers
        a, b = rng.uniform(0.25, 0.9, 2) * (length, width)
        own = frame.moved(*rng.uniform(-1.2, 1.2, 2) * (length, width))
        boxes.append(Box(own, a, b, base + max(2.3, height * scene.between(0.3, 1.6)), _roof(scene, a, b, flat)))
    roughness, walls = scene.roughness(), scene.between(0.01, 0.5) * scene.happens(0.8)
    for box in boxes:
        _raise(scene, box, roughness)
        _walls(scene, box, walls)
    for _ in range(rng.integers(0, 7) * scene.happens(0.7)):  # chimneys, dormers, machines and solar panels
        spot = scene.anywhere()
        x, y = np.array([spot.x]), np.array([spot.y])
        a, b = scene.between(0.25, 3), scene.between(0.25, 3)
        if boxes[0].inset(x, y)[0] > max(a, b):
            eaves = boxes[0].top(x, y)[0] + scene.between(0.3, 3)
            _raise(scene, Box(Frame(spot.x, spot.y, frame.angle), a, b, eaves, _roof(scene, a, b, 0.7)), roughness)


def _roof(scene: Scene, length: float, width: float, flat: float) -> Surface:
    pitch, bay = min(scene.between(0.1, 1.4), 8 / width), scene.between(2, 12)
    parapet, fall = scene.between(0.2, 1.2) * scene.happens(0.5), scene.between(0.001, 0.04)
    roofs: list[Surface] = [
        lambda u, v: pitch * (width - abs(v)),  # gable
        lambda u, v: pitch * np.minimum(width - abs(v), length - abs(u)),  # hip
        lambda u, v: pitch * (width + v) / 3,  # lean-to
        lambda u, v: pitch * width * np.sqrt((1 - (v / width) ** 2).clip(0)),  # barrel
        lambda u, v: min(pitch, 0.5) * (v % bay),  # sawtooth
        lambda u, v: min(pitch, 0.5) * abs(v % bay - bay / 2),  # glasshouse
    ]
    if scene.happens(flat):
        return lambda u, v: fall * (width - abs(v)) + parapet * (np.minimum(width - abs(v), length - abs(u)) < 0.4)
    return roofs[scene.rng.choice(len(roofs), p=(0.35, 0.3, 0.1, 0.09, 0.08, 0.08))]


def _raise(scene: Scene, box: Box, roughness: float) -> None:
    inset = box.inset(scene.xyz[0], scene.xyz[1])
    inside = np.flatnonzero(inset > 0)
    (x, y, z), labels = scene.xyz[:, inside], scene.labels[inside]
    top, is_solid = box.top(x, y), scene.is_solid[inside]
    covered = (z < top + 0.5 * ~is_solid) | (~is_solid & (inset[inside] > OVERHANG))
    bumps = scene.rng.normal(0, roughness, len(z))
    if scene.happens(0.3):  # with the ground's own texture, only its surroundings tell a roof
        bumps = np.where(labels == scene.roles.ground, (z - scene.ground_at(x, y)).clip(-0.1, 0.1), bumps)
    scene.cover(inside[covered], (top + bumps)[covered], scene.roles.building)
    on_edge = abs(box.inset(scene.xyz[0], scene.xyz[1]) - 0.1) < 0.1
    scene.returns[on_edge & (scene.labels == scene.roles.building) & (scene.rng.random(len(scene)) < 0.5)] = FIRST
    hidden = (box.inset(scene.far_x, scene.far_y) > 1.5) & (scene.far < np.inf)
    scene.far[hidden] = np.maximum(scene.far[hidden], box.top(scene.far_x[hidden], scene.far_y[hidden]))


def _walls(scene: Scene, box: Box, share: float) -> None:
    """The scanner sees some of the four, at a share of the roof's density."""
    rng, depth = scene.rng, scene.between(0.02, 0.3)
    height = box.eaves - float(np.median(scene.ground_at(scene.xyz[0, ::50], scene.xyz[1, ::50])))
    for sign, is_long in ((1, True), (-1, True), (1, False), (-1, False)):
        if height <= 0 or scene.happens(0.4):
            continue
        along, across = (box.length, box.width) if is_long else (box.width, box.length)
        count = min(int(share * scene.pulses * 2 * along * height), MOST_WALL_POINTS)
        s, t = rng.uniform(-along, along, count), sign * (across - abs(rng.normal(0, depth, count)))
        x, y = box.frame.world(s, t) if is_long else box.frame.world(t, s)
        z = box.eaves - rng.uniform(0, height, count)
        seen = z > scene.ground_at(x, y) + 0.3
        scene.add(x[seen], y[seen], z[seen], scene.roles.building)
