"""Times the kernels, training and prediction on a GPU.

python benchmarks/gpu.py AIRBORNE_TILES SHAPENET [--parts kernels classifier acnn psiunet predict]

The peers are CuPy, cupy-knn and ocnn, where they are installed. A first run compiles; no figure includes that.
"""

import argparse
import logging
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")  # as the command sets it

import laspy
import numpy as np
import torch
from kernels import hostile, side_by_side
from mosaic import mosaic

from pcnet_cli import load_model, read_cloud
from pcnet_cli.commands.options import start_device
from pcnet_cli.engine.bench import contests
from pcnet_cli.engine.bench.matches import match
from pcnet_cli.engine.bench.neighbourhoods import table_4
from pcnet_cli.engine.bench.problems import Problem
from pcnet_cli.engine.bench.timing import race
from pcnet_cli.engine.labelling.outputs import Options
from pcnet_cli.engine.labelling.planning import plan_jobs
from pcnet_cli.engine.labelling.prediction import label_alone
from pcnet_cli.engine.training.loop import Trainer
from pcnet_cli.engine.training.runs import Request, new_run
from pcnet_cli.formats import NO_HINTS, find_scans
from pcnet_cli.workspace import Workspace

GPU = torch.device("cuda", 0)
MILLION = 1_000_000
CLASSES = "other=1 ground=2 vegetation=5,3,4 building=6"
TRAINING_MINUTES = 0.06


def pcnet(*words: object) -> None:
    subprocess.run([sys.executable, "-m", "pcnet_cli", *map(str, words)], check=True, capture_output=True)


def kernels(arguments: argparse.Namespace, folder: Path) -> None:
    """A million points, index build included. No time is shown unless the answers agree."""
    tiles = side_by_side((read_cloud(path).xyz for path in find_scans(arguments.airborne)), gap=1)
    for name, source in {
        "airborne": tiles,
        "cube": lambda size, rng: rng.random((size, 3)),
        "hostile": hostile,
    }.items():
        problem = Problem.of([source(MILLION, np.random.default_rng(0))])
        chosen = [contests.knn(16), contests.octree(problem)]
        if name == "airborne":
            chosen += [contests.knn(1), contests.knn(48), contests.radius(problem), contests.normals()]
            chosen += [contests.rings(problem, is_outer=False), contests.farthest()]
        for contest in chosen:
            contest = replace(contest, peers={name: peer for name, peer in contest.peers.items() if peer.on_gpu})
            timings = match(contest, problem, {"pcnet cuda": problem.on(GPU), "pcnet cpu": problem}, seconds=0.15)
            print(f"{name}, {contest.name}:", *(f"{who} {1000 * own.median:.2f} ms," for who, own in timings.items()))


def classifier(arguments: argparse.Namespace, folder: Path) -> None:
    print("psicnn, 10,000 points:", *(f"{step} {1000 * own.median:.2f} ms," for step, own in table_4(GPU).items()))


def training(folder: Path, network: str, recipe: str, *changes: str) -> None:
    """The trainer's own loop, with loading and augmentation, over the second half of a short run."""
    request = Request(network=network, recipe=recipe, changes=[*changes, "validation=false"], minutes=TRAINING_MINUTES)
    trainer, steps = Trainer(new_run(Workspace(folder), request), GPU), list[float]()
    trainer.train(lambda status: steps.append(time.perf_counter()))
    seconds, size = np.diff(steps[len(steps) // 2 :]).mean(), trainer.schedule.batch_size
    print(f"{network} {recipe}", *changes, f"in batches of {size}: {1000 * seconds:.1f} ms, {size / seconds:,.0f}/s")


def acnn(arguments: argparse.Namespace, folder: Path) -> None:
    pcnet("prepare", "shapenet", arguments.shapenet, "--workdir", folder)
    for size in (16, 64):
        training(folder, "acnn", "paper", f"batch_size={size}")
        training(folder, "acnn", "paper", f"batch_size={size}", "bfloat16=true")
    training(folder, "acnn", "tuned")
    training(folder, "acnn", "tuned", "batch_size=64")


def psiunet(arguments: argparse.Namespace, folder: Path) -> None:
    pcnet("prepare", "scans", arguments.airborne, "--classes", CLASSES, "--workdir", folder)
    training(folder, "psiunet", "tuned")
    training(folder, "psiunet", "tuned", "batch_size=24")


def stages(scan: Path, output: Path, device: str) -> dict[str, float]:
    """The seconds of each pass of a prediction."""
    began: dict[str, float] = {}

    def progress(stage: str, total: int) -> Callable[[int], None]:
        began[stage] = time.perf_counter()
        return lambda done: None

    start_device(device, None)
    [job] = plan_jobs([scan], str(output), None, NO_HINTS, Options()).jobs
    label_alone([load_model("aerial", device=device)], job, lambda doing, model: None, progress)
    return dict(zip(began, np.diff([*began.values(), time.perf_counter()]), strict=True))


def predict(arguments: argparse.Namespace, folder: Path) -> None:
    """LAZ to LAZ: whole processes, then the passes in one that has started up."""
    scan, runs = folder / "mosaic.laz", {"cuda": list[Path](), "cpu": list[Path]()}
    mosaic(arguments.airborne, 10 * MILLION).write(scan)

    def label(device: str) -> None:
        runs[device].append(output := folder / f"{device}-{len(runs[device])}.laz")
        pcnet("predict", scan, "-o", output, "--model", "aerial", "--device", device)

    for device in runs:
        label(device)
    timings = race({device: partial(label, device) for device in runs}, seconds=arguments.seconds)
    first, again, on_cpu = (np.array(laspy.read(path).classification) for path in (*runs["cuda"][:2], runs["cpu"][0]))
    print(f"aerial, {len(first):,} points:", *(f"{device} {own.median:.1f} s," for device, own in timings.items()))
    print(f"labels that differ: {(first != again).sum()} between GPU runs, {(first != on_cpu).sum()} from the CPU's")
    for device in runs:
        passes = [stages(scan, folder / f"{device}-passes-{turn}.laz", device) for turn in range(2)][-1]
        print(f"passes on {device}:", *(f"{stage} {seconds:.2f} s," for stage, seconds in passes.items()))


PARTS = {part.__name__: part for part in (kernels, classifier, acnn, psiunet, predict)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("airborne", type=Path)
    parser.add_argument("shapenet", type=Path)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--seconds", type=float, default=10, help="of prediction per device")
    given = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    print(f"{torch.cuda.get_device_name(GPU)}, {torch.get_num_threads()} threads")
    for part in given.parts:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            PARTS[part](given, Path(scratch))
