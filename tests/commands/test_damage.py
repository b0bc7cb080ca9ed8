"""Models and datasets whose files are well formed, but hold what pcnet would never write."""

import json
import shutil
from functools import reduce
from operator import getitem
from pathlib import Path

import pytest
import safetensors.torch
import torch

from pcnet_cli.datasets.opening import open_dataset
from pcnet_cli.datasets.prepare import prepare
from pcnet_cli.engine import descriptions
from pcnet_cli.errors import InputError
from pcnet_cli.workspace import Workspace
from tests.scenes import TILE


def edited(text, keys, value):
    *path, last = (int(key) if key.isdigit() else key for key in keys.split("."))
    reduce(getitem, path, content := json.loads(text))[last] = value
    return json.dumps(content)


def assert_is_refused(pcnet, weights, metadata):
    safetensors.torch.save_file(weights, "odd.safetensors", metadata)
    for words in (["info"], ["predict", TILE, "-o", "out.laz", "--force", "--model"]):
        done = pcnet(*words, "odd.safetensors")
        assert done.status == 1 and "odd.safetensors is damaged" in done.err and not Path("out.laz").exists()


@pytest.mark.parametrize(
    ("keys", "value"),
    [
        ("network", "pointnet"),
        ("task", "parts"),
        ("shape.widths", [4096] * 12),
        ("shape.head", "wide"),
        ("sampling.core", 1e-300),
        ("sampling.halo", 1e12),
        ("sampling.voxel", 1e-9),
        ("sampling.features", ["planes"]),
        ("classes.codes.0", []),
        ("classes.codes.0", [2**40]),
        ("classes.names", ["one"]),
        ("trained_on.spacing", 0),
        ("trained_on.kind", "pictures"),
    ],
)
def test_a_model_with_an_absurd_card_is_refused(pcnet, model, keys, value):
    assert_is_refused(pcnet, model.weights, {"pcnet": edited(model.card.model_dump_json(), keys, value)})


def test_foreign_missing_and_nan_weights_are_refused(pcnet, model):
    card, last = {"pcnet": model.card.model_dump_json()}, "merge.layer.bias"
    assert_is_refused(pcnet, model.weights, None)
    assert_is_refused(pcnet, {"other": torch.ones(3)}, card)
    assert_is_refused(pcnet, model.weights | {last: model.weights[last] * torch.nan}, card)


@pytest.fixture(scope="module")
def prepared(tmp_path_factory, trained):
    return {"scans": trained.dataset(), "shapenet": prepare(Workspace(tmp_path_factory.mktemp("w")), "shapenet").folder}


@pytest.mark.parametrize(
    ("kind", "keys", "value"),
    [
        ("scans", "kind", "pictures"),
        ("scans", "block", 0),
        ("scans", "spacing", 0),
        ("scans", "files", []),
        ("scans", "files.0.entry.rows", [0, 10**15]),
        ("scans", "files.0.entry.cell", 1e-12),
        ("scans", "classes", {"names": ["one"], "codes": [[1]]}),
        ("shapenet", "categories", []),
        ("shapenet", "files.0.category", "Boat"),
        ("shapenet", "files.0.usable", 10**15),
        ("shapenet", "files.0.rows", {}),
    ],
)
def test_an_edited_manifest_is_refused(prepared, tmp_path, kind, keys, value):
    manifest = shutil.copytree(prepared[kind], tmp_path / "copy") / "manifest.json"
    manifest.write_text(edited(manifest.read_text(), keys, value))
    with pytest.raises(InputError, match="copy is damaged"):
        open_dataset(manifest.parent)


def test_a_failed_allocation_gets_a_message(pcnet, monkeypatch):
    monkeypatch.setattr(descriptions, "describe", lambda *_: torch.empty(2**58))
    assert pcnet("info").err.startswith("Error: Out of memory")
