import numpy as np
import pytest
from hypothesis import given

from pcnet_cli.cloud import Cloud
from pcnet_cli.datasets.excerpt import Excerpt
from pcnet_cli.datasets.store import StoredScan, StoreWriter, open_columns
from pcnet_cli.datasets.survey import survey
from pcnet_cli.errors import InputError
from tests.strategies import rngs


@given(rngs)
def test_an_area_gives_each_of_its_points_once(tmp_path_factory, rng):
    folder = tmp_path_factory.mktemp("store")
    xyz = rng.normal(size=(3000, 3)) * (30, 30, 0) * rng.choice([1, 0.01], (3000, 1))
    writer = StoreWriter(folder)
    writer.add([Cloud(xyz[:100] + 1)], 100, "another scan")
    entry = writer.add(map(Cloud, np.array_split(xyz, 3)), len(xyz), "scan")
    scan, (x, y), reach = StoredScan(open_columns(folder), entry), rng.normal(size=2) * 9, rng.uniform(1, 30)
    near = Excerpt.near(scan, x, y, reach)
    index = near["index"]
    assert len(set(index)) == len(index)
    assert set(np.flatnonzero(np.abs(xyz[:, :2] - (x, y)).max(1) <= reach)) <= set(index)
    assert np.array_equal(near["y"], xyz[index, 1])


def test_absurd_coordinates_are_refused(tmp_path):
    with pytest.raises(InputError, match="beyond"):
        StoreWriter(tmp_path).add([Cloud(np.array([[0, 0, 0], [1e30, 0, 0]]))], 2, "scan")


@pytest.mark.parametrize("points", [5_000, 200_000])
def test_spacing_and_extent_ignore_a_stray_point(points):
    xyz = np.random.default_rng(0).uniform(size=(points, 3)) * (100, 50, 0) + 500_000
    xyz[0] = 0
    found = survey([Cloud(xyz)], points)
    assert found.spacing == pytest.approx((5000 / points) ** 0.5, rel=0.1)
    assert found.extent == pytest.approx(100, rel=0.05)
