"""The bundled model, on scenes that owe nothing to the code that made its synthetic training data."""

import laspy
import numpy as np
import pytest

from pcnet_cli import load_model, read_cloud
from pcnet_cli.cloud import Cloud
from pcnet_cli.datasets.blocks import cut_blocks
from pcnet_cli.engine import lots, tiler
from pcnet_cli.samples import SAMPLE_DATA
from pcnet_cli.workspace import BUNDLED_MODEL
from tests.scenes import TILE, select

OTHER, GROUND, VEGETATION, BUILDING = 1, 2, 5, 6


@pytest.fixture(scope="module")
def aerial(device):
    return load_model("aerial", device=device.type)


def town(side=70, density=8, roof=(16, 7), terrain=lambda x, y: 0 * x):
    """A flat roof of this width and height in the middle, and a row of trees."""
    rng = np.random.default_rng(0)
    x, y = rng.uniform(-side / 2, side / 2, (2, int(density * side**2)))
    z, codes = terrain(x, y), np.full(len(x), GROUND)
    built = np.maximum(abs(x), abs(y)) < roof[0] / 2
    if built.any():
        z[built], codes[built] = z[built].max() + roof[1], BUILDING
    crown = 16 - (x % 14 - 7) ** 2 - (y - side / 2 + 8) ** 2
    leafy = (crown > 0) & (rng.random(len(x)) < 0.8)
    z[leafy] += 7 + np.sqrt(crown[leafy]) * rng.uniform(-0.6, 1.2, leafy.sum())
    codes[leafy] = VEGETATION
    return np.column_stack([x + 500_037, y + 5_400_011, z + rng.normal(300, 0.02, len(x))]), codes


def worst_recall(labels, codes):
    return min((labels[codes == code] == code).mean() for code in np.unique(codes))


SCENES = {
    "plain": {},
    "1 point per square metre": {"density": 1, "side": 120},
    "500 points per square metre": {"density": 500, "side": 40, "roof": (12, 7)},
    "a roof 100 m wide": {"side": 180, "roof": (100, 8), "density": 4},
    "a tower": {"roof": (24, 120)},
    "a slope of 40 degrees": {"terrain": lambda x, y: 0.84 * x, "roof": (12, 4)},
    "a hilltop": {"side": 180, "density": 4, "roof": (0, 0), "terrain": lambda x, y: -0.6 * np.hypot(x, y).clip(25)},
}


@pytest.mark.parametrize("scene", SCENES)
def test_it_travels(aerial, scene):
    xyz, codes = town(**SCENES[scene])
    assert worst_recall(aerial.predict(xyz).labels, codes) > 0.95


def test_a_misaligned_second_strip_is_still_ground_and_roof(aerial):
    xyz, codes = town(density=16)
    xyz[::2] += (0.15, -0.1, 0.12)
    assert worst_recall(aerial.predict(xyz).labels, codes) > 0.95


def test_outliers_become_noise_and_leave_the_rest_alone(aerial):
    xyz, _ = town()
    strays = np.array([500_010, 5_399_990, 300]) + [(10 * n, n, z) for n, z in enumerate((-3, -20, -900, 80, 2000))]
    labels = aerial.predict(np.vstack([xyz, strays])).labels
    assert labels[len(xyz) :].tolist() == [7, 7, 7, 18, 18]
    assert (labels[: len(xyz)] == aerial.predict(xyz).labels).mean() > 0.995


@pytest.mark.parametrize(("count", "width", "depth"), [(20, 7, 50), (20, 7, 10), (60, 70, 30)])
def test_many_false_points_under_the_ground_neither_make_it_a_roof_nor_a_pit(aerial, count, width, depth):
    (xyz, codes), rng = town(density=12, roof=(0, 0)), np.random.default_rng(1)
    strays = np.array([500_037, 5_400_011, 300 - depth]) + rng.uniform(-0.5, 0.5, (count, 3)) * (width, width, 0.3)
    labels = aerial.predict(np.vstack([xyz, strays])).labels
    assert worst_recall(labels[: len(xyz)], codes) > 0.98 and set(labels[len(xyz) :]) == {7}


def test_labels_do_not_depend_on_order_height_colour_or_whole_kilometres(aerial):
    cloud = read_cloud(TILE)
    order = np.random.default_rng(0).permutation(len(cloud))
    moved = Cloud(cloud.xyz[order] + (3000, -7000, 1234.56), returns=cloud.returns[order])
    assert (aerial.predict(moved).labels == aerial.predict(cloud).labels[order]).mean() > 0.999


def test_votes_keep_the_grades_of_vegetation(aerial):
    cloud = read_cloud(TILE)
    single, voted = (aerial.predict(cloud, votes=votes).labels for votes in (1, 2))
    assert {3, 4, 5} <= set(voted) and (single == voted).mean() > 0.97


@pytest.mark.parametrize("count", [1, 3, 50])
def test_a_handful_of_points_is_labelled(aerial, count):
    assert set(aerial.predict(select(read_cloud(TILE), slice(count))).labels) <= {1, 2, 3, 4, 5, 6, 7, 18}


def test_it_is_small_and_carries_its_credits(aerial):
    assert BUNDLED_MODEL.stat().st_size < 5e6
    assert all(name in " ".join(aerial.card.credits) for name in ("IGN", "AHN3", "NEON", "West Coast Regional Council"))


def test_one_command_labels_a_scan_in_an_empty_folder(pcnet, tmp_path):
    done = pcnet("predict", TILE, "-o", "labelled.laz")
    assert done.status == 0 and "with aerial, the bundled model" in done.err
    assert {2, 3, 4, 5, 6} <= set(laspy.read(tmp_path / "labelled.laz").classification)
    assert [path.name for path in tmp_path.iterdir()] == ["labelled.laz"]


def test_a_run_on_a_sample_does_not_outrank_it(pcnet, trained):
    assert pcnet("predict", TILE, "-o", "a.laz", "--workdir", trained.root, "--json").json()["models"] == ["aerial"]
    assert pcnet("predict", TILE, "-o", "a.laz", "--workdir", trained.root, "--json").json()["up_to_date"] == ["a.laz"]


def test_it_refuses_a_room(pcnet):
    done = pcnet("predict", SAMPLE_DATA / "scan.las", "-o", "room.laz")
    assert done.status == 1 and "a room or an object" in done.err


@pytest.mark.parametrize("count", [1, 3, 50])
def test_a_few_points_are_all_labelled_wherever_they_lie(aerial, count):
    assert aerial.predict(np.random.default_rng(0).random((count, 3)) * 30).confidence.min() > 0


@pytest.mark.parametrize("votes", [1, 2])
def test_crowded_blocks_are_quartered_and_every_point_keeps_its_label(aerial, monkeypatch, votes):
    xyz, _ = town()
    whole, sizes = aerial.predict(xyz, votes=votes), []
    monkeypatch.setattr(lots, "CROWDED", 2000)
    monkeypatch.setattr(tiler, "cut_blocks", lambda *words: sizes.append(words[2].core) or cut_blocks(*words))
    quartered = aerial.predict(xyz, votes=votes)
    assert min(sizes) == 25 and quartered.confidence.min() > 0.25
    assert (whole.labels == quartered.labels).mean() > 0.995


@pytest.mark.parametrize("votes", [1, 2])
def test_sparse_blocks_are_joined_and_every_point_keeps_its_label(aerial, monkeypatch, votes):
    (xyz, _), sizes = town(density=1, side=220), set()
    monkeypatch.setattr(tiler, "cut_blocks", lambda *words: sizes.add(words[2].core) or cut_blocks(*words))
    joined = aerial.predict(xyz, votes=votes)
    assert 200 in sizes and joined.confidence.min() > 0.25
    monkeypatch.setattr(lots, "SPARSE", 0)
    assert (joined.labels == aerial.predict(xyz, votes=votes).labels).mean() > 0.995


@pytest.mark.parametrize("change", [{"features": ("xyz",)}, {"points": 4096}, {"height": 2}, {"core": 1000 / 9}])
def test_blocks_stay_apart_where_their_size_matters(aerial, change):
    assert lots.may_join(aerial.card.sampling) and not lots.may_join(aerial.card.sampling.model_copy(update=change))


def test_the_first_vote_is_the_single_pass(pcnet):
    pcnet("prepare", "scans")
    plain, voted = (pcnet("eval", "aerial", "--votes", votes, "--json").json() for votes in (1, 2))
    assert voted["single_pass"]["mean_iou"] == plain["mean_iou"] != voted["mean_iou"]
