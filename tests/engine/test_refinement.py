import numpy as np

from pcnet_cli.engine.refinement import Refinement
from pcnet_cli.models.settings import Sampling


def refined(things, code, slope=0.0):
    """Their codes, for things at these heights above a plane of ground."""
    x, y = np.mgrid[0.25:50:0.5, 0.25:50:0.5].reshape(2, -1)
    points = np.float32([*np.column_stack([x, y, 0 * x]), *things])
    points[:, 2] += slope * points[:, 0]
    codes = np.array([2] * len(x) + [code] * len(things))
    found = Refinement.of(points, codes, Sampling(core=50, voxel=0.2, features=())).applied_to(codes)
    assert (found[: len(x)] == 2).all()
    return found[len(x) :].tolist()


def test_vegetation_is_graded_by_its_height_above_a_slope():
    assert refined([(20.3, 20, z) for z in (0.1, 0.4, 0.6, 1.4, 1.6, 9)], 5, slope=0.8) == [3, 3, 4, 4, 5, 5]


def test_what_lies_under_the_ground_or_far_above_everything_is_noise():
    assert refined([(10, 10, -0.5), (20, 20, -2), (30, 30, -200), (40, 40, 5), (10, 40, 60)], 1) == [1, 7, 7, 1, 18]
    assert refined([(20, 20, -10), (20.2, 20, -10.5), (40, 40, 60)], 2) == [7, 7, 18]


def test_a_mast_and_a_wire_are_not_noise():
    mast, wire = [(10, 10, z) for z in range(3, 90, 3)], [(x, 40, 30) for x in range(50)]
    assert set(refined(mast + wire, 1)) == {1}


def test_wide_clusters_are_noise_too_but_a_tower_is_not():
    cluster = np.random.default_rng(0).uniform(10, 22, (15, 2))
    assert set(refined([(x, y, -30) for x, y in cluster], 2)) == {7}
    assert set(refined([(x, y, 200) for x, y in cluster], 5)) == {18}
    assert set(refined([(x, y, 200) for x, y in cluster], 6)) == {6}
