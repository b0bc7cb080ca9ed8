"""Both networks on the sample of every benchmark."""

import csv
import shlex
from pathlib import Path

import pytest
from matplotlib.image import imread

from pcnet_cli.datasets.kinds import KINDS
from pcnet_cli.samples import SAMPLE_DATA

PAPERS = {"acnn": {"modelnet40", "shapenet", "scannet"}, "psicnn": {"modelnet40", "shapenet", "ruemonge"}}
HEADLINE = {"shapenet": "instance_iou"}


@pytest.mark.parametrize("kind", ["shapes", "modelnet40", "shapenet", "scannet", "ruemonge"])
def test_three_commands_score_a_benchmark_and_a_fourth_uses_the_model(pcnet, kind):
    counts = pcnet("prepare", kind, "--points", 128, "--json").json()["classes"]
    for network, kinds in PAPERS.items():
        recipe = "paper" if kind in kinds else "tuned"
        trained = pcnet("train", network, "--recipe", recipe, "--minutes", 0.01, "--set", "batch_size=2", "--json")
        assert imread(trained.json()["curves"]).std() > 0
        with Path("pcnet-work/runs", network, "metrics.csv").open() as file:
            assert int(list(csv.DictReader(file))[-1]["step"]) == trained.json()["steps"]

        scores = pcnet("eval", "--json").json()
        assert ("published" in scores) == (kind in kinds) and 0 <= scores[HEADLINE.get(kind, "mean_iou")] <= 1
        unit = "points" if "points" in scores else "shapes"
        assert {name: row[unit] for name, row in scores["classes"].items()} == {n: r["test"] for n, r in counts.items()}
    assert str(SAMPLE_DATA / KINDS[kind].sample_scan) in trained.err
    assert pcnet(*shlex.split(trained.err.splitlines()[-1].replace("\\", "/"))[2:]).status == 0
