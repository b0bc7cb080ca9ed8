"""What other instruments and other processing make of the same scene."""

import numpy as np

from pcnet_cli.datasets import rasters
from pcnet_cli.datasets.staging.scene import ONLY, Scene


def second_strip(scene: Scene) -> None:
    """Part of the scene is flown again, and the two do not quite agree."""
    rng = scene.rng
    covered = scene.anywhere().local(scene.xyz[0], scene.xyz[1])[0] > -scene.side * rng.random()
    move = np.append(rng.normal(0, 0.12, 2), rng.normal(0, 0.07))[:, None].astype(np.float32)
    if scene.happens(0.5):
        scene.xyz += move * (covered & (rng.random(len(scene)) < 0.5))
    else:
        again = scene.xyz[:, covered] + move + rng.normal(0, 1, (3, covered.sum())) * [[0.06], [0.06], [0.01]]
        scene.add(again[0], again[1], again[2], scene.labels[covered], scene.returns[covered])


def from_photographs(scene: Scene) -> None:
    """Only the top surface, without returns, and with crowns and edges rounded off."""
    pitch = max(0.3, 1.5 * scene.pulses**-0.5)
    pixels, side = scene.pixels(pitch)
    depth = rasters.lowest_of(-scene.xyz[2], pixels, side)
    scene.keep(scene.xyz[2] > -depth.take(pixels) - pitch * scene.between(0.7, 2))
    x, y, z = scene.xyz
    smooth = -rasters.interpolated(rasters.blurred(rasters.filled(depth)), x / pitch, y / pitch)
    z += scene.rng.random() * np.where(scene.is_solid, 0.3 * (smooth - z).clip(-0.3, 0.3), (smooth - z).clip(-0.7, 0.7))
    scene.returns[:] = ONLY


def noise(scene: Scene) -> None:
    scene.xyz += scene.rng.standard_normal(scene.xyz.shape, np.float32) * scene.between(0.01, 0.07)


def outliers(scene: Scene) -> None:
    """Lone points and clusters, under the lowest surface and over the highest."""
    rng, (pixels, side) = scene.rng, scene.pixels(2)
    is_below, count, size = scene.happens(0.7), int(scene.between(1, 100)), int(scene.between(1, 40))
    sign = 1 if is_below else -1
    size = size if scene.happens(0.5) else 1
    ground = np.flatnonzero(scene.labels == scene.roles.ground)
    if is_below and not len(ground):
        return
    seeds = rng.choice(ground if is_below else len(scene), count // size + 1).repeat(size)
    surface = rasters.eroded(rasters.lowest_of(sign * scene.xyz[2], pixels, side), 3).take(pixels[seeds])
    # Any nearer, and a cluster in the air would look like a crown.
    nearest = 0.7 if is_below else 10 if size <= 3 else 80
    gaps = nearest * scene.between(2, 100) ** rng.random(len(seeds) // size).repeat(size)
    if scene.happens(0.3):
        gaps[:] = gaps[0]
    width = min(scene.between(0.3, 4), gaps.min()) * (size > 1)
    x, y, z = rng.normal(0, 1, (3, len(seeds))) * [[width], [width], [scene.between(0.05, 3)]]
    scene.add(x + scene.xyz[0, seeds], y + scene.xyz[1, seeds], sign * (surface - gaps - abs(z)), scene.roles.other)
    if is_below and scene.happens(0.5):
        scene.far -= gaps.mean() * (rng.random(scene.far.shape) < 10 * (count // size) / scene.side**2)


CHANGES = (second_strip, 1), (from_photographs, 0.5), (noise, 1), (outliers, 1)
"""Each with how often it happens, as a share of the recipe's setting."""
