import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from pcnet_cli.kernels import segments as kernels
from tests.reference.segments import grouped, membership
from tests.strategies import rngs

cases = given(rngs, st.sampled_from([12, 1, 0]), st.sampled_from([3, 1, 37]))


@pytest.fixture(params=["whole", "in parts"])
def either_way(request, monkeypatch, device):
    if request.param == "in parts":
        monkeypatch.setitem(kernels.LONG, device.type, 1)
        monkeypatch.setattr(kernels, "PART", 1)


@cases
def test_sums_and_spreads_are_products_with_the_membership_matrix(device, either_way, rng, rows, width):
    segments = grouped(rng.integers(5, size=rows), 5, device)
    per_row, per_segment = (torch.tensor(rng.normal(size=(n, width)), device=device).float() for n in (rows, 5))
    for mean in (False, True):
        matrix = membership(segments, mean)
        torch.testing.assert_close(kernels.segment_sum(per_row, segments, mean), matrix @ per_row)
        torch.testing.assert_close(kernels.spread(per_segment, segments, mean), matrix.T @ per_segment)


@cases
def test_the_first_of_equal_maxima_wins_and_gets_the_whole_gradient(device, either_way, rng, rows, width):
    owners, values = rng.integers(5, size=rows), rng.integers(-3, 2, size=(rows, width)).astype(np.float32)
    expected, expected_spread = np.zeros((5, width), np.float32), np.zeros_like(values)
    for segment in set(owners):
        members = np.flatnonzero(owners == segment)
        expected[segment] = values[members].max(0)
        expected_spread[members[values[members].argmax(0)], range(width)] = expected[segment] - 10

    segments = grouped(owners, 5, device)
    maxima, winners = kernels.segment_max(torch.tensor(values, device=device), segments)
    assert maxima.tolist() == expected.tolist()
    assert kernels.spread_to_winners(maxima - 10, winners, segments).tolist() == expected_spread.tolist()


@given(rngs)
def test_inverting_a_permutation_is_its_argsort(device, rng):
    permutation = rng.permutation(20)
    assert kernels.invert(torch.tensor(permutation, device=device)).tolist() == np.argsort(permutation).tolist()
