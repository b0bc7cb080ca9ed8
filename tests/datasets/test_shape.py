from dataclasses import replace

import numpy as np
import pytest
import torch

from pcnet_cli.classes import Category, Classes
from pcnet_cli.cloud import Cloud
from pcnet_cli.datasets.augmentation import Variation
from pcnet_cli.datasets.shape import Shape
from pcnet_cli.datasets.shape_batches import batch_of
from pcnet_cli.datasets.shape_sampler import ShapeSampler
from pcnet_cli.datasets.splits import assign_shapes
from pcnet_cli.errors import InputError
from pcnet_cli.models.recipes import load_recipe
from pcnet_cli.models.settings import Augmentation
from tests.scenes import whole_shapes

CPU = torch.device("cpu")
CLASSES = Classes(("a", "b", "c"), ((3,), (4,), (9,)))
BOX = np.random.default_rng(0).random((500, 3)) * (4, 2, 1)


def batch(shape, variation=None, **changes):
    sampling = whole_shapes().model_copy(update=changes)
    return batch_of([(shape, np.arange(shape.usable), variation)], sampling, CLASSES, CPU)


def test_the_first_points_cover_a_shape_evenly_whatever_the_order_in_its_file():
    crowded = np.concatenate([BOX / 100, BOX])
    shape, shuffled = (
        Shape.of(Cloud(xyz), "shape") for xyz in (crowded, np.random.default_rng(1).permutation(crowded))
    )
    assert np.array_equal(shape.points, shuffled.points)
    assert (np.linalg.norm(shape.points[:100] + shape.origin, axis=1) < 0.05).sum() <= 1


def test_place_units_nan_and_a_stray_point_do_not_reach_the_network():
    spoilt = np.concatenate([BOX * 1000 + (5e5, 5e6, 0), [[0, 0, 0], [np.nan, 0, 0]]])
    clean, found = (batch(Shape.of(Cloud(xyz), "shape")).points for xyz in (BOX, spoilt))
    torch.testing.assert_close(found, clean)
    assert clean.norm(dim=1).max() == pytest.approx(1) and clean.mean(0).abs().max() < 1e-6
    assert batch(Shape.of(Cloud(BOX), "shape"), frame="cube").points.abs().max() == 1


def test_a_stray_point_of_a_part_is_kept_for_scoring_with_its_code():
    xyz = np.concatenate([[[900, 0, 0]], BOX])
    shape = Shape.of(Cloud(xyz, np.arange(501)), "shape", with_parts=True)
    assert (shape.usable, shape.codes[-1]) == (500, 0)
    np.testing.assert_allclose(shape.points + shape.origin, xyz[shape.codes], atol=1e-4)


@pytest.mark.parametrize("xyz", [np.ones((9, 3)), np.full((9, 3), np.nan), BOX * 1e30])
def test_a_shape_without_a_usable_extent_is_refused(xyz):
    with pytest.raises(InputError, match=r"cup\.ply"):
        Shape.of(Cloud(xyz), "cup.ply")


def test_a_files_normals_follow_the_variation_lose_their_sign_and_are_estimated_where_missing():
    plane = BOX.copy()
    plane[:, 2] = plane[:, 0]
    normals = np.outer(np.arange(500) % 3 - 1, (-1, 0, 1))
    shape = Shape.of(Cloud(plane, normals=normals), "shape")
    variation = Variation.draw(Augmentation(rotation=180, stretch=0.4, squeeze=0.4), np.random.default_rng(0))
    given, estimated = (batch(shape, variation, features=("normals",), file_normals=own) for own in (True, False))
    torch.testing.assert_close(given.features, estimated.features, atol=1e-3, rtol=0)
    sideways = replace(shape, normals=np.tile(np.float32((0, -2, 0)), (500, 1)))
    assert batch(sideways, features=("normals",), file_normals=True).features[0].tolist() == [0, 1, 0]


def test_the_parts_of_other_categories_are_ruled_out():
    categories = Category("cup", (3, 4)), Category("hat", (9,))
    found = batch(Shape.of(Cloud(BOX), "shape", "hat"), categories=categories)
    assert found.categories.tolist() == [1] and found.foreign.tolist() == [[True, True, False]] * 500


def test_an_epoch_shows_each_shape_once_and_a_draw_depends_on_its_number_alone():
    shapes = [Shape.of(Cloud(BOX + i), "shape", "abc"[i % 3]) for i in range(7)]
    recipe = load_recipe("psicnn", "tuned", "shapes", "classification", ["balance=0"])
    first, second = (ShapeSampler(shapes, CLASSES, np.ones(3), whole_shapes(), recipe, seed=0) for _ in range(2))
    epochs = [[shapes.index(first.draw(7 * epoch + i)[0]) for i in range(7)] for epoch in range(2)]
    assert sorted(epochs[0]) == sorted(epochs[1]) == list(range(7)) and epochs[0] != epochs[1]
    drawn, labels = first.batch(1, 4, CPU)
    assert drawn.points.equal(second.batch(1, 4, CPU)[0].points)
    assert labels.tolist() == [index % 3 for index in (*epochs[0][4:], epochs[1][0])]


def test_balancing_shows_a_rare_class_as_often_as_a_common_one():
    shapes = [Shape.of(Cloud(BOX), "shape", category) for category in "aaaaaabb"]
    recipe = load_recipe("psicnn", "tuned", "shapes", "classification", ["balance=1"])
    sampler = ShapeSampler(shapes, CLASSES, np.array([6, 2, 0]), whole_shapes(), recipe, seed=0)
    assert sorted(sampler.batch(0, 8, CPU)[1].tolist()) == [0] * 4 + [1] * 4
    assert sampler.class_shares.tolist() == [0.5, 0.5, 0]


def test_validation_takes_a_tenth_of_each_class_with_all_copies_and_never_the_last_shape():
    shapes = [("common", f"{i % 20:02}") for i in range(40)] + [("rare", "a"), ("rare", "b"), ("lone", "c")]
    splits = assign_shapes([*shapes, ("common", "00")], ["train"] * len(shapes) + ["test"])
    assert [index for index, split in enumerate(splits) if split == "val"] == [0, 1, 20, 21, 40]
    assert splits[-1] == "test"
