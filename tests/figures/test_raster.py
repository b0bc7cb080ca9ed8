import numpy as np
import pytest

from pcnet_cli.figures.camera import OBLIQUE, TOP, Camera, View
from pcnet_cli.figures.raster import Raster, draw_points

RED, GREEN, BLUE = 200 * np.eye(3, dtype=np.uint8)
SIZE = (160, 160)


def ground(count=20_000):
    return np.random.default_rng(0).uniform(0, (10, 10, 0), (count, 3))


def house():
    """Green ground, and a red roof 3 m above its middle."""
    floor = ground()
    roof = floor[(np.abs(floor[:, :2] - 5) < 1.5).all(1)] + (0, 0, 3)
    return np.concatenate([roof, floor]), np.repeat([RED, GREEN], [len(roof), len(floor)], axis=0)


@pytest.mark.parametrize(("view", "seen"), [(TOP, RED), (View(0, -90), GREEN)])
def test_the_nearer_surface_wins_the_pixel(view, seen):
    middle = draw_points(*house(), view, SIZE)[70:90, 70:90]
    assert (middle.argmax(2) == seen.argmax()).mean() > 0.99


@pytest.mark.parametrize(("view", "upwards"), [(TOP, (0, 1, 0)), (View(0, 0), (0, 0, 1))])
def test_the_picture_is_not_mirrored(view, upwards):
    image = draw_points(np.array([(0, 0, 0), (1, 0, 0), upwards], float), np.array([RED, GREEN, BLUE]), view, SIZE)
    assert [image[row, column].argmax() for row, column in ((140, 20), (140, 140), (20, 20))] == [0, 1, 2]
    assert (image[20, 140] == 255).all()


def test_the_ground_is_darker_beside_a_building():
    green = draw_points(*house(), TOP, SIZE)[70:90, :, 1]
    assert green[:, 100:103].mean() < 0.85 * green[:, 128:135].mean()


@pytest.mark.parametrize("count", [400, 20_000])
def test_a_surface_has_no_holes_at_any_density(count):
    image = draw_points(ground(count), np.tile(GREEN, (count, 1)), TOP, SIZE)
    assert (image[30:130, 30:130, 0] > 127).mean() < 0.01


def test_a_sparse_part_of_a_dense_surface_is_closed_too():
    points = ground()
    points = points[(points[:, 0] < 5) | (np.arange(len(points)) % 10 == 0)]
    image = draw_points(points, np.tile(GREEN, (len(points), 1)), TOP, SIZE)
    assert (image[30:130, 105:135, 0] > 127).mean() < 0.1


def test_neither_order_nor_chunks_change_the_picture():
    xyz, colors = house()
    xyz += (500_000, 5_400_000, 100)
    whole, parts = (Raster(Camera.framing(xyz, OBLIQUE, SIZE), 1.5) for _ in range(2))
    whole.add(xyz, colors)
    for rows in np.array_split(np.random.default_rng(1).permutation(len(xyz)), 5):
        parts.add(xyz[rows], colors[rows])
    np.testing.assert_array_equal(parts.image(), whole.image())
