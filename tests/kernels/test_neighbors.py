import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import cKDTree

from pcnet_cli import kernels
from tests.reference.neighbors import each_by_distance
from tests.strategies import queries_near, rngs, searched_batches


def search(function, device, batch, rng, argument, own_queries):
    """The function's results as NumPy arrays, and each query's whole cloud by distance."""
    points, row_splits = batch
    queries, splits = queries_near(rng, *batch) if own_queries else batch
    given = {"queries": torch.tensor(queries, device=device), "query_row_splits": splits} if own_queries else {}
    results = function(torch.tensor(points, device=device), argument, row_splits=row_splits, **given)
    assert all(result.device.type == device.type for result in results)
    return *(result.cpu().numpy() for result in results), each_by_distance(points, row_splits, queries, splits)


@given(searched_batches(), rngs, st.sampled_from([5, 1, 16, 48, 17, 100]), st.booleans())
def test_knn_matches_brute_force_with_the_lower_index_first_on_a_tie(device, batch, rng, k, own_queries):
    indices, distances, expected = search(kernels.knn, device, batch, rng, k, own_queries)
    assert indices.shape == distances.shape == (len(expected), k)
    for row, (nearest, lengths) in enumerate(expected):
        missing = max(k - len(nearest), 0)
        assert indices[row].tolist() == [*nearest[:k], *[-1] * missing]
        assert distances[row].tolist() == [*lengths[:k], *[np.inf] * missing]


@given(searched_batches(), rngs, st.sampled_from([0.5, 0, 0.02, np.inf]), st.booleans())
def test_radius_search_matches_brute_force_and_includes_the_boundary(device, batch, rng, radius, own_queries):
    indices, splits, expected = search(kernels.radius_neighbors, device, batch, rng, radius, own_queries)
    assert len(splits) == len(expected) + 1 and splits[-1] == len(indices)
    for row, (nearest, lengths) in enumerate(expected):
        assert np.array_equal(np.sort(indices[splits[row] : splits[row + 1]]), np.sort(nearest[lengths <= radius]))


def test_map_coordinates_give_scipys_answers(device):
    rng = np.random.default_rng(0)
    points, queries = (rng.uniform(0, 10, (n, 3)) + np.array([500_000, 5_400_000, 300]) for n in (200, 20))
    tree, on_device = cKDTree(points), torch.tensor(points, device=device)
    indices, distances = kernels.knn(on_device, 4, queries)
    assert indices.tolist() == tree.query(queries, 4)[1].tolist()
    np.testing.assert_allclose(distances.cpu(), tree.query(queries, 4)[0], atol=1e-5)
    indices, splits = kernels.radius_neighbors(on_device, 2, queries)
    found = [sorted(part.tolist()) for part in indices.split(splits.diff().tolist())]
    assert found == tree.query_ball_point(queries, 2, return_sorted=True).tolist()


def test_queries_are_centred_with_their_own_cloud():
    shifts = np.array([[500_000, 5_400_000, 0], [-7_000_000, 0, 0]])
    points = (shifts[:, None] + np.eye(3) / 64).reshape(-1, 3)
    indices, distances = kernels.knn(points, 1, points[[2, 4]], row_splits=[0, 3, 6], query_row_splits=[0, 1, 2])
    assert isinstance(indices, np.ndarray) and indices.tolist() == [[2], [4]] and not distances.any()


def test_a_distance_from_knn_is_a_radius_that_finds_that_neighbour():
    points = np.random.default_rng(0).normal(size=(20, 3)).astype(np.float32)
    radii = kernels.knn(points, 20, points[:1])[1][0]
    assert [len(kernels.radius_neighbors(points, radius, points[:1])[0]) for radius in radii] == list(range(1, 21))


@given(searched_batches(), rngs)
def test_interpolation_weights_are_inverse_squares_of_the_three_nearest(device, batch, rng):
    points, row_splits = batch[0], np.unique(batch[1])
    if not len(points):
        return
    queries, splits = queries_near(rng, points, row_splits)
    indices, weights = kernels.interpolation_weights(
        torch.tensor(points, device=device), queries, row_splits=row_splits, query_row_splits=splits
    )
    for row, (nearest, lengths) in enumerate(each_by_distance(points, row_splits, queries, splits)):
        inverse = np.append(1 / np.maximum(lengths**2, 1e-10), [0, 0])[:3]
        assert indices[row].tolist() == [*nearest, nearest[0], nearest[0]][:3]
        np.testing.assert_allclose(weights[row].cpu(), inverse / inverse.sum(), rtol=1e-5)


def test_a_large_clump_with_duplicates_and_far_outliers_gives_scipys_distances(device, request):
    if request.config.getoption("--device") == "simulator":
        pytest.skip("too many points for plain Python")
    cube = np.random.default_rng(0).random((20_000, 3), np.float32)
    points = np.concatenate([cube * 1e-3, cube[:20] * 1e9, np.zeros((20_000, 3), np.float32)])
    indices, distances = (found.cpu().numpy() for found in kernels.knn(torch.tensor(points, device=device), 8))
    np.testing.assert_allclose(distances[:20_020], cKDTree(points[:20_028]).query(points[:20_020], 8)[0], rtol=1e-5)
    assert (indices[20_020:] == np.arange(20_020, 20_028)).all()


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (kernels.knn, {"k": 0}, "k must"),
        (kernels.knn, {"k": 10**9}, "k must"),
        (kernels.knn, {"k": 1.5}, "k must"),
        (kernels.knn, {"k": 1, "queries": np.zeros(3)}, "queries must have the shape"),
        (kernels.knn, {"k": 1, "queries": np.eye(3) * 1e30}, "coordinates must"),
        (kernels.knn, {"k": 1, "queries": np.eye(3), "row_splits": [0, 1, 3]}, "query_row_splits"),
        (kernels.knn, {"k": 1, "queries": np.eye(3), "query_row_splits": [0, 4]}, "query_row_splits"),
        (kernels.knn, {"k": 1, "query_row_splits": [0, 3]}, "needs queries"),
        (kernels.radius_neighbors, {"radius": -1}, "radius"),
        (kernels.radius_neighbors, {"radius": np.nan}, "radius"),
        (
            kernels.interpolation_weights,
            {"queries": np.eye(3), "row_splits": [0, 0, 3], "query_row_splits": [0, 1, 3]},
            "at least one point",
        ),
    ],
)
def test_bad_arguments_are_named(function, arguments, message):
    with pytest.raises(ValueError, match=message):
        function(np.eye(3), **arguments)
