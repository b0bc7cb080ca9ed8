import numpy as np
import pytest
import torch
from hypothesis import given

from pcnet_cli.datasets.augmentation import Variation
from pcnet_cli.models.settings import Augmentation
from tests.strategies import rngs


@given(rngs)
def test_the_defaults_change_nothing(rng):
    variation, values = Variation.draw(Augmentation(), rng), torch.tensor([[-1, 0.25, 1]])
    assert np.array_equal(variation.matrix, np.eye(3)) and not variation.dropped
    assert variation.jittered(values).equal(values) and variation.recoloured(values).equal(values)
    assert variation.thinned(np.arange(9)).tolist() == list(range(9))


@given(rngs)
def test_verticals_stay_upright_and_the_reach_covers_the_block(rng):
    variation = Variation.draw(Augmentation(rotation=180, mirror=True, stretch=0.2, tilt=0.3), rng)
    assert not variation.matrix[:2, 2].any()
    corners = np.linalg.solve(variation.matrix[:2, :2], [[1, 1], [1, -1]])
    assert np.abs(corners).max() == pytest.approx(variation.reach)


def test_jitter_has_the_given_deviation():
    variation = Variation.draw(Augmentation(jitter=0.01), np.random.default_rng(0))
    assert variation.jittered(torch.zeros(5000, 3)).std() == pytest.approx(0.01, rel=0.05)
