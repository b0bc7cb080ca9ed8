"""Fig. 5 and Table 4 of the Ψ-CNN paper, for this machine."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch

from pcnet_cli import kernels
from pcnet_cli.batch import Batch
from pcnet_cli.cloud import Array
from pcnet_cli.engine.bench import contests, peers
from pcnet_cli.engine.bench.matches import match
from pcnet_cli.engine.bench.problems import K, Problem, landscape, region
from pcnet_cli.engine.bench.timing import Timing, race
from pcnet_cli.errors import InputError
from pcnet_cli.formats import Hints, open_measurable
from pcnet_cli.models.psicnn import PsiCNN, PsiShape
from pcnet_cli.models.settings import ShapeSampling, Task
from pcnet_cli.nn.layers import for_inference
from pcnet_cli.progress import Progress, silent

log = logging.getLogger(__name__)

MOST_READ = 20_000_000
SECONDS = 0.3
TABLE_4_POINTS = 10_000
TABLE_4 = {"octree": 0.0035, "forward": 0.0306, "total": 0.0341, "normals": 0.0274}
"""The paper's seconds, on a machine with a Titan Xp."""


@dataclass(frozen=True)
class Measurement:
    method: str
    library: str
    points: int
    timing: Timing


def sizes_in(path: Path, hints: Hints, sizes: list[int]) -> tuple[Array, list[int]]:
    """A file's points, or of a large file enough of its first ones, and the sizes that can be cut from them."""
    scan, parts = open_measurable(path, hints), list[Array]()
    for chunk in scan.chunks():
        parts.append(chunk.xyz[chunk.placed()])
        if sum(map(len, parts)) >= MOST_READ:
            break
    xyz = np.concatenate(parts)
    if len(xyz) < min(sizes):
        raise InputError(f"{path} has only {len(xyz):,} points. Give smaller --sizes, or a larger file.")
    if len(xyz) < max(sizes):
        log.info("%s has %d points, so that is the largest size.", path, len(xyz))
    return xyz, sorted({min(size, len(xyz)) for size in sizes})


def figure_5(
    xyz: Array | None, sizes: list[int], device: torch.device, progress: Progress = silent
) -> Iterator[Measurement]:
    """On compact regions of `xyz`, or else on a synthetic landscape."""
    advance = progress("Timing", 4 * len(sizes))
    for size in sizes:
        problem = Problem.of([landscape(size) if xyz is None else region(xyz, size)])
        forms = {"pcnet": problem} | ({"pcnet cuda": problem.on(device)} if device.type == "cuda" else {})
        for contest in (
            contests.octree(problem),
            contests.knn(K),
            contests.radius(problem),
            contests.rings(problem, False),
        ):
            for library, timing in match(contest, problem, forms, SECONDS).items():
                yield Measurement(contest.name, library, size, timing)
            advance(1)
        yield Measurement(
            "Kd-tree, build alone", "scipy", size, race({"": partial(peers.scipy_tree, problem)}, SECONDS)[""]
        )


@torch.inference_mode()
def table_4(device: torch.device) -> dict[str, Timing]:
    """The paper's classifier on one shape: a seeded torus. Its weights are random, which changes no time."""
    around, across = np.random.default_rng(0).uniform(0, 2 * np.pi, (2, TABLE_4_POINTS))
    ring = 0.7 + 0.3 * np.cos(across)
    points = torch.tensor(np.column_stack([ring * np.cos(around), ring * np.sin(around), 0.3 * np.sin(across)])).float()
    batch = Batch.pack([points], [points], device)
    network = for_inference(PsiCNN(PsiShape(), Task.CLASSIFICATION, 3, 40, ShapeSampling(points=len(points)))).to(
        device
    )
    steps: dict[str, Callable[[], object]] = {
        "octree": partial(network.structure, batch),
        "forward": partial(network, batch, network.structure(batch)),
        "total": lambda: network(batch, network.structure(batch)),
        "normals": partial(kernels.estimate_normals, batch.points),
    }
    for step in steps.values():
        step()
    return race(steps, SECONDS)
