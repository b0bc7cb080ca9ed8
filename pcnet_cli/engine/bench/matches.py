"""Holds one contest on one problem: first the answers are compared, and only then the times."""

import logging
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from typing import Any

import numpy as np
import torch

from pcnet_cli.engine.bench.contests import Contest, Peer
from pcnet_cli.engine.bench.peers import Unfit
from pcnet_cli.engine.bench.problems import Problem
from pcnet_cli.engine.bench.timing import Timing, race

log = logging.getLogger(__name__)

SMALL = 20_000
"""On a cloud below this size, a peer may be quicker without its threads."""


def match(contest: Contest, problem: Problem, ours: Mapping[str, Problem], seconds: float) -> dict[str, Timing]:
    """`ours` names the forms in which our kernel gets the problem. Unless all who can run agree, none gets a time."""
    rivals: dict[str, Callable[[], Any]] = {name: partial(contest.ours, form) for name, form in ours.items()}
    answers = {name: contest.rows(problem, _as_arrays(run())) for name, run in rivals.items()}
    on_gpu = next((form for form in ours.values() if str(form.points.device).startswith("cuda")), None)
    for name, peer in contest.peers.items():
        if not (form := on_gpu if peer.on_gpu else problem):
            continue
        clouds = [form] if peer.takes_batches else list(form.apart())
        try:
            run = _quickest_way(peer, clouds)
            pairs = zip(clouds, map(_as_arrays, run()), strict=True)
            answers[name] = np.concatenate([peer.rows(*pair) for pair in pairs])
            rivals[name] = run
        except (ImportError, Unfit) as reason:
            if (missing := getattr(reason, "name", None)) == name:
                _say_once(f"{name} is left out. To time it too, run: pip install {name}")
            elif missing not in (name.split()[0], "cupy"):
                _say_once(f"{name} is left out: {reason}.")
    (first, expected), *others = answers.items()
    for name, found in others:
        share = np.isclose(found, expected, rtol=contest.tolerance, atol=0).all(1).mean()
        if share < contest.least:
            log.warning("%s gets no times: %s and %s agree on only %.1f%%.", contest.name, first, name, 100 * share)
            return {}
    return race(rivals, seconds)


def _quickest_way(peer: Peer, clouds: list[Problem]) -> Callable[[], list[Any]]:
    """With threads inside each call, without any, or with a thread per cloud."""
    threads = torch.get_num_threads()
    ways = {"inside": lambda: [peer.run(cloud, threads) for cloud in clouds]}
    if len(clouds[0].points) >= SMALL or threads == 1 or peer.on_gpu:
        return ways["inside"]
    ways["serial"] = lambda: [peer.run(cloud, 1) for cloud in clouds]
    if len(clouds) > 1:
        ways["across"] = lambda: list(_pool(threads).map(lambda cloud: peer.run(cloud, 1), clouds))
    ways["inside"]()
    timings = race(ways, seconds=0.01)
    return ways[min(timings, key=lambda name: timings[name].median)]


def _as_arrays(answer: Any) -> Any:
    if isinstance(answer, tuple):
        return tuple(map(_as_arrays, answer))
    return answer.cpu().numpy() if isinstance(answer, torch.Tensor) else answer


@cache
def _pool(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads)


@cache
def _say_once(message: str) -> None:
    log.info("%s", message)
