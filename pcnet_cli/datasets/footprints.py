"""Which files are tiles of one survey, and so give each other context."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import PurePath

import numpy as np

from pcnet_cli.cloud import Array, Box
from pcnet_cli.datasets.scales import DENSEST_AIRBORNE, LARGEST_ROOM

DEEPEST_OVERLAP = 0.35
WIDEST_GAP = 0.1
"""Between tiles that adjoin, as shares of the smaller one's side."""
NARROWEST_BAND, POINTS_PER_ROW = 4, 50_000_000
PATCH = 400
"""Tiles within so many metres are taken one after the other, as they share blocks."""


@dataclass(frozen=True)
class Footprint:
    path: PurePath
    crs: str | None
    box: Box
    points: int


class Layout:
    """How some footprints lie to each other. They are known by their place in the list."""

    def __init__(self, footprints: Sequence[Footprint]) -> None:
        self.paths = [footprint.path for footprint in footprints]
        self.low, self.high = np.array([footprint.box for footprint in footprints]).reshape(-1, 2, 2).swapaxes(0, 1)
        self.sides = self.high - self.low
        self.systems = np.unique([footprint.crs or "" for footprint in footprints], return_inverse=True)[1]
        self.points = points = np.array([footprint.points for footprint in footprints])
        self.are_rooms = (self.sides.min(1) < LARGEST_ROOM) & (self.sides.prod(1) < points * DENSEST_AIRBORNE**2)

    def overlapping(self, one: int) -> Array:
        """(N,) bool: the others that share more than a margin with it."""
        deep = (self._gaps(one) < -DEEPEST_OVERLAP * np.minimum(self.sides, self.sides[one])).all(1)
        found: Array = deep & self._comparable(one) & ~self._rims(one)
        return found

    def neighbours(self, reach: float) -> list[list[int]]:
        """For each, the other tiles of its survey within this distance."""
        surveys = self.surveys
        return [
            np.flatnonzero((surveys == survey) & (self._gaps(one).max(1) <= reach) & self._beside(one)).tolist()
            for one, survey in enumerate(surveys)
        ]

    def bands(self) -> Iterator[list[int]]:
        """Each survey in strips, and each strip row by row: an order in which few tiles are needed at a time."""
        for survey in np.unique(self.surveys):
            tiles = np.flatnonzero(self.surveys == survey)
            centres, side = (self.low + self.high)[tiles] / 2, np.median(self.sides[tiles], axis=0).clip(min=1)
            places = ((centres - centres.min(0)) / side).round()
            across, along = places.T[np.ptp(places, axis=0).argsort()]
            bands = across // max(NARROWEST_BAND, POINTS_PER_ROW // np.median(self.points[tiles]))
            together = max(1, PATCH // side.max())
            order = np.lexsort((across, along, across // together, along // together))
            yield from (tiles[order][bands[order] == band].tolist() for band in np.unique(bands))

    @cached_property
    def surveys(self) -> Array:
        """(N,): the same number for tiles that are joined by a chain of adjoining ones."""
        adjoining = [self._adjoining(one) for one in range(len(self.paths))]
        surveys = np.arange(len(self.paths))
        for one, others in enumerate(adjoining):
            for other in others:
                choices = (self._is_first_choice(a, b, adjoining[a]) for a, b in ((one, other), (other, one)))
                if surveys[one] != surveys[other] and all(choices):
                    surveys[surveys == surveys[other]] = surveys[one]
        return surveys

    def _adjoining(self, one: int) -> Array:
        widest = WIDEST_GAP * np.minimum(self.sides.max(1), self.sides[one].max())
        are_rooms = self.are_rooms & self.are_rooms[one]
        return np.flatnonzero((self._gaps(one).max(1) <= widest.clip(min=1)) & self._beside(one) & ~are_rooms)

    def _is_first_choice(self, one: int, other: int, adjoining: Array) -> bool:
        """Where a place was surveyed twice, only the files' names can tell which goes with which."""
        shared = np.minimum(self.high[adjoining], self.high[other]) - np.maximum(self.low[adjoining], self.low[other])
        rivals = adjoining[(shared.clip(min=0).prod(1) > self.sides[other].prod() / 2) & (adjoining != other)]
        path = self.paths[one]
        return all(_difference(path, self.paths[other]) < _difference(path, self.paths[rival]) for rival in rivals)

    def _rims(self, one: int) -> Array:
        """At a survey's edge a tile may be mostly margin. It lines up with the next, and sticks out beyond it."""
        shared, smaller = -self._gaps(one), np.minimum(self.sides, self.sides[one])
        larger = np.maximum(self.sides, self.sides[one])
        is_margin = (shared < DEEPEST_OVERLAP * larger) & (shared < (1 - WIDEST_GAP) * smaller)
        found: Array = (is_margin & (shared > (1 - WIDEST_GAP) * larger)[:, ::-1]).any(1)
        return found

    def _beside(self, one: int) -> Array:
        found: Array = self._comparable(one) & ~self.overlapping(one)
        return found

    def _comparable(self, one: int) -> Array:
        found: Array = self.systems == self.systems[one]
        found[one] = False
        return found

    def _gaps(self, one: int) -> Array:
        """(N, 2) along x and y. Below zero, it is how far two would have to move apart."""
        gaps: Array = np.maximum(self.low - self.high[one], self.low[one] - self.high)
        return gaps


def _difference(path: PurePath, other: PurePath) -> tuple[bool, int]:
    words, others = _words(path), _words(other)
    return path.parent != other.parent, (words - others).total() + (others - words).total()


@cache
def _words(path: PurePath) -> Counter[str]:
    return Counter(re.findall(r"\d+|[^\W\d_]+", str(path)))
