"""Draws how much moving each point changes an A-CNN classifier's answer, as Fig. 8 of its paper does.

python benchmarks/saliency.py MODEL PICTURE.png SHAPE...

The gradient is that of the winning logit, with the rings' members and the normals held fixed.
"""

import sys
from pathlib import Path

import numpy as np
import torch
from matplotlib import colormaps

from pcnet_cli import kernels, load_model
from pcnet_cli.datasets.shape import Shape
from pcnet_cli.datasets.shape_batches import batch_of
from pcnet_cli.figures.canvas import picture
from pcnet_cli.figures.raster import draw_points
from pcnet_cli.formats import read_shape

PANEL = (300, 300)


def saliency(scorer, shape: Shape) -> tuple[torch.Tensor, torch.Tensor, int]:
    """The points, the length of each one's gradient, and the class."""
    rows = np.arange(min(shape.usable, scorer.sampling.points))
    batch = batch_of([(shape, rows, None)], scorer.sampling, scorer.classes, scorer.device)
    structure = scorer.network.structure(batch)
    points = structure.points

    # The structure holds coordinates as plain numbers. A shift of zero, added to each, leads the gradient back.
    shift = torch.zeros_like(points, requires_grad=True)

    def shift_at(positions: torch.Tensor) -> torch.Tensor:
        return shift[kernels.knn(points, 1, positions)[0][:, 0]]

    below = points
    for layer in structure.rings:
        for rings in layer:
            windows = below[rings.sources.rows // rings.sources.rows.shape[1]]
            centres = windows[:, 0] - rings.offsets[:, :3]
            moves = shift_at(windows.flatten(0, 1)).view_as(windows) - shift_at(centres)[:, None]
            rings.offsets.add_(moves.flatten(1))
        below = centres[rings.loops.segments.splits[:-1]]
    structure.top.add_(shift_at(structure.top))
    if scorer.sampling.features[:1] == ("xyz",):
        batch.features[:, :3] += shift * scorer.network.shape.scale

    [logits] = scorer.network(batch, structure)
    logits.max().backward()
    return points, shift.grad.norm(dim=1), int(logits.argmax())


def main(model: str, target: str, *sources: str) -> None:
    scorer = load_model(model, device="cpu").scorer
    with picture(Path(target), PANEL[0] * len(sources), PANEL[1] + 40) as figure:
        figure.subplots_adjust(0, 0, 1, 0.88, 0)
        for panel, source in zip(figure.subplots(1, len(sources), squeeze=False)[0], sources, strict=True):
            points, lengths, found = saliency(scorer, Shape.of(read_shape(Path(source)), source))
            colors = colormaps["turbo"]((lengths / lengths.quantile(0.98)).numpy(), bytes=True)[:, :3]
            panel.imshow(draw_points(points.numpy(), colors, size=PANEL, radius=4))
            panel.set_title(f"Called {scorer.classes.names[found]}")
            panel.set_axis_off()


if __name__ == "__main__":
    main(*sys.argv[1:])
