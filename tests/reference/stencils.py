import numpy as np
import torch


def adjacent_cells(cells, clouds):
    """The (node, other, bin) of all pairs of integer cells that touch, within a cloud."""
    offsets = cells[None] - cells[:, None]
    pairs = np.argwhere((np.abs(offsets).max(-1) <= 1) & (clouds[None] == clouds[:, None]))
    return {(node, other, (offsets[node, other] + 1) @ (9, 3, 1)) for node, other in pairs.tolist()}


def edges_of(stencil):
    edges, spans = stencil.edges.tolist(), zip(stencil.starts.tolist(), stencil.stops.tolist(), strict=True)
    return [(node, *divmod(edge, 64)) for node, (start, stop) in enumerate(spans) for edge in edges[start:stop]]


def convolve(values, weights, edges, count):
    nodes, others, bins = torch.tensor(list(edges), dtype=torch.int64, device=values.device).view(-1, 3).T
    return values.new_zeros(count, values.shape[1]).index_add(0, nodes, values[others] * weights[bins])
