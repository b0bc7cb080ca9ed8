import numpy as np
import torch

from pcnet_cli.kernels.segments import Segments


def grouped(owners, count, device):
    parts = np.argsort(owners, kind="stable"), np.cumsum([0, *np.bincount(owners, minlength=count)]), owners
    return Segments(*(torch.tensor(part, device=device) for part in parts))


def membership(segments, mean):
    """(S, M): summing or averaging by segment is a product with this matrix."""
    matrix = (torch.arange(len(segments), device=segments.owners.device)[:, None] == segments.owners).float()
    return matrix / matrix.sum(1, keepdim=True).clamp(min=1) if mean else matrix
