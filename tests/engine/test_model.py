from dataclasses import replace

import numpy as np
import pytest
import torch

import pcnet_cli
from pcnet_cli.cloud import Cloud
from pcnet_cli.engine import tiler
from pcnet_cli.errors import InputError
from tests.scenes import UNSEEN, select


@pytest.fixture(scope="module")
def scan():
    return pcnet_cli.read_cloud(UNSEEN)


@pytest.fixture(scope="module")
def labels(model, scan):
    return model.predict(scan).labels


def agreement(first, second):
    return np.mean(first == second)


def test_an_unseen_tile_is_mostly_right_in_every_large_class(scan, labels):
    assert all(np.mean(labels[scan.codes == code] == code) > 0.9 for code in (2, 5, 6))


def test_bare_coordinates_are_enough(trained, scan):
    prediction = pcnet_cli.load_model("psicnn", workdir=trained.root).predict(scan.xyz)
    assert agreement(prediction.labels, scan.codes) > 0.9
    assert prediction.confidence.min() >= 0.25 and prediction.confidence.max() <= 1


@pytest.mark.parametrize("shift", [(-3_000_000, 4000, 0), (0, 0, 2000.37), (-500_000, -6_000_000, -77.77)])
def test_whole_kilometres_and_any_height_keep_the_labels(model, scan, labels, shift):
    assert agreement(model.predict(replace(scan, xyz=scan.xyz + shift)).labels, labels) == 1


def test_other_shifts_keep_the_accuracy(model, scan, labels):
    moved = model.predict(replace(scan, xyz=scan.xyz + np.array([11.3, 7.9, 0]))).labels
    assert agreement(moved, scan.codes) > agreement(labels, scan.codes) - 0.01


def test_a_steep_slope_is_still_ground(model, scan):
    sloped = scan.xyz.copy()
    sloped[:, 2] += 0.3 * (sloped[:, 0] - sloped[:, 0].min())
    assert np.mean(model.predict(replace(scan, xyz=sloped)).labels[scan.codes == 2] == 2) > 0.9


def test_a_finer_scale_in_the_file_keeps_the_labels(model, scan, labels):
    finer = scan.xyz + np.random.default_rng(0).integers(-4, 5, scan.xyz.shape) / 1000
    assert agreement(model.predict(replace(scan, xyz=finer)).labels, labels) > 0.98


def test_a_ten_times_denser_scan_keeps_the_accuracy(model, scan, labels):
    dense = select(scan, np.tile(np.arange(len(scan)), 10))
    dense.xyz[:] += np.random.default_rng(0).normal(size=dense.xyz.shape) * (0.05, 0.05, 0.01)
    assert agreement(model.predict(dense).labels, dense.codes) > agreement(labels, scan.codes) - 0.03


def test_the_edges_of_blocks_are_as_accurate_as_their_insides(model, scan, labels):
    core, is_right = model.card.sampling.core, labels == scan.codes
    at_edge = ((scan.xyz[:, :2] + 1) % core < 2).any(axis=1)
    assert is_right[at_edge].mean() > is_right[~at_edge].mean() - 0.02


def test_point_order_and_the_inputs_labels_change_nothing(model, scan, labels):
    order = np.random.default_rng(0).permutation(len(scan))
    assert agreement(model.predict(replace(select(scan, order), codes=scan.codes)).labels, labels[order]) == 1


def test_batch_size_changes_nothing(model, scan, labels, monkeypatch):
    monkeypatch.setattr(tiler, "POINTS_PER_BATCH", 1)
    assert agreement(model.predict(scan).labels, labels) > 0.9999


def test_twins_share_a_label(model, scan, labels):
    first, second = model.predict(select(scan, np.tile(np.arange(len(scan)), 2))).labels.reshape(2, -1)
    assert agreement(first, second) == 1
    assert agreement(first, labels) > 0.995


def test_stray_points_barely_change_the_others(model, scan, labels):
    strayed = replace(scan, xyz=scan.xyz.copy())
    strayed.xyz[0], strayed.xyz[1] = 0, np.nan
    strayed.xyz[30_000, 2] -= 100
    found = model.predict(strayed).labels
    assert agreement(found, labels) > 0.998
    assert found[0] in (1, 2, 5, 6) and found[1] == -1


def test_withheld_points_and_noise_keep_their_class_and_take_no_part(model, scan):
    kind = np.arange(len(scan)) % 10
    marked = replace(scan, codes=np.choose(kind.clip(max=3), (7, 18, 9, 0)).astype(np.int32), withheld=kind == 2)
    prediction = model.predict(marked)
    assert np.array_equal(prediction.labels[kind < 3], marked.codes[kind < 3])
    assert not prediction.confidence[kind < 3].any()
    assert np.array_equal(prediction.labels[kind >= 3], model.predict(select(scan, kind >= 3)).labels)
    assert 7 not in model.predict(replace(marked, asprs=False)).labels


@pytest.mark.parametrize(
    "xyz",
    [
        np.zeros((1, 3)),
        np.eye(3),
        np.full((5000, 3), 12.5),
        np.arange(300)[:, None] * (0.25, 0, 0),
        np.mgrid[-50:51:5, -50:51:5, 0:1].reshape(3, -1).T,
    ],
    ids=["one", "three", "copies", "line", "on block edges"],
)
@pytest.mark.parametrize("votes", [1, 3])
def test_every_point_gets_a_label(model, xyz, votes):
    prediction = model.predict(xyz, votes=votes, force=True)
    assert np.isin(prediction.labels, (1, 2, 5, 6)).all()
    assert (prediction.confidence >= 0.25).all()


def test_a_cloud_that_is_withheld_throughout_comes_back_as_it_was(model):
    cloud = Cloud(np.eye(3), codes=np.array([1, 2, 9], np.int32), withheld=np.ones(3, bool))
    assert model.predict(cloud).labels.tolist() == [1, 2, 9]


def test_votes_change_some_labels_and_do_no_harm(model, scan, labels):
    voted = model.predict(scan, votes=4).labels
    assert agreement(voted, labels) < 1
    assert agreement(voted, scan.codes) >= agreement(labels, scan.codes)


@pytest.mark.parametrize(("scale", "cause"), [(1000, "--units"), (0.05, "room")])
def test_a_scan_of_another_world_is_refused(model, scan, scale, cause):
    with pytest.raises(InputError, match=cause):
        model.predict((scan.xyz - scan.xyz.min(0)) * scale)


def test_a_much_sparser_scan_gets_a_warning_with_both_densities(model, scan, caplog):
    model.predict(select(scan, np.random.default_rng(0).random(len(scan)) < 0.1))
    assert "points/m², and the model learnt from" in caplog.text


def test_the_gpu_agrees_with_the_cpu(model, scan, labels):
    if model.device.type != "cuda":
        pytest.skip("needs --device cuda")
    assert agreement(type(model)(model.path, torch.device("cpu")).predict(scan).labels, labels) > 0.9995
