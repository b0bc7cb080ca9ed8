import runpy
from pathlib import Path

import laspy
import numpy as np
import pytest

from tests.scenes import UNSEEN

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(name):
    return runpy.run_path(str(EXAMPLES / name), run_name="__main__")


def test_an_array_gets_its_ground_and_its_roof(capsys):
    names = run("label_array.py")
    assert np.mean(names["prediction"].labels == np.where(names["is_roof"], 6, 2)) > 0.99
    assert "building" in capsys.readouterr().out


def test_a_network_of_ones_own_learns():
    assert run("own_network.py")["iou"] > 0.5


def test_the_commands_train_on_a_kind_of_ones_own(pcnet):
    run("own_dataset_kind.py")
    assert pcnet("train", "psiunet", "--data", "archives", "--minutes", 0.01).status == 0
    scored = {name: row["points"] for name, row in pcnet("eval", "--json").json()["classes"].items()}
    truth = np.bincount(laspy.read(UNSEEN).classification)
    assert scored == {"ground": truth[2], "tree": truth[5], "house": truth[6]}
