"""Which colour each point gets, and the legend that explains it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib import colormaps

from pcnet_cli.classes import Classes, code_of_name
from pcnet_cli.cloud import Array
from pcnet_cli.datasets.survey import Survey
from pcnet_cli.engine.scoring.comparison import as_true_name
from pcnet_cli.engine.scoring.scores import Confusion
from pcnet_cli.figures.spool import Points
from pcnet_cli.palette import GREY, class_colors

RIGHT, WRONG, UNSCORED = (205, 210, 215), (225, 20, 40), (135, 175, 215)


@dataclass(frozen=True)
class Entry:
    color: tuple[int, ...]
    name: str
    points: int | None = None


@dataclass(frozen=True)
class Coloring:
    subject: str
    """What of the file the colours show."""
    heading: str
    legend: list[Entry]
    paint: Callable[[Any], Array]
    """(N, 3) from 0 to 255, given spooled points."""


def by_class(classes: Classes, found: Survey) -> Coloring:
    points = np.zeros(len(classes) + 1, np.int64)
    np.add.at(points, classes.indices_of(np.array(list(found.codes))), list(found.codes.values()))
    points[-1] += found.uncounted
    colors = [*map(tuple, class_colors(classes, classes.written_codes).tolist()), GREY]
    entries = map(Entry, colors, (*classes.names, "(no class)"), points.tolist())
    legend = [entry for entry in entries if entry.points]
    return Coloring("classes", "Classes", legend, lambda chunk: class_colors(classes, chunk.codes))


def by_error(confusion: Confusion, found: Survey) -> Coloring:
    classes, scores, right = confusion.classes, confusion.scores(), int(confusion.counts.trace())

    def paint(chunk: Points) -> Array:
        assert chunk.codes is not None and chunk.true_codes is not None
        given = classes.indices_of(_as_names(chunk.codes, found.names, classes) if classes.by_name else chunk.codes)
        true = classes.indices_of(chunk.true_codes)
        return np.array([RIGHT, WRONG, UNSCORED], np.uint8).take(np.where(true < 0, 2, given != true), axis=0)

    legend = [Entry(RIGHT, "right", right), Entry(WRONG, "wrong", scores["points"] - right)]
    if unscored := found.points - scores["points"]:
        legend.append(Entry(UNSCORED, "not scored", unscored))
    heading = f"Errors: accuracy {scores['overall_accuracy']:.1%}, mIoU {scores['mean_iou']:.1%}"
    return Coloring("errors", heading, legend, paint)


def _as_names(codes: Array, names: dict[int, str], true: Classes) -> Array:
    renamed, true_codes = codes.astype(np.int32), set(map(code_of_name, true.names))
    for code, name in names.items():
        renamed[codes == code] = as_true_name(name, true_codes)
    return renamed


def by_own_color(found: Survey) -> Coloring:
    excess_bits = found.color_bits - 8
    return Coloring("colours", "No labels: its own colours", [], lambda chunk: chunk.color >> excess_bits)


def by_height(sample: Array, metres_per_unit: float) -> Coloring:
    """The legend gives z as the file has it."""
    low, high = np.quantile(sample[:, 2], (0.01, 0.99))
    ramp = colormaps["viridis"](np.linspace(0.15, 1, 256), bytes=True)[:, :3]

    def colors_of(z: Array) -> Array:
        colors: Array = ramp.take(np.interp(np.nan_to_num(z), (low, high), (0, 255)).astype(int), axis=0)
        return colors

    levels = np.unique(np.linspace(low, high, 6))
    names = [f"z = {level / metres_per_unit:,.2f}" for level in levels]
    legend = list(map(Entry, map(tuple, colors_of(levels).tolist()), names))
    return Coloring("heights", "No labels: coloured by height", legend, lambda chunk: colors_of(chunk.xyz[:, 2]))
