from pathlib import Path

import pytest
from matplotlib.image import imread

from pcnet_cli.engine.bench import neighbourhoods, timing
from pcnet_cli.samples import SAMPLE_DATA

METHODS = {"Octree", "k-NN, k = 16", "Range search", "Rings, k = 16"}


@pytest.fixture(autouse=True)
def few_turns(monkeypatch):
    monkeypatch.setattr(neighbourhoods, "SECONDS", 1e-6)
    monkeypatch.setattr(timing, "MOST_TURNS", 1)
    monkeypatch.setattr(timing, "SHORTEST_TURN", 1e-9)


def test_every_method_is_timed_beside_scipy_at_every_size(pcnet):
    facts = pcnet("bench-neighbors", "--sizes", "600, 200", "--json").json()
    timed = {(row["method"], row["library"], row["points"]) for row in facts["timings"] if row["median"] > 0}
    for size in (200, 600):
        assert {(method, "pcnet", size) for method in METHODS} <= timed
        assert {(method, "scipy", size) for method in METHODS ^ {"Octree", "Kd-tree, build alone"}} <= timed
    assert list(facts["table_4"]) == ["octree", "forward", "total", "normals"]
    assert imread("fig5.png").std() > 0


def test_a_file_gives_regions_up_to_its_own_size(pcnet):
    result = pcnet("bench-neighbors", SAMPLE_DATA / "chair.ply", "--sizes", "200,1000000", "-o", "plot.png")
    assert result.status == 0 and "largest size" in result.err and Path("plot.png").exists()
    assert "Range search: scipy" in result.out and "34.1" in result.out and "1,000,000" not in result.out


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--sizes", "1e3"], "--sizes"),
        (["--sizes", "1000,"], "--sizes"),
        (["--sizes", "99999999999"], "--sizes"),
        ([SAMPLE_DATA / "chair.ply", "--sizes", "100000"], "has only"),
        (["-o", "mine.png"], "did not draw it"),
    ],
)
def test_bad_input_is_refused_before_any_timing(pcnet, words, message):
    Path("mine.png").write_text("mine")
    result = pcnet("bench-neighbors", *words)
    assert result.status == 1 and message in result.err and Path("mine.png").read_text() == "mine"
