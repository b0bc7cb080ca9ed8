import shutil

import numpy as np
import plyfile

from pcnet_cli import load_model, read_cloud
from pcnet_cli.engine.training import runs
from pcnet_cli.models.recipes import load_recipe
from pcnet_cli.samples import SAMPLE_DATA
from tests.scenes import TILE, select, write_scene

ROOM = SAMPLE_DATA / "scan.las"


def test_the_three_lines_label_an_unseen_room(pcnet, monkeypatch, tmp_path):
    monkeypatch.setattr(runs, "load_recipe", lambda *names: load_recipe(*names[:4], ["epochs=6", "batch_size=4"]))
    shutil.copy(ROOM, "scan.las")
    assert "Next: pcnet train acnn" in pcnet("prepare", "s3dis", "--blocks", "1x1x2").err
    assert f"{ROOM}" in pcnet("train", "acnn").err.splitlines()[-1]
    assert pcnet("predict", "scan.las", "-o", "labels.ply").status == 0

    room, labels = read_cloud(ROOM), plyfile.PlyData.read("labels.ply")["vertex"]["scalar_classification"]
    z = room.xyz[:, 2]
    assert np.mean(labels[z > z.max() - 0.03] == 0) > 0.8
    assert np.mean(labels[z < z.min() + 0.03] == 1) > 0.8
    for airborne in (TILE, write_scene(tmp_path / "dense.las", side=40, points=80_000)):
        assert "does not fit" in pcnet("predict", airborne, "-o", "tile.ply", "--model", "acnn").err
    assert pcnet("predict", TILE, "-o", "tile.ply", "--json").json()["models"] == ["aerial"]

    model, order = load_model(), np.random.default_rng(0).permutation(len(room))
    assert np.array_equal(model.predict(select(room, order)).labels, labels[order])
    assert np.mean(model.predict(room.xyz).labels[z < z.min() + 0.03] == 1) > 0.8


def test_cross_validation_on_one_store_pools_each_area_once(pcnet):
    counts = pcnet("prepare", "s3dis", "--json").json()["classes"]
    areas = [path.name for path in (SAMPLE_DATA / "s3dis").iterdir()]
    for area in areas:
        pcnet("train", "psicnn", "--test", area, "--name", area, "--epochs", 1)
    scores = pcnet("eval", *areas, "--json").json()["classes"]
    assert {name: row["points"] for name, row in scores.items()} == {
        name: row["train"] + row["val"] + row["test"] for name, row in counts.items()
    }


def test_acnn_trains_on_airborne_scans_and_labels_the_points_it_does_not_draw(pcnet):
    pcnet("prepare", "scans", "--points", 1024)
    pcnet("train", "acnn", "--epochs", 20, "--set", "batch_size=4")
    assert pcnet("eval", "--json").json()["overall_accuracy"] > 0.85


def test_the_paper_recipe_trains_on_train_and_val_and_keeps_the_last_weights(pcnet):
    pcnet("prepare", "s3dis")
    facts = pcnet("train", "acnn", "--recipe", "paper", "--set", "batch_size=2", "--minutes", 0.02, "--json").json()
    assert facts["validation_iou"] is None
    assert "flatters" in pcnet("eval", "--split", "val").err
    assert pcnet("info", "acnn", "--json").json()["parameters"] == 3_500_237
