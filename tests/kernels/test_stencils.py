import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

from pcnet_cli.kernels import build_octree, stencils
from pcnet_cli.kernels.adjacency import adjacent_nodes
from pcnet_cli.kernels.heights import heights_above
from tests.reference import stencils as reference
from tests.strategies import batches, rngs

widths = st.sampled_from([3, 16, 37])


def stencil_of(edges, count, device):
    nodes, others, bins = torch.tensor(sorted(edges), dtype=torch.int64, device=device).view(-1, 3).T
    return stencils.Stencil.of(others, bins, torch.searchsorted(nodes.contiguous(), torch.arange(count + 1).to(device)))


@given(batches(), st.sampled_from([0, 1, 3]))
def test_a_node_finds_the_occupied_cells_around_it_in_its_own_cloud(device, batch, depth):
    points, row_splits = batch
    points = np.round(points * 8) / np.float32(8)
    octree = build_octree(torch.tensor(points, device=device), depth, row_splits=row_splits, cell=0.5)
    clouds, nodes = np.repeat(np.arange(len(row_splits) - 1), np.diff(row_splits)), np.arange(len(points))
    for height, (level, stencil) in enumerate(zip(octree.levels, adjacent_nodes(octree), strict=True)):
        nodes = level.parents.cpu().numpy()[nodes]
        one_each = np.unique(nodes, return_index=True)[1]
        cells = np.floor(points[one_each] / (0.5 * 2**height)).astype(int)
        assert sorted(reference.edges_of(stencil)) == sorted(reference.adjacent_cells(cells, clouds[one_each]))


@given(rngs, widths, st.sampled_from([40, 1, 0]))
def test_a_convolution_and_its_gradients_are_those_of_a_plain_sum(device, rng, width, count):
    edges = rng.integers((6, 9, 49), size=(count, 3)).tolist()
    values, weights, flow = (torch.tensor(rng.normal(size=(n, width)), device=device).float() for n in (9, 49, 6))
    found = stencils.convolve(values, weights, stencil_of(edges, 6, device))
    gradients = stencils.convolve_back(flow, values, weights, stencil_of([(b, a, c) for a, b, c in edges], 9, device))

    expected = reference.convolve(values.requires_grad_(), weights.requires_grad_(), edges, 6)
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(gradients, torch.autograd.grad(expected, (values, weights), flow))


@given(rngs, widths)
def test_heights_are_taken_above_each_points_pixel_and_squashed(device, rng, width):
    surfaces, heights, shares = (
        rng.normal(size=shape).astype(np.float32) for shape in ((5, width), (9, 2), (2, width))
    )
    pixels = rng.integers(5, size=9, dtype=np.int32)
    found = heights_above(*(torch.tensor(array, device=device) for array in (surfaces, pixels, heights, shares)))
    above = heights @ shares - surfaces[pixels]
    np.testing.assert_allclose(found.cpu(), above / (np.abs(above) + 0.5) ** 0.75, atol=1e-5)
