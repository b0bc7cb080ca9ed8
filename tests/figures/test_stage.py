import numpy as np
import pytest

from pcnet_cli.figures.stage import Stage
from pcnet_cli.formats import read_cloud
from pcnet_cli.samples import SAMPLE_DATA
from tests.scenes import TILE


def scattered(*size):
    return np.random.default_rng(0).uniform(0, size, (20_000, 3))


def test_a_room_loses_its_ceiling_and_from_the_side_its_near_walls():
    room, side = scattered(6, 5, 3), np.arange(20_000) % 6
    room[np.arange(20_000), side % 3] = np.array([0, 0, 0, 6, 5, 3])[side]
    stage = Stage(room)
    ceiling, floor, table = (3, 2, 3), (3, 0.1, 0), (3, 2, 0.8)
    south, east, north, west = (3, 0, 1), (6, 2, 1), (3, 5, 1), (0, 2, 1)
    probes = np.array([ceiling, south, east, north, west, floor, table])
    assert stage.shows(probes, stage.top).tolist() == [False] + [True] * 6
    assert stage.shows(probes, stage.oblique).tolist() == [False] * 3 + [True] * 4


def test_only_rooms_are_cut_open():
    assert Stage(read_cloud(SAMPLE_DATA / "scan.las").xyz).cutaway
    assert not Stage(read_cloud(TILE).xyz).cutaway
    assert not Stage(scattered(50, 50, 8)).cutaway, "an orchard on level ground"


@pytest.mark.parametrize(("length", "turn"), [(400, 50), (25, 0)])
def test_a_strip_is_laid_across_the_picture_and_a_tile_keeps_north_up(length, turn):
    along, across, z = scattered(length, 20, 1).T
    plan = (along + 1j * across) * np.exp(1j * np.radians(50))
    assert Stage(np.column_stack([plan.real, plan.imag, z])).top.azimuth == turn
