from dataclasses import replace

import numpy as np
import pytest
import torch

from pcnet_cli.cloud import Cloud
from pcnet_cli.datasets import heights
from pcnet_cli.datasets.augmentation import Variation
from pcnet_cli.datasets.blocks import blocks_of
from pcnet_cli.datasets.patches import Place, read_patch
from pcnet_cli.engine.spill import Spill
from pcnet_cli.models.settings import Augmentation, Sampling


def cut_all(folder, cloud, *features, variation=None, **sampling):
    scan = Spill.of([cloud], len(cloud), "cloud", folder).scan
    sampling, rng = Sampling(core=10, voxel=1, features=features, **sampling), np.random.default_rng(0)
    patch = read_patch(scan, Place(0, 0), sampling, (), variation)
    return blocks_of(patch, sampling, variation.rng if variation else rng, variation)


def cut(*arguments, **sampling):
    [block] = cut_all(*arguments, **sampling)
    return block


def test_a_voxel_stands_at_the_mean_of_its_points_with_the_mean_of_their_features(tmp_path):
    xyz = np.array([[1.25, 2.5, 50], [1.75, 2.5, 50.5], [5, 5, 53], [10, 5, 50]])
    returns = np.array([[1, 1], [2, 2], [1, 2], [1, 1]], np.uint8)
    block = cut(tmp_path, Cloud(xyz, returns=returns), "xyz", "returns")
    assert block.points.tolist() == [[1.5, 2.5, 0.25], [5, 5, 3]]
    expected = [[-0.7, -0.5, 0.05, 0.5, 0, 0.5], [0, 0, 0.6, 0, 1, 0]]
    torch.testing.assert_close(block.features, torch.tensor(expected))


def test_8_bit_and_16_bit_colour_give_the_same_features_and_black_gives_none(tmp_path):
    cloud = Cloud(np.array([[1.0, 1, 1]]), color=np.array([[0, 64, 255]], np.uint16))
    found = [cut(tmp_path / str(n), replace(cloud, color=cloud.color * n), "color").features for n in (1, 256, 257, 0)]
    assert torch.cat(found).tolist() == [[-1, -0.5, 127 / 128]] * 3 + [[0, 0, 0]]


def height_above(surface, point, around):
    features = heights.height_features(np.float32(point)[:, None], around.astype(np.float32), 0, 40)
    return np.sinh(3 * features[0, surface]) / 2


@pytest.fixture
def ground():
    x, y = np.mgrid[-48:88, -48:88].reshape(2, -1)
    return np.stack([x, y, 0 * x]).astype(float)


def test_a_roof_is_high_above_the_ground_beside_it_even_with_a_false_point_far_below(ground):
    ground[2, np.abs(ground[:2] - 20).max(0) < 15] = 30
    around = np.column_stack([ground, (-5, 0, -400)])
    assert height_above(0, (20, 20, 30), around) == pytest.approx(0, abs=1e-3)
    assert height_above(len(heights.LOW_WINDOWS) - 1, (20, 20, 30), around) == pytest.approx(30, rel=1e-3)


def test_the_opened_surface_follows_a_slope(ground):
    ground[2] = ground[0] / 2
    assert height_above(len(heights.LOW_WINDOWS) + 1, (20, 20, 10), ground) == pytest.approx(0, abs=1e-3)


def test_the_halo_gives_context_and_a_point_that_is_not_drawn_copies_the_nearest_that_is(tmp_path):
    xyz = np.mgrid[-4:14, -4:14, 0:1].reshape(3, -1).T + np.array([0.5, 0.5, 0])
    block = cut(tmp_path, Cloud(xyz), "xyz", halo=2, points=30)
    core, drawn = np.column_stack([block.excerpt[axis][block.rows] for axis in "xyz"]), block.points.numpy()
    assert (len(core), len(drawn), drawn[:, :2].min(), drawn[:, :2].max()) == (100, 30, -1.5, 11.5)
    distances = np.linalg.norm(core[:, None] - drawn, axis=2)
    assert np.array_equal(distances[range(100), block.owners()], distances.min(1))


@pytest.mark.parametrize("top", [101, 115], ids=["no ceiling", "a tree outside"])
def test_a_scan_that_is_not_room_high_gets_the_usual_scale(tmp_path, top):
    xyz = np.array([[1, 1, 100.0], [5, 5, 101], [50, 50, top]])
    assert cut(tmp_path, Cloud(xyz), "xyz", height=2, rooms=(3, 4, 5)).points[:, 2].tolist() == [0, 0.5]


def test_a_height_scales_the_whole_room_not_each_block(tmp_path):
    xyz = np.array([[1, 1, 101.0], [5, 5, 102], [50, 50, 100], [50, 50, 104]])
    assert cut(tmp_path, Cloud(xyz), "xyz", height=2).points[:, 2].tolist() == [0.5, 1]


def test_cubes_count_from_the_floor_keep_their_height_above_it_and_see_a_halo_above_and_below(tmp_path):
    tower = Cloud(np.array([[5, 5, 103 + z] for z in (0.0, 9, 11, 35)]))
    cubes = cut_all(tmp_path, tower, "xyz", cubes=True, halo=2)
    assert [cube.points[:, 2].tolist() for cube in cubes] == [[0, 9, 11], [9, 11], [35]]
    assert [cube.rows.tolist() for cube in cubes] == [[0, 1], [2], [3]]


def test_training_draws_any_one_cube_of_a_column(tmp_path):
    tower, found = Cloud(np.array([[5, 5, z] for z in (0.0, 15, 35)])), set()
    for seed in range(12):
        variation = Variation.draw(Augmentation(), np.random.default_rng(seed))
        found.add(*cut(tmp_path / str(seed), tower, "xyz", cubes=True, variation=variation).rows)
    assert found == {0, 1, 2}
