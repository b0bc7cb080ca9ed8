import runpy
from pathlib import Path

import numpy as np
import pytest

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
