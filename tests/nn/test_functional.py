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
