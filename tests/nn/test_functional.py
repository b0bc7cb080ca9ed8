import numpy as np
import pytest
import torch

from pcnet_cli.kernels.backend import memory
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


def test_the_maximum_of_rectified_bfloat16_is_exact_and_so_is_its_gradient(device):
    torch.manual_seed(0)
    segments = grouped(np.repeat([0, 1, 2], 4), 3, device)
    values = (torch.randperm(60, device=device).view(12, 5) / 4 - 3).relu().bfloat16().requires_grad_()
    maxima, expected = functional.rectified_max(values, segments), values.view(3, 4, 5).max(1).values
    gradient = torch.randn_like(maxima)
    assert maxima.equal(expected)
    assert torch.equal(*(torch.autograd.grad(result, values, gradient)[0] for result in (maxima, expected)))


@pytest.mark.parametrize("function", [functional.segment_mean, functional.segment_max, functional.spread])
def test_a_large_result_can_be_changed_in_place_like_a_small_one(device, monkeypatch, function):
    monkeypatch.setattr(memory, "HUGE", 0)
    values = torch.ones(3, 2, device=device, requires_grad=True)
    function(values, grouped(np.arange(3), 3, device)).mul_(5).sum().backward()
    assert values.grad.tolist() == [[5, 5]] * 3
