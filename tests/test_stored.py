"""Datasets and models that earlier versions wrote still open, and mean the same. scripts/stored.py made them."""

import json
import shutil
from pathlib import Path

import laspy
import numpy as np
import pytest

from pcnet_cli import load_model, read_cloud
from pcnet_cli.datasets.excerpt import Excerpt
from pcnet_cli.datasets.opening import open_dataset
from pcnet_cli.stored import FORMAT_VERSION

STORED = Path(__file__).parent / "stored"


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def stored(request, tmp_path):
    return shutil.copytree(STORED / f"version-{request.param}", tmp_path / "pcnet-work")


@pytest.fixture
def known(stored):
    return json.loads((stored / "known.json").read_bytes())


def test_scans_hold_the_fields_of_their_sources(stored, known):
    dataset = open_dataset(stored / "datasets" / "scans")
    assert [file.name for file in dataset.manifest.files] == sorted(known["scans"])
    for file, scan in zip(dataset.manifest.files, dataset.scans, strict=True):
        own = {name: values[slice(*scan.entry.rows)] for name, values in scan.columns.items()}
        table = np.column_stack([own[name] for name in ("x", "y", "z", "codes", "color", "returns")])
        assert table.sum(0) == pytest.approx(list(known["scans"][file.name].values()), abs=1e-3)


def test_a_point_of_a_scan_is_found_by_its_place(stored):
    scan, source = open_dataset(stored / "datasets" / "scans").scans[0], laspy.read(stored / "scan.laz")
    for index in range(0, len(source), 50):
        x, y, z = source.xyz[index]
        near = Excerpt.near(scan, x, y, 0.1)
        assert near["z"][near["index"] == index].tolist() == [z]


@pytest.mark.parametrize("name", ["shapes", "parts"])
def test_shapes_hold_the_fields_of_their_sources(stored, known, name):
    dataset = open_dataset(stored / "datasets" / name)
    shapes = {Path(file.name).stem: shape for file, shape in zip(dataset.manifest.files, dataset.shapes, strict=True)}
    assert shapes.keys() == known["shapes"].keys()
    for stem, shape in shapes.items():
        sums = [*(shape.points + shape.origin).sum(0)]
        if name == "parts":
            sums += [shape.normals[:, 2].sum(), shape.codes.sum()]
        assert stem.startswith(shape.category.lower())
        assert sums == pytest.approx(list(known["shapes"][stem].values())[: len(sums)], abs=1e-3)


@pytest.mark.parametrize("name", ["scans", "shapes", "parts"])
def test_a_dataset_keeps_its_classes_and_splits(pcnet, known, name):
    described, then = pcnet("info", name, "--json").json(), known["prepared"][name]
    assert (described["task"], described["classes"]) == (then["task"], then["classes"])


@pytest.mark.parametrize("network", ["psiunet", "psicnn", "acnn"])
def test_a_model_finds_its_dataset_and_keeps_its_score(pcnet, known, network):
    scores = pcnet("eval", network, "--device", "cpu", "--json").json()
    assert scores["overall_accuracy"] == pytest.approx(known["accuracy"][network], abs=0.01)


def test_models_keep_their_probabilities(stored):
    scan, chair = read_cloud(stored / "scan.laz"), read_cloud(stored / "chair.xyz")
    psiunet, psicnn, acnn = (load_model(name, workdir=stored, device="cpu") for name in ("psiunet", "psicnn", "acnn"))
    now = {
        "psiunet": psiunet.predict(scan).confidence,
        "psicnn": psicnn.classify(chair)["chair"],
        "acnn": acnn.predict(chair, category="chair").confidence,
    }
    with np.load(stored / "predictions.npz") as then:
        for network, found in now.items():
            # Another processor may round a few points into other cells.
            assert np.mean(abs(found - then[network]) < 1e-3) > 0.98, network
