import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage, optimize

from pcnet_cli.cloud import Cloud
from pcnet_cli.datasets import rasters
from pcnet_cli.datasets.augmentation import Variation
from pcnet_cli.datasets.blocks import cut_blocks
from pcnet_cli.datasets.patches import Place, far_axis, read_patch
from pcnet_cli.datasets.terrain import Terrain
from pcnet_cli.engine.spill import Spill
from pcnet_cli.models.settings import Augmentation, Sampling
from tests.strategies import rngs

SAMPLING = Sampling(core=20, voxel=0.25, features=("relief",))
WIDEST_OPENING, LOW_PLANE, ENCLOSED, RAISED = 6, 10, 14, 15


@given(rngs, st.sampled_from([1, 3, 7, 37]))
def test_filters_are_scipys(rng, size):
    raster = rng.normal(size=(12, 12)).astype(np.float32)
    low = ndimage.minimum_filter(raster, size, mode="nearest")
    assert np.array_equal(rasters.eroded(raster, size), low)
    assert np.array_equal(rasters.opened(raster, size), ndimage.maximum_filter(low, size, mode="nearest"))
    third = ndimage.rank_filter(raster, 2, size=5, mode="constant", cval=np.inf)
    assert np.array_equal(rasters.without_pits(raster, 0.3), np.where(raster < third - 0.3, third, raster))


def test_a_terrain_model_follows_a_slope_across_a_hole():
    x, y = np.mgrid[0.25:40:0.5, 0.25:40:0.5].reshape(2, -1)
    is_hit = np.hypot(x - 20, y - 20) > 4
    terrain = Terrain.through(np.stack([x, y, 0.3 * x])[:, is_hit], 1, 0, 40)
    errors = np.abs(terrain.at(x, y) - 0.3 * x)
    assert errors[is_hit].mean() < 0.01 and errors.max() < 0.3


def scan_of(folder, height):
    x, y = np.mgrid[-120:140:0.5, -120:140:0.5].reshape(2, -1)
    return Spill.of([Cloud(np.column_stack([x, y, 500 + height(x - 10, y - 10)]))], len(x), "", folder).scan


def metres(folder, height, feature):
    [block] = cut_blocks(scan_of(folder, height), Place(0, 0), SAMPLING, ())
    value = np.median(block.features[:, feature])
    return SAMPLING.voxel * optimize.brentq(lambda h: h / (abs(h) + 0.5) ** 0.75 - value, -1e4, 1e4)


@pytest.mark.parametrize("feature", [WIDEST_OPENING, ENCLOSED, RAISED])
def test_the_middle_of_a_roof_five_blocks_wide_knows_its_height(tmp_path, feature):
    assert metres(tmp_path, lambda x, y: 8.0 * (np.maximum(abs(x), abs(y)) < 50), feature) == pytest.approx(8, abs=0.1)


def test_a_hilltop_has_no_walls_and_a_cliff_top_has_one(tmp_path):
    assert metres(tmp_path / "hill", lambda x, y: -0.7 * np.hypot(x, y), RAISED) == pytest.approx(0, abs=0.1)
    for feature, height in ((ENCLOSED, 0), (RAISED, 15)):
        found = metres(tmp_path / str(feature), lambda x, y: 15.0 * (x < 30), feature)
        assert found == pytest.approx(height, abs=0.1)


def test_steep_ground_lies_on_its_own_low_plane(tmp_path):
    assert metres(tmp_path, lambda x, y: 0.7 * x - 0.3 * y, LOW_PLANE) == pytest.approx(0, abs=0.1)


def test_the_far_raster_turns_and_tilts_with_the_points(tmp_path):
    variation = Variation.draw(Augmentation(rotation=180, tilt=0.2, mirror=True), np.random.default_rng(1))
    patch = read_patch(scan_of(tmp_path, lambda x, y: 0.1 * x), Place(0, 0), SAMPLING, (), variation)
    plane = np.linalg.lstsq(np.column_stack([*patch.xyz[:2], np.ones(len(patch.rows))]), patch.xyz[2])[0]
    x, y = np.meshgrid(*[far_axis(SAMPLING)] * 2, indexing="ij")
    errors = SAMPLING.core * (plane[0] * x + plane[1] * y + plane[2] - patch.far)[np.isfinite(patch.far)]
    assert len(errors) > 3000 and np.abs(errors).max() < 0.5


@given(rngs)
def test_the_nearly_lowest_point_is_a_low_quantile_of_its_pixel(rng):
    z, pixels = (rng.integers(-9000, 9000, 300) / 256).astype(np.float32), rng.choice(8, 300, p=rng.dirichlet([1] * 8))
    own = [np.sort(z[pixels == pixel]) for pixel in range(9)]
    expected = [each[int(0.08 * len(each))] if len(each) else np.inf for each in own]
    assert rasters.nearly_lowest_of(z, pixels, 3).ravel().tolist() == expected
