"""A confusion matrix, each row as shares of its true class."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.ticker import PercentFormatter

from pcnet_cli.cloud import Array
from pcnet_cli.figures.canvas import DPI, INK, RULE, picture, shortened

MOST_NAMES = 64
"""Beyond this, cells carry no numbers and only every few classes are named."""
NAME_LENGTH = 24


def save_confusion(counts: Array, names: Sequence[str], target: Path, title: str) -> None:
    """`counts` is (C, C + 1), true class by predicted class; its last column is for codes of no class."""
    true = [shortened(name, NAME_LENGTH) for name in names]
    predicted = [*true, "(no class)"] if counts[:, -1].any() else true
    totals = counts.sum(1, keepdims=True)
    shares = np.where(totals > 0, counts[:, : len(predicted)] / totals.clip(min=1), np.nan)

    step = math.ceil(len(true) / MOST_NAMES)
    cell = min(max(560 / len(true), 26), 110) / step
    wide, high, margin = cell * len(predicted), cell * len(true), 60 + 10 * max(map(len, predicted))
    # Placed by hand: a layout engine would measure every name and number, several times over.
    width, height = round(max(margin + wide + 120, 640)), round(margin + high + 70)
    left = (width - 120 - wide + margin) / 2
    with picture(target, width, height) as figure:
        figure.suptitle(shortened(title, width // 14), y=1 - 20 / height)
        panel = figure.add_axes((left / width, margin / height, wide / width, high / height))
        # The root brings out the small shares, which are the confusions.
        colors, scale = colormaps["Blues"].with_extremes(bad=RULE), PowerNorm(0.5, 0, 1)
        image = panel.imshow(shares, colors, scale, aspect="auto", interpolation="nearest")
        panel.set_xticks(range(0, len(predicted), step), predicted[::step], rotation=50, ha="right")
        panel.set_yticks(range(0, len(true), step), true[::step])
        panel.set(xlabel="Predicted class", ylabel="True class")
        panel.tick_params(length=0, labelcolor=INK, labelsize=10)
        panel.spines[:].set(visible=True, color=RULE)
        for label in panel.get_xticklabels():
            label.set_rotation_mode("anchor")
        if step == 1:
            _write_shares(panel, shares, size=min(0.4 * cell * 72 / DPI, 12))
        key = figure.add_axes(((left + wide + 20) / width, margin / height, 14 / width, high / height))
        figure.colorbar(image, key, ticks=(0, 0.05, 0.25, 0.5, 1), format=PercentFormatter(1, 0))
        key.set_ylabel("Share of the true class")


def _write_shares(panel: Axes, shares: Array, size: float) -> None:
    """In per cent, where they round to 1 or more."""
    for row, column in np.argwhere(shares > 0.005):
        share = shares[row, column]
        color = "white" if share > 0.4 else INK
        panel.text(column, row, f"{100 * share:.0f}", size=size, color=color, ha="center", va="center_baseline")
