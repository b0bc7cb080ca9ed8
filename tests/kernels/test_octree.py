from unittest import mock

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from pcnet_cli import kernels
from pcnet_cli.kernels import sorting
from tests.reference import octree as reference
from tests.strategies import batches, rngs


@given(batches(sizes=(270, 128, 33, 2, 1, 0)), st.sampled_from([3, 0, 1, 5, 20]), st.sampled_from([None, 0.25]))
def test_octree_matches_its_naive_twin(device, batch, depth, cell):
    points, row_splits = batch
    depth = depth if cell is None else min(depth, 5)
    tree = kernels.build_octree(torch.tensor(points, device=device), depth, row_splits=row_splits, cell=cell)
    expected = reference.octree(points, row_splits, depth, cell)
    for level, (positions, parents, clouds, radii) in zip(tree.levels, expected, strict=True):
        assert level.positions.device.type == device.type
        assert level.parents.tolist() == parents.tolist()
        np.testing.assert_allclose(level.positions.cpu(), positions, rtol=1e-5, atol=1e-5)
        assert level.children.tolist() == np.argsort(parents, kind="stable").tolist()
        assert level.child_splits.tolist() == [0, *np.cumsum(np.bincount(parents))]
        assert level.row_splits.tolist() == np.searchsorted(clouds, range(len(row_splits))).tolist()
        np.testing.assert_allclose(level.radius.cpu().numpy()[clouds], radii, rtol=1e-5, atol=1e-20)


@pytest.mark.parametrize("clouds", [1, 3])
def test_a_large_octree_made_in_parts_is_the_one_that_numpy_finds(device, request, clouds):
    if request.config.getoption("--device") == "simulator":
        pytest.skip("too many points for plain Python")
    points = np.random.default_rng(0).integers(0, 64, (60_000, 3)).astype(np.float32) + 0.5
    row_splits = np.linspace(0, len(points), clouds + 1).astype(int)
    tree = kernels.build_octree(torch.tensor(points, device=device), 6, row_splits=row_splits, cell=1)
    cloud, cells, children = np.arange(clouds).repeat(np.diff(row_splits)), points.astype(int), points
    for level in tree.levels:
        parents, positions = level.parents.cpu().numpy(), level.positions.cpu().numpy()
        names = cloud << 18 | cells @ (1 << 12, 1 << 6, 1)
        firsts = level.children.cpu().numpy()[level.child_splits.cpu().numpy()[:-1]]
        assert len(positions) == len(np.unique(names)) and np.array_equal(names[firsts][parents], names)
        means = np.column_stack([np.bincount(parents, axis) / np.bincount(parents) for axis in children.T])
        np.testing.assert_allclose(positions, means, rtol=1e-6)
        cloud, cells, children = cloud[firsts], cells[firsts] // 2, positions


@given(rngs, st.sampled_from([4, 0, 12, 13, 24, 25, 63]), st.sampled_from([1, 1000]))
def test_keys_sort_stably(device, rng, bits, fewest):
    keys = rng.choice(rng.integers(2**bits, size=10), size=50)
    with mock.patch.object(sorting, "FEWEST_FOR_COUNTING", fewest):
        in_order, order = sorting.sort_keys(torch.tensor(keys, device=device), bits)
    assert order.tolist() == np.argsort(keys, kind="stable").tolist()
    assert in_order.tolist() == sorted(keys)


def test_the_deepest_octree_still_has_a_root(device):
    tree = kernels.build_octree(torch.eye(3, device=device), 21)
    assert [len(positions) for positions in tree.positions] == [3] * 21 + [1]
    assert tree.parents[-1].tolist() == [0, 0, 0]


def test_a_point_on_a_splitting_plane_goes_to_the_upper_half():
    points = np.array([[0, 0, 0], [1, 0, 0], [2, 0, 0]], np.float32)
    assert kernels.build_octree(points, 1).parents[0].tolist() == [0, 1, 1]


def test_a_node_sits_at_the_mean_of_its_children_not_of_its_points():
    points = np.array([[0, 0, 0], [0, 0, 0], [0, 0, 0], [4, 0, 0]], np.float32)
    assert kernels.build_octree(points, 1).positions[-1].tolist() == [[2, 0, 0]]


def test_map_coordinates_lose_nothing():
    local = np.random.default_rng(0).integers(0, 4000, size=(40, 3)) / 1024
    shifts = np.repeat([[500_000, 5_400_000, 300], [-7_000_000, 0, 0]], 20, axis=0)
    near = kernels.build_octree(local, 3, row_splits=[0, 20, 40])
    far = kernels.build_octree(local + shifts, 3, row_splits=[0, 20, 40])
    assert all(np.array_equal(a, b) for a, b in zip(near.parents, far.parents, strict=True))
    np.testing.assert_allclose(far.positions[-1], near.positions[-1] + shifts[[0, -1]], rtol=0, atol=1e-6)


def test_voxels_lie_on_the_grid_through_the_origin():
    points = np.array([[0.9, 0, 0], [1.1, 0, 0], [1.9, 0, 0], [-0.1, 0, 0]]) + np.array([500_000, 0.5, 0.5])
    voxels = kernels.voxel_thin(points, 1.0)
    assert voxels.parents.tolist() == [1, 2, 2, 0]
    np.testing.assert_allclose(voxels.positions[:, 0], [499_999.9, 500_000.9, 500_001.5], rtol=0, atol=1e-6)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"points": np.zeros((4, 2))}, "shape"),
        ({"points": np.array([[0, np.nan, 0]])}, "finite"),
        ({"row_splits": [0, 2]}, "row_splits"),
        ({"row_splits": [0, 3, 2, 3]}, "row_splits"),
        ({"depth": 22}, "depth"),
        ({"depth": 2.5}, "depth"),
        ({"cell": 0.0}, "positive"),
        ({"cell": 1e-9}, "too small"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        kernels.build_octree(**{"points": np.eye(3), "depth": 2} | arguments)
