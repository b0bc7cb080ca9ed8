import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from pcnet_cli import kernels
from tests.reference.neighbors import covariance, each_by_distance
from tests.strategies import rngs, searched_batches


@given(searched_batches(), st.sampled_from([10, 3, 1]))
def test_normals_are_unit_vectors_of_least_spread_that_face_one_way(device, batch, k):
    points, row_splits = batch
    normals = kernels.estimate_normals(torch.tensor(points, device=device), k, row_splits=row_splits).cpu().numpy()
    np.testing.assert_allclose(np.linalg.norm(normals, axis=1), 1, atol=1e-5)
    assert (normals @ (2, 3, 6) > -1e-5).all()
    for normal, (nearest, _) in zip(normals, each_by_distance(*batch, *batch), strict=True):
        matrix = covariance(points[nearest[:k]])
        assert normal @ matrix @ normal <= np.linalg.eigvalsh(matrix)[0] + 1e-5 * matrix.trace()


@given(rngs, st.sampled_from([1, 0.05]), st.sampled_from([0, 1e-3]), st.sampled_from([1, 1e-6, 1e6]))
def test_nearly_flat_patches_get_the_normal_of_double_precision(device, rng, width, noise, scale):
    rotation = np.linalg.qr(rng.normal(size=(3, 3)))[0]
    points = (scale * (rng.normal(size=(10, 3)) * (1, width, noise) @ rotation + 100)).astype(np.float32)
    normals = kernels.estimate_normals(torch.tensor(points, device=device)).cpu().numpy()
    assert np.abs(np.cross(normals, np.linalg.eigh(covariance(points))[1][:, 0])).max() < 1e-6 / width**2


@pytest.mark.parametrize("axis", range(3))
def test_floors_and_walls_do_not_flip(axis):
    points = np.random.default_rng(0).normal(size=(30, 3)) * np.where(np.arange(3) == axis, 1e-4, 1)
    assert (kernels.estimate_normals(points)[:, axis] > 0.999).all()
