"""Vehicles, fences, poles and power lines, and the hedges and lone trees that look like them."""

import numpy as np

from pcnet_cli.datasets.staging.scene import FIRST, Scene

CAR_OUTLINE = (-1, -0.85, -0.45, -0.1, 0.55, 0.9, 1), (0.35, 0.55, 0.65, 1, 1, 0.7, 0.4)
"""From bonnet to boot: places, and shares of its height."""


def scatter(scene: Scene) -> None:
    scene.settle_ground()
    for thing, chance in ((_vehicles, 0.7), (_fence, 0.3), (_hedge, 0.5), (_trees, 0.6), (_power_line, 0.3)):
        if scene.happens(chance):
            thing(scene)


def _vehicles(scene: Scene) -> None:
    """Rows of cars or, at times, of lorries, wherever the ground is clear."""
    rng, is_lorry = scene.rng, scene.happens(0.1)
    length, width, gap = (scene.between(6, 14), 2.5, 4.0) if is_lorry else (4.4, 1.8, scene.between(2.4, 5))
    u, v = scene.anywhere().local(scene.xyz[0], scene.xyz[1])
    lane, rows, bays = length + scene.between(1, 12), rng.integers(1, 4), rng.integers(1, 12)
    row, bay = np.floor(u / lane + rows / 2), np.floor(v / gap + bays / 2)
    near = np.flatnonzero((row >= 0) & (row < rows) & (bay >= 0) & (bay < bays))
    spot, spots = (row[near] * bays + bay[near]).astype(int), rows * bays
    along = (u[near] - (row[near] + 0.5 - rows / 2) * lane) / (length / 2 * rng.uniform(0.8, 1.15, spots))[spot]
    across = (v[near] - (bay[near] + 0.5 - bays / 2) * gap) / (width / 2)
    obstacles = np.bincount(spot, scene.labels[near] != scene.roles.ground, spots)
    is_clear = obstacles <= 0.1 * np.bincount(spot, minlength=spots)
    hit = (is_clear & (rng.random(spots) < 0.7))[spot] & (abs(along) < 1) & (abs(across) < 1)
    outline = 1 if is_lorry else np.interp(along * rng.choice((-1, 1), spots)[spot], *CAR_OUTLINE)
    heights = rng.uniform(*((2.6, 3.9) if is_lorry else (1.35, 1.9)), spots)[spot] * outline * (1 - 0.4 * across**8)
    z = scene.ground_at(*scene.xyz[:2, near]) + heights + rng.normal(0, 0.03, len(near))
    scene.cover(near[hit], z[hit], scene.roles.other)


def _fence(scene: Scene) -> None:
    rng, length, height = scene.rng, scene.between(5, 40), scene.between(1, 2.2)
    count = int(length * scene.pulses * scene.between(0.1, 0.5))
    x, y = scene.anywhere().world(rng.uniform(-length / 2, length / 2, count), rng.normal(0, 0.04, count))
    scene.add(x, y, scene.ground_at(x, y) + height * rng.uniform(0.3, 1.4, count).clip(max=1), scene.roles.other)


def _hedge(scene: Scene) -> None:
    """Clipped into a box, but pulses sink into it."""
    rng, (u, v) = scene.rng, scene.anywhere().local(scene.xyz[0], scene.xyz[1])
    length, width, height = scene.between(2, 25), scene.between(0.4, 1.5), scene.between(0.8, 3)
    hit = np.flatnonzero((abs(u) < length) & (abs(v) < width) & (scene.labels == scene.roles.ground))
    hit = hit[rng.random(len(hit)) < rng.uniform(0.8, 1.1)]
    outline = height * (1 - 0.4 * abs(v[hit] / width) ** scene.between(2, 8))
    waves = scene.between(0.02, 0.25) * np.sin(u[hit] * scene.between(0.5, 3))
    heights = (outline + waves - rng.exponential(scene.between(0.07, 0.3), len(hit))).clip(min=0.3)
    scene.cover(hit, scene.ground_at(*scene.xyz[:2, hit]) + heights, scene.roles.shrub)


def _trees(scene: Scene) -> None:
    """Round or pointed crowns with no trunk to be seen, which pulses enter to some depth."""
    rng, depth, shade = scene.rng, scene.between(0.1, 2), scene.rng.uniform(0.3, 1)
    for _ in range(rng.integers(1, 5)):
        radius, (u, v) = scene.between(1.2, 7), scene.anywhere().local(scene.xyz[0], scene.xyz[1])
        out = np.hypot(u, v) / radius
        hit = np.flatnonzero((out < 1) & (scene.labels == scene.roles.ground) & (rng.random(len(u)) < shade))
        is_pointed, half = scene.happens(0.3), radius * scene.between(0.6, 1.6)
        top = 2 * half * (1 - out[hit]) if is_pointed else half * np.sqrt(1 - out[hit] ** 2)
        sunk = (0.4 * rng.random(len(hit)) + rng.exponential(depth, len(hit)) * top) % (1.7 * top + 0.4)
        z = scene.ground_at(*scene.xyz[:2, hit]) + half + scene.between(1.5, 12) + top - sunk
        if scene.happens(0.5):
            scene.cover(hit, z, scene.roles.tree)
        else:
            scene.add(scene.xyz[0, hit], scene.xyz[1, hit], z, scene.roles.tree)


def _power_line(scene: Scene) -> None:
    """Sagging wires, and the pole or the pylon that holds them."""
    rng, frame, height = scene.rng, scene.anywhere(5), scene.between(6, 45)
    foot, span = scene.ground_at(np.array([frame.x]), np.array([frame.y]))[0], 6 * height
    for _ in range(rng.integers(1, 7)):
        count = int(2 * scene.side * np.sqrt(scene.pulses) * scene.between(0.15, 0.8))
        u, phase = rng.uniform(-scene.side, scene.side, count), rng.uniform(0.75, 1)
        x, y = frame.world(u, rng.normal(height * rng.uniform(-0.2, 0.2), 0.03, count))
        z = foot + height * (phase - abs(u) % span / span * (1 - abs(u) % span / span)) + rng.normal(0, 0.03, count)
        clear = z > scene.ground_at(x, y) + 2
        scene.add(x[clear], y[clear], z[clear], scene.roles.other, np.full((clear.sum(), 2), FIRST, np.uint8))
    up = rng.random(int(height**2 * scene.pulses * 0.02) + 2)
    half = 0.1 if height < 15 else height * (0.11 - 0.09 * up)
    x, y = frame.world(*half * rng.uniform(-3, 3, (2, len(up))).clip(-1, 1))
    scene.add(x, y, foot + 0.3 + height * up, scene.roles.other)
