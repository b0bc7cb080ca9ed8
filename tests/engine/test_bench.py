import sys
from dataclasses import replace
from importlib.util import find_spec
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from pcnet_cli import kernels
from pcnet_cli.engine.bench import contests, timing
from pcnet_cli.engine.bench.matches import match
from pcnet_cli.engine.bench.problems import Problem, landscape, region

CONTESTS = {
    "knn": lambda problem: contests.knn(16),
    "radius": contests.radius,
    "inner ring": lambda problem: contests.rings(problem, is_outer=False),
    "outer ring": lambda problem: contests.rings(problem, is_outer=True),
}


@pytest.fixture(scope="module")
def problem():
    return Problem.of([landscape(601), landscape(400)])


@pytest.fixture(autouse=True)
def few_turns(monkeypatch):
    monkeypatch.setattr(timing, "SHORTEST_TURN", 1e-9)
    monkeypatch.setattr(timing, "PAUSE", 0)


def only_scipy(contest, **changes):
    return replace(contest, peers={"scipy": replace(contest.peers["scipy"], **changes)})


@pytest.mark.parametrize("name", CONTESTS)
def test_nobody_gets_a_time_unless_the_answers_agree(problem, device, name, caplog):
    contest, forms = CONTESTS[name](problem), {"numpy": problem, "torch": problem.on(device)}
    assert list(match(only_scipy(contest), problem, forms, 1e-6)) == ["numpy", "torch", "scipy"]

    def on_other_points(cloud, threads):
        return contest.peers["scipy"].run(replace(cloud, points=cloud.points * np.float32((1, 1.3, 1))), threads)

    assert not match(only_scipy(contest, run=on_other_points), problem, forms, 1e-6)
    assert "numpy and scipy agree on only" in caplog.text


def test_a_ring_in_the_other_direction_does_not_agree(problem):
    contest = contests.rings(problem, is_outer=True)
    flipped = only_scipy(
        contest, run=lambda cloud, n: contest.peers["scipy"].run(replace(cloud, normals=-cloud.normals), n)
    )
    assert not match(flipped, problem, {"ours": problem}, 1e-6)


def test_a_peer_that_is_not_installed_is_left_out_with_its_pip_command(problem, monkeypatch, caplog):
    caplog.set_level("INFO", "pcnet_cli")
    assert ("fpsample" in match(contests.farthest(), problem, {"ours": problem}, 1e-6)) == bool(find_spec("fpsample"))
    monkeypatch.setitem(sys.modules, "fpsample", None)
    assert list(match(contests.farthest(), problem, {"ours": problem}, 1e-6)) == ["ours"]
    assert "pip install fpsample" in caplog.text


def test_the_radius_finds_32_points_on_average():
    problem = Problem.of([landscape(5000)])
    assert len(kernels.radius_neighbors(problem.points, problem.radius)[0]) / 5000 == pytest.approx(32, abs=1)


def test_a_region_is_compact_centred_and_in_the_files_order():
    grid = np.mgrid[0:11, 0:11, 0:1].reshape(3, -1).T + np.array([5e5, 5e6, 100])
    assert region(grid, 9).tolist() == [[x, y, 0] for x in (-1, 0, 1) for y in (-1, 0, 1)]


def test_rivals_take_turns_and_a_slow_one_takes_fewer(monkeypatch):
    clock, calls = SimpleNamespace(now=0.0), []
    monkeypatch.setattr(timing, "time", SimpleNamespace(perf_counter=lambda: clock.now, sleep=lambda seconds: None))
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: False)

    def rival(name, *seconds):
        def run():
            clock.now += seconds[calls.count(name)]
            calls.append(name)

        return run

    found = timing.race({"a": rival("a", 1, 3, 2, 9, 1), "b": rival("b", 20, 30, 25), "c": rival("c", 70)}, seconds=10)
    assert "".join(calls) == "abcababa"
    assert (found["a"].median, found["b"], found["c"].turns) == (2.5, timing.Timing(25, 22.5, 27.5, 3), 1)
