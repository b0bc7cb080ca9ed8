import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from pcnet_cli import kernels, nn
from pcnet_cli.nn import spherical
from tests.reference.psicnn import spherical_conv
from tests.strategies import batches


@given(batches(), st.booleans())
def test_convolution_matches_its_naive_twin(device, batch, shared):
    torch.manual_seed(0)
    points, conv = torch.tensor(batch[0], device=device), nn.SphericalConv(3, 5, shared).to(device)
    torch.nn.init.normal_(conv.bias)
    tree = kernels.build_octree(points, 1, row_splits=batch[1])
    for positions, level, edges in zip(
        [points, tree.positions[0]], tree.levels, nn.spherical_edges(points, tree), strict=True
    ):
        features = torch.randn(len(positions), 3, device=device)
        torch.testing.assert_close(conv(features, edges), spherical_conv(conv, features, positions, level))


@pytest.fixture
def problem(device):
    torch.manual_seed(0)
    points = torch.randn(12, 3, device=device)
    [edges] = nn.spherical_edges(points, kernels.build_octree(points, 0, row_splits=[0, 5, 12]))
    features, weight = (torch.randn(size, dtype=torch.float64, device=device) for size in ((12, 2), (49, 3, 2)))
    return features.requires_grad_(), weight.requires_grad_(), edges


def test_gradients_match_finite_differences(problem):
    assert torch.autograd.gradcheck(spherical._ProductsByBin.apply, problem)


def test_one_product_over_all_bins_equals_one_per_bin(problem):
    torch.testing.assert_close(spherical._products_at_once(*problem), spherical._ProductsByBin.apply(*problem))


def test_features_for_another_level_are_refused(problem):
    features, _, edges = problem
    with pytest.raises(ValueError, match="12 children"):
        nn.SphericalConv(2, 3).to(features)(features.repeat(2, 1), edges)
