"""Random small façades with the 7 classes of RueMonge2014. One runs along x from the origin and faces -y."""

import numpy as np
from numpy.random import Generator
from rooms import FABRIC, PAINT, WOOD, shade

WINDOW, WALL, BALCONY, DOOR, ROOF, SKY, SHOP = range(7)
WIDTH, EAVES, RIDGE, TOP = 4.5, 5, 5.9, 6.3
NOISE = 0.01


def facade(rng: Generator, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(N, 3) positions, (N, 3) colours in 0..255, and classes."""
    x, z = rng.uniform(0, (WIDTH, TOP), (count, 2)).T
    along = x if rng.random() < 0.5 else WIDTH - x
    door, first, second = rng.uniform((0.2, 0.4, 2.6), (0.6, 0.9, 3.1))
    # Each is its class, its left, right, bottom and top, and how far it is set back. Later ones cover earlier ones.
    panels = [
        (DOOR, door, door + 1, 0, 2.1, 0.2),
        (SHOP, 1.9, 4.2, 0.2, 2.3, 0.1),
        (WINDOW, first, first + 1, 3.2, 4.6, 0.15),
        (WINDOW, second, second + 1, 3.2, 4.6, 0.15),
        (BALCONY, second - 0.4, second + 1.4, 2.7, 3.5, -0.4),
        (ROOF, 0, WIDTH, EAVES, RIDGE, 0.6 * (z - EAVES)),
        (SKY, 0, WIDTH, RIDGE, TOP, rng.normal(0.55, 0.05, count)),
    ]
    labels, depth = np.full(count, WALL), np.zeros(count)
    for label, left, right, bottom, top, setback in panels:
        inside = (left <= along) & (along <= right) & (bottom <= z) & (z <= top)
        labels, depth = np.where(inside, label, labels), np.where(inside, setback, depth)
    palettes = [[(70, 90, 115)], PAINT, [(40, 40, 42)], WOOD[:4], [(105, 108, 116)], [(190, 215, 245)], FABRIC[2:4]]
    rgb = np.array([shade(rng, palette) for palette in palettes])[labels]
    return rng.normal(np.column_stack([x, depth, z]), NOISE), rng.normal(rgb, 4).clip(0, 255).astype(np.uint8), labels
