import numpy as np
import pytest

from pcnet_cli.classes import Classes
from pcnet_cli.datasets.augmentation import Variation
from pcnet_cli.datasets.patches import Patch, far_axis
from pcnet_cli.datasets.staging import Roles, buildings, landscape, restaged, sensors
from pcnet_cli.datasets.staging.scene import Scene
from pcnet_cli.models.settings import Augmentation, Sampling

SAMPLING = Sampling(core=32, voxel=0.2, features=("relief",))
OTHER, GROUND, VEGETATION, BUILDING = range(4)
ROLES = Roles(OTHER, GROUND, VEGETATION, VEGETATION, BUILDING)


def meadow(count=4000):
    xyz = np.random.default_rng(0).random((3, count)) * [[1], [1], [0]]
    far = np.zeros([len(far_axis(SAMPLING))] * 2)
    return Patch(None, xyz, np.arange(count), np.ones((count, 2), np.uint8), far, np.full(count, GROUND))


def scenes(*changes):
    for seed in range(30):
        scene = Scene(meadow(), SAMPLING, ROLES, np.random.default_rng(seed))
        for change in changes:
            change(scene)
        yield scene


def test_roles_are_found_by_name_or_by_asprs_code_and_never_indoors():
    named, coded = Classes.parse("building=10 ground=20"), Classes.parse("rest=1,3,4,5,6 soil=2")
    assert Roles.among(named, SAMPLING, asprs=False) == Roles(-1, 1, -1, -1, 0)
    assert Roles.among(coded, SAMPLING, asprs=True) == Roles(0, 1, 0, 0, 0)
    assert Roles.among(coded, SAMPLING, asprs=False) is None
    assert Roles.among(Classes.parse("other=1 ground=2 wire=14"), SAMPLING, asprs=True) == Roles(-1, 1, -1, -1, -1)
    assert Roles.among(named, SAMPLING.model_copy(update={"voxel": 0.04}), asprs=True) is None


def test_buildings_stand_on_the_ground_and_a_wide_one_shows_in_the_far_raster():
    whole = []
    for scene in scenes(buildings.build):
        z = scene.xyz[2]
        assert (z[scene.labels == GROUND] == 0).all() and (z[scene.labels == BUILDING] > 0.25).all()
        if not (scene.labels == GROUND).any():
            whole.append(scene.far)
    assert whole and all(far[len(far) // 2, len(far) // 2] > 2 and far.min() == 0 for far in whole)


def test_a_new_landscape_moves_the_points_the_ground_and_the_far_raster_alike():
    for scene in scenes(landscape.reshape):
        assert np.abs(scene.ground_at(*scene.xyz[:2]) - scene.xyz[2]).max() < 1e-2
        assert np.abs(scene.ground_at(scene.far_x, scene.far_y) - scene.far).max() < 1e-2


def test_outliers_lie_clear_of_the_ground():
    for scene in scenes(sensors.outliers):
        z = scene.xyz[2, scene.labels == OTHER]
        assert len(z) and ((z < -0.69) | (z > 7.9)).all()


@pytest.mark.parametrize("count", [4000, 31, 1])
def test_everything_at_once_leaves_a_whole_finite_patch(count):
    limits = Augmentation(landscape=1, buildings=1, clutter=1, sensors=1)

    def donor(label):
        patch = meadow(count)
        patch.labels[: count // 10], patch.xyz[2, : count // 10] = label, 0.1
        return patch

    for seed in range(25):
        patch = restaged(meadow(count), SAMPLING, ROLES, Variation.draw(limits, np.random.default_rng(seed)), donor)
        assert np.isfinite(patch.xyz).all() and np.isfinite(patch.far).all()
        assert patch.xyz.shape[1] == len(patch.rows) == len(patch.returns) == len(patch.labels)


@pytest.mark.parametrize("first_count", [1, 2], ids=["no last return", "one last return"])
def test_returns_that_are_filled_in_wrongly_never_empty_a_scene(first_count):
    for seed in range(40):
        patch = meadow(300)
        patch.returns[:], patch.returns[0] = (1, 2), (first_count, 2)
        buildings.build(scene := Scene(patch, SAMPLING, ROLES, np.random.default_rng(seed)))
        assert len(scene)
