"""The plan of a one-room flat that has all of ScanNet's 20 classes."""

import numpy as np
import objects
import rooms
from numpy.random import Generator
from rooms import FABRIC, ODDMENTS, WHITE, WOOD, Fitting, Item, Plan, placed, shade
from solids import Pose, block

# Rooms bring classes of S3DIS with them. Ids 22, 38 and 40 are not among the 20.
NYU40_IDS = {
    **{"wall": 1, "column": 1, "floor": 2, "cabinet": 3, "bed": 4, "chair": 5, "sofa": 6, "table": 7, "door": 8},
    **{"window": 9, "bookcase": 10, "picture": 11, "counter": 12, "desk": 14, "curtain": 16, "ceiling": 22},
    **{"refrigerator": 24, "shower curtain": 28, "toilet": 33, "sink": 34, "bathtub": 36, "beam": 38},
    **{"otherfurniture": 39, "clutter": 40},
}


def standing(label: str, name: str, palette: list[tuple[int, int, int]]) -> Fitting:
    """One of the objects, with its back to the wall."""

    def fitting(rng: Generator) -> list[Item]:
        solids = [solid for part in objects.OBJECTS[name](rng) for solid in part]
        return placed([Item(label, solids, shade(rng, palette))], Pose(0, np.vstack(solids)[:, 1].max(), heading=np.pi))

    return fitting


def box(label: str, size: tuple[float, float, float], bottom: float, palette: list[tuple[int, int, int]]) -> Fitting:
    return lambda rng: [Item(label, [block(size, (0, size[1] / 2, bottom))], shade(rng, palette))]


def kitchenette(rng: Generator) -> list[Item]:
    cabinet = Item("cabinet", [block((1.6, 0.55, 0.85), (0, 0.28, 0))], shade(rng, WOOD))
    counter = Item("counter", [block((1, 0.62, 0.05), (-0.3, 0.31, 0.85))], shade(rng, FABRIC))
    return [cabinet, counter, Item("sink", [block((0.6, 0.62, 0.07), (0.5, 0.31, 0.85))], np.array([170, 175, 185]))]


STUDIO: Plan = (
    [rooms.coffee_table],
    [
        standing("bed", "bed", FABRIC),
        rooms.sofa,
        standing("bathtub", "bathtub", WHITE),
        kitchenette,
        standing("desk", "desk", WOOD),
        rooms.bookcase,
        standing("chair", "chair", FABRIC),
        box("curtain", (0.8, 0.12, 2.2), 0.2, FABRIC),
        box("picture", (0.8, 0.04, 0.6), 1.3, ODDMENTS),
        box("refrigerator", (0.65, 0.65, 1.8), 0, WHITE),
        standing("toilet", "toilet", WHITE),
        box("shower curtain", (0.9, 0.3, 1.6), 0.4, rooms.GLASS),
        standing("otherfurniture", "night_stand", WOOD),
    ],
    6.5,
)
