"""Random furnished rooms with the 13 classes of S3DIS, seen by a colour scanner from a few standpoints.

A fitting is built with its back to a wall: x runs along the wall and y into the room.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from numpy.random import Generator
from solids import Pose, Rays, block, unit

WALL = 0.2  # thickness
STANDPOINTS = 5
NOISE = 0.003

PAINT = [(222, 218, 205), (205, 200, 182), (198, 205, 208), (215, 200, 170), (185, 195, 180)]
WHITE = [(232, 232, 228), (220, 222, 224), (225, 220, 208)]
FLOORING = [(120, 115, 108), (150, 122, 90), (95, 104, 118), (168, 160, 142)]
WOOD = [(178, 138, 90), (122, 84, 54), (200, 172, 128), (150, 100, 62), (190, 188, 180)]
FABRIC = [(48, 50, 56), (52, 74, 124), (142, 52, 48), (76, 108, 84), (128, 126, 122)]
GLASS = [(150, 180, 205), (110, 132, 150), (185, 205, 215)]
ODDMENTS = [*FABRIC, *WHITE, (205, 170, 70), (170, 132, 92)]


@dataclass(frozen=True)
class Item:
    """One annotated object."""

    label: str
    solids: list[np.ndarray]
    colour: np.ndarray


Fitting = Callable[[Generator], list[Item]]


def shade(rng: Generator, palette: Sequence[tuple[int, int, int]]) -> np.ndarray:
    return rng.choice(palette) * rng.uniform(0.9, 1.05) + rng.normal(0, 3, 3)


def placed(items: list[Item], pose: Pose) -> list[Item]:
    return [replace(item, solids=[pose.place(solid) for solid in item.solids]) for item in items]


def legs(length: float, width: float, height: float) -> list[np.ndarray]:
    return [block((0.05, 0.05, height), (x * length, y * width, 0)) for x, y in product((-0.45, 0.45), repeat=2)]


def chair(colour: np.ndarray) -> list[Item]:
    seat, back = block((0.48, 0.48, 0.07), (0, 0, 0.42)), block((0.46, 0.06, 0.45), (0, -0.23, 0.49))
    return [Item("chair", [seat, back, *legs(0.46, 0.46, 0.42)], colour)]


def table(rng: Generator, length: float, width: float, height: float) -> list[Item]:
    """Centred on the origin, with something left on it."""
    top = block((length, width, 0.04), (0, 0, height - 0.04))
    thing = block(rng.uniform((0.25, 0.08, 0.05), (0.55, 0.3, 0.4)), (rng.uniform(-0.25, 0.25) * length, 0, height))
    frame = Item("table", [top, *legs(length, width, height - 0.04)], shade(rng, WOOD))
    return [frame, Item("clutter", [thing], shade(rng, ODDMENTS))]


def desk(rng: Generator) -> list[Item]:
    length, width = rng.uniform((1.2, 0.65), (1.7, 0.8))
    seat = Pose(rng.uniform(-0.3, 0.3), width + 0.2, heading=rng.normal(np.pi, 0.4))
    return placed(table(rng, length, width, 0.74), Pose(0, width / 2)) + placed(chair(shade(rng, FABRIC)), seat)


def meeting_table(rng: Generator) -> list[Item]:
    length, width = rng.uniform((1.9, 0.9), (2.4, 1.1))
    items, fabric = table(rng, length, width, 0.74), shade(rng, FABRIC)
    for x, side in product((-length / 3, 0, length / 3), (-1, 1)):
        items += placed(chair(fabric), Pose(x, side * (width / 2 + 0.15), heading=rng.normal(np.pi * (side > 0), 0.2)))
    return items


def sofa(rng: Generator) -> list[Item]:
    length = rng.uniform(1.4, 2.1)
    seat, back = block((length, 0.85, 0.43), (0, 0.45, 0)), block((length, 0.3, 0.42), (0, 0.18, 0.43), (length, 0.16))
    arms = [block((0.18, 0.85, 0.62), (side * length / 2, 0.45, 0)) for side in (-1, 1)]
    return [Item("sofa", [seat, back, *arms], shade(rng, FABRIC))]


def coffee_table(rng: Generator) -> list[Item]:
    return table(rng, *rng.uniform((0.9, 0.5, 0.4), (1.2, 0.7, 0.48)))


def bookcase(rng: Generator) -> list[Item]:
    length, levels = rng.uniform(0.8, 1.4), np.arange(rng.integers(4, 7)) * 0.38
    shelves = [block((length, 0.35, 0.03), (0, 0.18, level)) for level in levels]
    sides = [block((0.03, 0.35, levels[-1]), (side * length / 2, 0.18, 0)) for side in (-1, 1)]
    back = block((length, 0.03, levels[-1]), (0, 0.02, 0))
    books = [block((rng.uniform(0.3, 0.9) * length, 0.22, 0.27), (0, 0.16, level)) for level in levels[:-1]]
    return [Item("bookcase", [back, *sides, *shelves, *books], shade(rng, WOOD))]


def board(rng: Generator) -> list[Item]:
    length, height = rng.uniform((1.2, 0.9), (1.9, 1.2))
    return [Item("board", [block((length, 0.04, height), (0, 0.02, 0.9))], np.full(3, rng.uniform(238, 252)))]


def carton(rng: Generator) -> list[Item]:
    return [Item("clutter", [block(rng.uniform(0.25, (0.5, 0.5, 0.7)), (0, 0.3, 0))], shade(rng, ODDMENTS))]


# What stands in the middle of a room, what stands along its walls, and its shortest side.
Plan = tuple[list[Fitting], list[Fitting], float]
PLANS: dict[str, Plan] = {
    "office": ([], [desk, bookcase, board, desk, bookcase, carton, carton], 3.5),
    "conferenceRoom": ([meeting_table], [board, bookcase, carton], 4.5),
    "lounge": ([coffee_table], [sofa, sofa, bookcase, board, carton, carton], 4.2),
}


class Room:
    """A furnished room, with one corner of its floor at the origin."""

    def __init__(self, rng: Generator, plan: Plan) -> None:
        central, along_walls, shortest = plan
        self.size = rng.uniform((shortest, shortest, 2.7), (shortest + 1.5, shortest + 1, 3.2))
        self.items: list[Item] = []
        self._rng = rng
        self._taken: list[np.ndarray] = []  # the lowest and highest x and y of each fitting
        self._paint = shade(rng, PAINT)
        length, width, height = self.size
        middle = Pose(length / 2, width / 2)
        corners = [(0, 0), (length, 0), (length, width), (0, width)]
        self._walls = [(Pose(*corner, heading=k * np.pi / 2), self.size[k % 2]) for k, corner in enumerate(corners)]

        slab = block((length + 2 * WALL, width + 2 * WALL, WALL), (middle.x, middle.y, 0))
        self.items += placed([Item("floor", [slab], shade(rng, FLOORING))], Pose(0, 0, -WALL))
        self.items += placed([Item("ceiling", [slab], shade(rng, WHITE))], Pose(0, 0, height))
        self.items += placed(
            [Item("clutter", [block((1.2, 0.3, 0.08), (0, 0, height - 0.08))], np.full(3, 250))], middle
        )
        self._build_walls()
        for fitting in central:
            self._add_if_free(placed(fitting(rng), middle))
        for fitting in along_walls:
            self._add_along_a_wall(fitting(rng))

    def _build_walls(self) -> None:
        rng, height = self._rng, self.size[2]
        with_door, with_window, with_column, with_beam = (self._walls[k] for k in rng.permutation(4))
        self._add_pierced_wall(*with_door, "door", shade(rng, WOOD), width=0.95, bottom=0, top=2.1)
        self._add_pierced_wall(*with_window, "window", shade(rng, GLASS), rng.uniform(1.2, 2.2), bottom=0.9, top=2.3)
        for pose, span in with_column, with_beam:
            wall = block((span + 2 * WALL, WALL, height), (span / 2, -WALL / 2, 0))
            self.items += placed([Item("wall", [wall], self._paint)], pose)

        pose, span = with_column
        column = block((rng.uniform(0.35, 0.6), 0.3, height), (rng.uniform(0.2, 0.8) * span, 0.15, 0))
        self._add_if_free(placed([Item("column", [column], self._paint)], pose))
        pose, span = with_beam
        beam = block((span, 0.3, 0.3), (span / 2, rng.uniform(0.15, 1.2), height - 0.3))
        self.items += placed([Item("beam", [beam], self._paint)], pose)

    def _add_pierced_wall(
        self, pose: Pose, span: float, label: str, colour: np.ndarray, width: float, bottom: float, top: float
    ) -> None:
        """A wall with a door or a window set back in an opening."""

        def panel(left: float, right: float, low: float, high: float, depth: float = WALL) -> np.ndarray:
            return block((right - left, depth, high - low), ((left + right) / 2, depth / 2 - WALL, low))

        left = self._rng.uniform(0.5, span - width - 0.5)
        right, ceiling = left + width, self.size[2]
        beside = [panel(-WALL, left, 0, ceiling), panel(right, span + WALL, 0, ceiling)]
        wall = Item("wall", [*beside, panel(left, right, -WALL, bottom), panel(left, right, top, ceiling)], self._paint)
        self.items += placed([wall, Item(label, [panel(left, right, bottom, top, depth=WALL / 2)], colour)], pose)
        self._taken.append(footprint([pose.place(panel(left, right, bottom, top, depth=WALL + 0.4))]))

    def _add_along_a_wall(self, items: list[Item]) -> None:
        """Try random places; a full room goes without."""
        half_length = np.abs(np.vstack(solids_of(items))[:, 0]).max()
        for side in self._rng.integers(4, size=40):
            pose, span = self._walls[side]
            if self._add_if_free(
                placed(placed(items, Pose(self._rng.uniform(half_length, span - half_length), 0)), pose)
            ):
                return

    def _add_if_free(self, items: list[Item]) -> bool:
        low, high = area = footprint(solids_of(items))
        if any((low < taken[1]).all() and (high > taken[0]).all() for taken in self._taken):
            return False
        self._taken.append(area)
        self.items += items
        return True


def solids_of(items: list[Item]) -> list[np.ndarray]:
    return [solid for item in items for solid in item.solids]


def footprint(solids: list[np.ndarray]) -> np.ndarray:
    xy = np.vstack(solids)[:, :2]
    return np.array([xy.min(axis=0), xy.max(axis=0)])


def scan(rng: Generator, room: Room, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`count` evenly spread points: (N, 3) positions, (N, 3) colours in 0..255, and indices into `room.items`."""
    standpoints = rng.uniform((0.25, 0.25, 0.42), (0.75, 0.75, 0.6), (STANDPOINTS, 3)) * room.size
    origins = np.repeat(standpoints, count, axis=0)
    rays = Rays(origins, unit(rng.normal(size=origins.shape)))
    ranges, struck = rays.first_hits(solids_of(room.items))
    xyz = rays.at(ranges)

    # A scanner crowds its points where it is close, so keep one per voxel and draw from those.
    voxel = 8 / np.sqrt(count)  # small enough that the smallest room fills `count` of them
    _, thinned = np.unique(np.floor(xyz / voxel), axis=0, return_index=True)
    kept = rng.choice(thinned, count, replace=False)
    xyz, struck = xyz[kept], struck[kept]

    owners = np.repeat(np.arange(len(room.items)), [len(item.solids) for item in room.items])
    light = 1.05 - 0.05 * np.linalg.norm(xyz - room.size * (0.5, 0.5, 1), axis=1)
    rgb = np.array([item.colour for item in room.items])[owners[struck]] * light[:, None]
    return rng.normal(xyz, NOISE), rng.normal(rgb, 3).clip(0, 255).astype(np.uint8), owners[struck]
