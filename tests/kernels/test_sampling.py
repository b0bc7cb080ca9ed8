from unittest import mock

import numpy as np
import pytest
import torch
from hypothesis import given

from pcnet_cli import kernels
from pcnet_cli.kernels import sampling
from tests.reference import neighbors as reference
from tests.strategies import rngs, searched_batches


@pytest.mark.parametrize("small", [0, sampling.SMALL], ids=["by tree", "among all"])
@given(searched_batches(), rngs)
def test_farthest_points_match_brute_force(device, small, batch, rng):
    points, row_splits = batch
    counts = rng.choice([len(points) // 8 + 3, 5, 1, 0], size=len(row_splits) - 1, p=[0.7, 0.1, 0.1, 0.1])
    with mock.patch.object(sampling, "SMALL", small):
        picks = kernels.farthest_points(torch.tensor(points, device=device), counts, row_splits=row_splits)
    assert picks.device.type == device.type
    assert picks.tolist() == reference.farthest_points(points, row_splits, counts)


def test_duplicates_are_picked_once_each_and_last(device):
    points = torch.tensor([[0, 0, 0], [0, 0, 0], [1, 0, 0], [1, 0, 0], [5, 5, 5]], device=device)
    assert kernels.farthest_points(points, 9, row_splits=[0, 4, 4, 5]).tolist() == [0, 2, 1, 3, 4]


def test_a_coordinate_whose_square_would_overflow_is_refused():
    with pytest.raises(ValueError, match="coordinates must"):
        kernels.farthest_points(np.float32([[0, 0, 0], [1e20, 0, 0], [1, 0, 0]]), 3)


@pytest.mark.parametrize("count", [-1, 1.5, [1, 2], [[1]]])
def test_a_bad_count_is_named(count):
    with pytest.raises(ValueError, match="count must"):
        kernels.farthest_points(np.eye(3), count)
