"""Draws a classifier's global features of its test shapes in two dimensions, as the A-CNN paper does.

python benchmarks/tsne.py MODEL PICTURE.png [WORKDIR]
"""

import sys
from pathlib import Path

import numpy as np
import torch
from matplotlib import colormaps, patheffects
from sklearn.manifold import TSNE

from pcnet_cli import load_model
from pcnet_cli.engine.scoring.evaluation import set_exam
from pcnet_cli.figures.canvas import picture
from pcnet_cli.workspace import DEFAULT_WORKDIR, Workspace


def main(name: str, target: str, workdir: str | Path = DEFAULT_WORKDIR) -> None:
    torch.set_num_threads(1)  # so that the batches arrive in order
    model, features = load_model(name, workdir=workdir, device="cpu"), []
    exam = set_exam(Workspace(Path(workdir)), model)
    model.scorer.network.merge.register_forward_pre_hook(lambda _, inputs: features.append(inputs[0].float()))
    categories = np.array([verdict.shape.category for verdict in model.scorer.score(exam.items)])
    places = TSNE(random_state=0).fit_transform(torch.cat(features).numpy())

    with picture(Path(target), 800, 640) as figure:
        panel = figure.add_axes((0, 0, 1, 0.94))
        panel.set_title(f"{len(places):,} {exam.split} shapes of {exam.dataset.name}, by true class")
        panel.set_axis_off()
        outline = [patheffects.withStroke(linewidth=3, foreground="white")]
        for index, category in enumerate(np.unique(categories)):
            own = places[categories == category]
            panel.scatter(*own.T, s=14, color=colormaps["tab10"](index % 10), linewidths=0)
            panel.text(*np.median(own, axis=0), category, ha="center", path_effects=outline)


if __name__ == "__main__":
    main(*sys.argv[1:])
