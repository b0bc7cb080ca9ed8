"""A run's training curves."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from pcnet_cli.cloud import Array
from pcnet_cli.figures.canvas import picture, shortened

LOSS, SCORE, BEST, RATE = "#2f6fbd", "#2a8a4a", "#d7402f", "#8a63b8"


def save_curves(metrics_csv: Path, target: Path, title: str, *, metric: str = "score") -> None:
    """Loss, validation score and learning rate against epochs. `metric` names the score, if the run has any."""
    rows = np.genfromtxt(metrics_csv, delimiter=",", names=True, ndmin=1)
    validated = rows[np.isfinite(rows["validation"])]
    heights = (3, 3, 1.5) if len(validated) else (3, 1.5)
    with picture(target, 900, round(100 * sum(heights)) + 50) as figure:
        figure.set_layout_engine("constrained")
        figure.suptitle(shortened(title, 64))
        panels = figure.subplots(len(heights), sharex=True, height_ratios=heights)
        _plot(panels[0], rows["epoch"], rows["loss"], "Training loss", LOSS)
        _plot(panels[-1], rows["epoch"], rows["learning_rate"], "Learning rate", RATE)
        if len(validated):
            _plot(panels[1], validated["epoch"], validated["validation"], f"Validation {metric}", SCORE)
            _mark_best(panels[1], validated["epoch"], validated["validation"])
        for panel in (panels[0], panels[-1]):
            panel.set_ylim(bottom=0)
        panels[-1].set(xlabel="Epoch", xlim=(0, None))
        figure.align_ylabels()


def _plot(panel: Axes, epochs: Array, values: Array, name: str, color: str) -> None:
    panel.plot(epochs, values, color=color, marker="o" if len(values) <= 40 else "", markersize=4)
    panel.set_ylabel(name)
    panel.grid()


def _mark_best(panel: Axes, epochs: Array, scores: Array) -> None:
    best = len(scores) - 1 - scores[::-1].argmax()  # of equal scores, training keeps the last
    label = f"Best: {scores[best]:.1%} at epoch {round(epochs[best], 2):g}"
    panel.plot(epochs[best], scores[best], "o", color=BEST, markersize=9, label=label)
    panel.yaxis.set_major_formatter(PercentFormatter(1))
    panel.legend(loc="lower right", frameon=False)
