import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from pcnet_cli import kernels
from tests.reference import neighbors as reference
from tests.strategies import rngs, searched_batches

cases = given(searched_batches(), rngs, st.sampled_from([(0, 0.5), (0.5, 1), (0.01, 30)]), st.sampled_from([16, 48, 1]))


def draw(rng, points):
    """Normals of any length, and centres in any order."""
    return rng.normal(size=points.shape).astype(np.float32), rng.permutation(len(points))[: len(points) // 8 + 2]


def rings(device, batch, normals, centers, *ring, ordered=True):
    points = torch.tensor(batch[0], device=device)
    indices, splits = kernels.ring_neighbors(points, normals, centers, *ring, row_splits=batch[1], ordered=ordered)
    assert indices.device.type == splits.device.type == device.type
    return [ring.tolist() for ring in indices.cpu().split(splits.diff().tolist())]


@cases
def test_unordered_rings_match_brute_force(device, batch, rng, radii, k):
    normals, centers = draw(rng, batch[0])
    expected = [reference.ring_members(*batch, center, *radii, k) for center in centers]
    assert rings(device, batch, normals, centers, *radii, k, ordered=False) == expected


@cases
def test_rings_go_round_counter_clockwise_from_the_farthest_member(device, batch, rng, radii, k):
    points, (normals, centers) = batch[0], draw(rng, batch[0])
    for center, ring in zip(centers, rings(device, batch, normals, centers, *radii, k), strict=True):
        members = reference.ring_members(*batch, center, *radii, k)
        assert sorted(ring) == sorted(members)
        angles = reference.ring_angles(points[members] - points[center], normals[center], radii[1])
        angles = angles[[members.index(member) for member in ring]]
        # Rounding decides whether a member in line with the start comes first or last.
        is_clear = np.abs(angles - np.pi) < np.pi - 1e-3
        assert (np.diff(angles[is_clear]) > -1e-3).all()
        assert not is_clear[: ring.index(members[-1]) + 1].any()


@given(searched_batches(), rngs)
def test_rings_that_share_a_radius_never_overlap(device, batch, rng):
    normals, centers = draw(rng, batch[0])
    disks, bands = (rings(device, batch, normals, centers, *radii, 48) for radii in ((0, 0.5), (0.5, 1)))
    for center, disk, band in zip(centers, disks, bands, strict=True):
        assert band == [center] or not set(disk) & set(band)


@pytest.mark.parametrize(
    ("normal", "expected"),
    [(1, [0, 6, 2, 1, 3, 7, 4, 5]), (0, [0, 6, 2, 1, 3, 7, 4, 5]), (-2, [0, 6, 2, 1, 5, 4, 3, 7])],
)
def test_equal_angles_go_by_distance_and_then_index(device, normal, expected):
    points = np.float32([[0, 0, 0], [3, 0, 0], [2, 0, 0], [0, 1, 0], [-1, 0, 0], [0, -1, 0], [0, 0, 1], [0, 1, 0]])
    assert rings(device, (points, None), np.tile([0, 0, normal], (8, 1)), [0], 0, 4, 8) == [expected]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"centers": [3]}, "centers"),
        ({"centers": [-1]}, "centers"),
        ({"centers": [0.5]}, "centers"),
        ({"centers": [[0]]}, "centers"),
        ({"normals": np.eye(3)[:1]}, "normals"),
        ({"normals": np.full((3, 3), np.nan)}, "normals"),
        ({"inner": 1}, "inner < outer"),
        ({"outer": np.inf}, "finite"),
        ({"k": 0}, "k must"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    good = {"points": np.eye(3), "normals": np.eye(3), "centers": [0], "inner": 0, "outer": 1, "k": 4}
    with pytest.raises(ValueError, match=message):
        kernels.ring_neighbors(**good | arguments)
