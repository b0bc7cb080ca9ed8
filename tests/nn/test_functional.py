import numpy as np
import pytest
import torch

from pcnet_cli.nn import functional
from tests.reference.segments import grouped


@pytest.mark.parametrize(
    ("function", "rows"), [(functional.segment_mean, 7), (functional.segment_max, 7), (functional.spread, 4)]
)
def test_gradients_match_finite_differences(device, function, rows):
    segments = grouped(np.array([3, 0, 0, 3, 1, 0, 3]), 4, device)
    values = torch.tensor(np.random.default_rng(0).normal(size=(rows, 3)), device=device, requires_grad=True)
    assert torch.autograd.gradcheck(lambda x: function(x, segments), values)


@pytest.mark.parametrize("weighted", [False, True])
def test_a_mixture_is_a_weighted_sum_of_rows_with_the_right_gradient(device, weighted):
    torch.manual_seed(0)
    values, weights = (torch.randn(size, dtype=torch.float64, device=device) for size in ((9, 2), (5, 3)))
    rows = torch.randint(1, 8, (5, 3), device=device)
    mixture = functional.Mixture(rows, weights if weighted else None, len(values))
    expected = (values[rows] * (weights[..., None] if weighted else 1)).sum(1)
    torch.testing.assert_close(functional.mix(values, mixture), expected)
    assert torch.autograd.gradcheck(lambda x: functional.mix(x, mixture), values.requires_grad_())
