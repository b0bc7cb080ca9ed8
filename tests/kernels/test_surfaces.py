import numpy as np
import torch
from hypothesis import given

from pcnet_cli import kernels
from pcnet_cli.kernels.surfaces import local_surfaces
from tests.strategies import batches


@given(batches())
def test_surfaces_match_numpy_on_the_same_neighbours_and_normals(device, batch):
    points = torch.tensor(batch[0], device=device)
    found = local_surfaces(points, 6).T.cpu().numpy()
    neighbors, normals = kernels.knn(points, 6)[0].cpu().numpy(), kernels.estimate_normals(points, 6).cpu().numpy()
    for point, own, normal, row in zip(batch[0], neighbors, normals, found, strict=True):
        offsets, up = batch[0][own[own >= 0]].astype(float) - point, normal if normal[2] >= 0 else -normal
        reach = np.linalg.norm(offsets, axis=1).mean()
        expected = [up[2], (offsets @ up).std(), (offsets @ up).mean(), offsets[:, 2].mean(), reach]
        np.testing.assert_allclose(row, expected, atol=1e-6 + 1e-3 * reach)
