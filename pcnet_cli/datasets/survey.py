"""What one pass over a scan finds out about it."""

import hashlib
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Literal, Self

import numpy as np
from pydantic import BaseModel

from pcnet_cli.cloud import Array, Box, Cloud

SAMPLE_SIZE = 30_000
PROBES = 101
NEIGHBOURS = 32
STRAY_DISTANCE = 0.25
"""As a share of the scan's width."""
MIN_SPACING = 1e-9
"""Closer points count as copies of one."""
MOST_CODES = 100_000
"""Only the lowest so many are counted, since a field of labels may number the points."""


class Survey(BaseModel):
    points: int
    unplaced: int
    """Points with a NaN or infinite coordinate."""
    low: tuple[float, ...]
    high: tuple[float, ...]
    box: Box
    """Where its points lie, stray ones aside."""
    crs: str | None
    extent: float
    """The longer horizontal side, stray points aside."""
    spacing: float | None
    """The typical distance between neighbours, 1 / √density. None if there are too few points to tell."""
    codes: dict[int, int]
    names: dict[int, str] = {}
    """What the file itself calls its codes."""
    asprs: bool
    color_bits: Literal[0, 8, 16]
    """8 or 16, or 0 for a scan without colour or with nothing but black."""
    has_returns: bool

    @property
    def identity(self) -> str:
        """The same for a copy of the scan in another format or order."""
        corners = np.round([self.low, self.high], 2).tolist()
        return hashlib.sha256(repr((self.points, corners, self.codes)).encode()).hexdigest()[:12]

    @property
    def uncounted(self) -> int:
        """The points whose codes are beyond MOST_CODES."""
        return self.points - sum(self.codes.values()) if self.codes else 0

    @property
    def features(self) -> list[str]:
        return [name for name, present in (("color", self.color_bits), ("returns", self.has_returns)) if present]

    def among(self, neighbours: Sequence[Self]) -> Self:
        """A sliver at a survey's edge, or a tile of open water, is not of another kind than the rest."""
        if not neighbours:
            return self
        tiles = [self, *neighbours]
        corners = np.reshape([tile.box for tile in tiles], (-1, 2))
        whole = {
            "extent": float(np.ptp(corners, axis=0).max()),
            "spacing": max(tiles, key=lambda tile: tile.points).spacing,
            "has_returns": any(tile.has_returns for tile in tiles),
        }
        return self.model_copy(update=whole)


class Surveyor:
    """Takes the chunks of a scan of `count` points one by one, in constant memory."""

    def __init__(self, count: int) -> None:
        self.stride = count // SAMPLE_SIZE + 1
        self.points = self.unplaced = self.color_peak = self.most_returns = 0
        self.asprs = False
        self.crs: str | None = None
        self.codes: Counter[int] = Counter()
        self.names: dict[int, str] = {}
        self.corners: list[Array] = []
        self.samples: list[Array] = []

    def add(self, chunk: Cloud) -> None:
        placed = chunk.placed()
        xyz = chunk.xyz if placed.all() else chunk.xyz[placed]
        self.points += len(chunk)
        self.unplaced += len(chunk) - len(xyz)
        self.asprs, self.crs = chunk.asprs, chunk.crs
        self.names |= chunk.names
        if len(xyz):
            self.corners.append(np.array([(axis.min(), axis.max()) for axis in xyz.T]).T)
            self.samples.append(xyz[:: self.stride].copy())
        if chunk.codes is not None:
            self.codes.update(count_values(chunk.codes, MOST_CODES))
            for code in sorted(self.codes)[MOST_CODES:]:
                del self.codes[code]
        if chunk.color is not None:
            self.color_peak = max(self.color_peak, int(chunk.color.max()))
        if chunk.returns is not None:
            self.most_returns = max(self.most_returns, int(chunk.returns[:, 1].max()))

    @np.errstate(over="ignore", invalid="ignore")  # coordinates may be anything; those who use them refuse the absurd
    def result(self) -> Survey:
        corners, sample = (np.concatenate(parts or [np.zeros((1, 3))]) for parts in (self.corners, self.samples))
        low, high = np.quantile(sample[:, :2], (0.01, 0.99), axis=0)
        return Survey(
            points=self.points,
            unplaced=self.unplaced,
            low=corners.min(0).tolist(),
            high=corners.max(0).tolist(),
            box=_box(np.concatenate([corners, sample])[:, :2], low, high),
            crs=self.crs,
            extent=(high - low).max(),
            spacing=_spacing(sample, self.points - self.unplaced),
            codes=dict(sorted(self.codes.items())),
            names=self.names,
            asprs=self.asprs,
            color_bits=16 if self.color_peak > 255 else 8 if self.color_peak else 0,
            has_returns=self.most_returns > 1,
        )


def survey(chunks: Iterable[Cloud], count: int) -> Survey:
    surveyor = Surveyor(count)
    for chunk in chunks:
        surveyor.add(chunk)
    return surveyor.result()


def count_values(integers: Array, most: int | None = None) -> dict[int, int]:
    """How often each occurs, or each of the lowest `most`."""
    values, counts = np.unique(integers, return_counts=True)
    return dict(zip(values[:most].tolist(), counts[:most].tolist(), strict=True))


def _box(points: Array, low: Array, high: Array) -> Box:
    """Around those of the (N, 2) points that are not far beyond the corners between which most lie."""
    slack = STRAY_DISTANCE * (high - low)
    near = points.clip(low - slack, high + slack) == points
    (west, south), (east, north) = np.where(near, points, low).min(0), np.where(near, points, high).max(0)
    return west, south, east, north


def _spacing(sample: Array, points: int) -> float | None:
    """From the disc that holds a sample point's nearest neighbours in the sample."""
    if len(sample) < 2 * NEIGHBOURS:
        return None
    x, y, z = np.ascontiguousarray(sample.T)
    squared_radii = [
        np.partition((x - px) ** 2 + (y - py) ** 2 + (z - pz) ** 2, NEIGHBOURS)[NEIGHBOURS]
        for px, py, pz in sample[np.linspace(0, len(sample) - 1, PROBES).astype(int)]
    ]
    spacing = math.sqrt(math.pi * np.median(squared_radii) / NEIGHBOURS * len(sample) / points)
    return spacing if MIN_SPACING < spacing < math.inf else None
