"""The loss for labelling points or shapes."""

import torch
from torch import Tensor

from pcnet_cli.engine.forward import RULED_OUT
from pcnet_cli.kernels.segments import Segments
from pcnet_cli.nn.functional import segment_mean

SLACK = 5
"""Points added to a part's hits and to its union, so that one that is rightly absent scores 1."""


def labelling_loss(
    logits: Tensor,
    labels: Tensor,
    class_weights: Tensor,
    iou_weight: float,
    smoothing: float = 0,
    allowed: Tensor | None = None,
) -> Tensor:
    """Weighted cross-entropy plus one minus the mean soft IoU. `labels` is -1 where there is none.

    With `allowed` (labels, classes), a label stands for a set of classes.
    """
    # Classes go first: with so few of them, the other layout leaves most of each vector instruction idle.
    log_probabilities = logits.T.contiguous().log_softmax(0)
    if allowed is None:
        truth = (labels == torch.arange(len(class_weights), device=labels.device)[:, None]).to(logits.dtype)
    else:
        # Sharing the truth out as the network itself does gives the gradient of -log of the set's probability.
        possible = allowed.T.index_select(1, labels.clamp(min=0))
        truth = log_probabilities.detach().masked_fill(~possible, RULED_OUT).softmax(0) * (labels >= 0)
    counts = truth.sum(1)
    loss = -(class_weights @ (log_probabilities * truth).sum(1)) / (class_weights @ counts)
    if smoothing:
        possible, weights = log_probabilities > RULED_OUT / 2, class_weights @ truth
        evenly = -((log_probabilities * possible).sum(0) / possible.sum(0)) @ weights / weights.sum()
        loss = (1 - smoothing) * loss + smoothing * evenly
    if iou_weight:
        # A set's points would count as hits of whichever class they are given, and so drift to the rarest.
        is_plain = (labels >= 0) & (labels < len(class_weights))
        probabilities, truth = log_probabilities.exp() * is_plain, truth * is_plain
        counts = truth.sum(1)
        hits, present = (probabilities * truth).sum(1), counts > 0
        iou = hits / (probabilities.sum(1) + counts - hits).clamp(min=1)
        loss = loss + iou_weight * (1 - iou.sum() / present.sum().clamp(min=1))
    return loss


def cloud_iou_loss(logits: Tensor, labels: Tensor, row_splits: Tensor) -> Tensor:
    """One minus ShapeNet's own measure, made soft: a few points of a part that a shape lacks cost that part's score."""
    clouds, classes = Segments.consecutive(row_splits, len(labels)), torch.arange(logits.shape[1], device=labels.device)
    found, truth = logits.softmax(1) * (labels >= 0)[:, None], (labels[:, None] == classes).to(logits.dtype)
    hits, both, possible = (
        segment_mean(values, clouds)
        for values in (found * truth, found + truth, (logits > RULED_OUT / 2).to(logits.dtype))
    )
    slack = SLACK / row_splits.diff()[:, None]
    return 1 - (((hits + slack) / (both - hits + slack) * possible).sum(1) / possible.sum(1)).mean()
