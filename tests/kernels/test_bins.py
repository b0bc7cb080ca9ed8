import itertools

import numpy as np
import torch
from hypothesis import given

from pcnet_cli import kernels
from pcnet_cli.kernels.bins import child_bins
from tests.reference.octree import spherical_bin
from tests.strategies import batches, rngs


@given(batches(), rngs)
def test_bins_match_the_formula_with_angles(device, batch, rng):
    deltas, radii = batch[0], rng.uniform(0.5, 3, len(batch[0])).astype(np.float32)
    bins = kernels.spherical_bins(torch.tensor(deltas, device=device), radii)
    assert bins.tolist() == [spherical_bin(delta, radius) for delta, radius in zip(deltas, radii, strict=True)]


@given(batches())
def test_children_are_binned_around_their_parents_at_their_clouds_radius(device, batch):
    points = torch.tensor(batch[0], device=device)
    level = kernels.build_octree(points, 1, row_splits=batch[1]).levels[0]
    deltas = (points - level.positions[level.parents]).tolist()
    radii = np.repeat(level.radius.tolist(), np.diff(batch[1]))
    assert child_bins(points, level).tolist() == list(map(spherical_bin, deltas, radii))


def test_every_bin_is_used():
    angles = (np.arange(8) + 0.5) * np.pi / 4 - np.pi
    deltas = [r * np.array([np.cos(a), np.sin(a), z]) for r in (0.2, 0.5, 5) for z in (-0.1, 0.1) for a in angles]
    assert kernels.spherical_bins(np.array([[0, 0, 0], *deltas]), 1.0).tolist() == list(range(49))


def test_bins_are_asymmetric():
    deltas = np.array([d for d in itertools.product((-0.5, 0, 0.3, 0.5), repeat=3) if any(d)])
    assert (kernels.spherical_bins(deltas, 1.0) != kernels.spherical_bins(-deltas, 1.0)).all()


def test_rounding_does_not_pick_the_side_of_a_flat_face():
    deltas = np.array([[0.3, 0.1, 1e-7], [0.3, 0.1, -1e-7], [0.3, 0.1, -0.0]])
    assert kernels.spherical_bins(deltas, 1.0).tolist() == [13, 13, 13]
