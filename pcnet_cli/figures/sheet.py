"""Lays out a scan's picture: a title, then for each colouring a heading with its legend, and the two views."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.transforms import Affine2D

from pcnet_cli.cloud import Array
from pcnet_cli.figures.camera import MARGIN, Camera
from pcnet_cli.figures.canvas import FAINT_INK, INK, picture, shortened
from pcnet_cli.figures.coloring import Coloring, Entry

WIDTH, EDGE, LINE = 1800, 30, 30
INNER = WIDTH - 2 * EDGE
HEIGHTS = (200, 800)
LETTER = 10
"""The usual width of one letter of the legend."""
BACKDROP = (24, 27, 33)
"""Dark, so that what the scanner did not see, such as the ground under a roof, looks like shadow."""


@dataclass(frozen=True)
class Section:
    coloring: Coloring
    top: Array
    oblique: Array


def view_sizes(spans: Array) -> list[tuple[int, int]]:
    """In pixels, from the (2, 2) widths and heights of the views: side by side, or stacked if they are long."""
    widths, heights = np.maximum(spans, spans.max() / 100 or 1).T
    if widths[0] > 5 * heights[0] and widths[1] > 2 * heights[1]:
        return [(INNER, int(height)) for height in np.clip(INNER * heights / widths + 2 * MARGIN, *HEIGHTS)]
    height = int(np.clip(INNER * heights.max() / widths.sum(), *HEIGHTS))
    left = int(INNER * np.clip(widths[0] / widths.sum(), 0.3, 0.7))
    return [(left, height), (INNER - left, height)]


def save_sheet(target: Path, title: str, notes: list[str], sections: list[Section], top: Camera, unit: str) -> None:
    """`top` is the top view's camera, and `unit` names its unit of length."""
    with picture(target, WIDTH, 1) as figure:
        pen = _Pen(figure)
        pen.write(EDGE, shortened(title, 90), size=19, weight="bold")
        pen.y += LINE + 6
        pen.write(EDGE, "  ·  ".join(notes), color=FAINT_INK)
        for section in sections:
            pen.y += 1.7 * LINE
            pen.write(EDGE, section.coloring.heading, size=15, weight="bold")
            _write_legend(pen, section.coloring.legend)
            pen.y += LINE
            _place_views(pen, section, top, unit)
        pen.finish()


class _Pen:
    """Draws in pixels from the top left, on a figure whose height is known only at the end."""

    def __init__(self, figure: Figure) -> None:
        self.figure, self.y, self.from_top = figure, float(EDGE + 6), Affine2D()
        self.images: list[tuple[Array, int, int]] = []

    def write(self, x: float, text: str, size: int = 13, **style: str) -> None:
        self.figure.text(x, self.y, text, style, size=size, va="center_baseline", transform=self.from_top)

    def fill(self, x: float, width: float, height: float, color: str) -> None:
        box = Rectangle((x, self.y - height / 2), width, height, color=color, linewidth=0, transform=self.from_top)
        self.figure.add_artist(box)

    def paste(self, x: int, image: Array) -> None:
        self.images.append((image, x, int(self.y) + len(image)))

    def finish(self) -> None:
        height = int(self.y) + EDGE
        self.figure.set_figheight(height / self.figure.dpi)
        self.from_top.scale(1, -1).translate(0, height)
        for image, left, bottom in self.images:
            self.figure.figimage(image, left, height - bottom)


def _write_legend(pen: _Pen, legend: list[Entry]) -> None:
    total = sum(entry.points or 0 for entry in legend)
    shares = ["" if entry.points is None else _percent(entry.points / total) for entry in legend]
    labels = [f"{shortened(entry.name, 32)}  {share}" for entry, share in zip(legend, shares, strict=True)]
    pitch = 55 + LETTER * max(map(len, labels), default=0)
    for index, (entry, label) in enumerate(zip(legend, labels, strict=True)):
        column = index % (INNER // pitch)
        if column == 0:
            pen.y += LINE
        pen.fill(EDGE + column * pitch, 20, 20, f"#{bytes(entry.color).hex()}")
        pen.write(EDGE + column * pitch + 28, label)


def _percent(share: float) -> str:
    return "<0.1%" if 0 < share < 0.0005 else f"{share:.1%}"


def _place_views(pen: _Pen, section: Section, top: Camera, unit: str) -> None:
    width, height = top.size
    pen.paste(EDGE, section.top)
    if width < INNER:
        pen.paste(EDGE + width, section.oblique)
    pen.y += height + 0.7 * LINE
    _write_scale(pen, top, unit)
    if width == INNER:
        pen.y += LINE
        pen.paste(EDGE, section.oblique)
        pen.y += len(section.oblique)


def _write_scale(pen: _Pen, top: Camera, unit: str) -> None:
    longest = 200 / top.scale
    decade = 10.0 ** math.floor(math.log10(longest))
    length = max(step * decade for step in (1, 2, 5) if step * decade <= longest * 1.001)
    azimuth = top.view.azimuth
    turned = f", turned {abs(azimuth):g}° {'right' if azimuth > 0 else 'left'}" if azimuth else ""
    pen.fill(EDGE, length * top.scale, 4, INK)
    pen.write(EDGE + length * top.scale + 10, f"{length:g} {unit}  ·  from above{turned}", color=FAINT_INK)
