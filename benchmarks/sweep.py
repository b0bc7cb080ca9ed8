"""Times start-up, every command and every public function, on a mosaic and on one ten times larger.

python benchmarks/sweep.py TILES [--points 200000] [--parts start commands functions]

TILES is a folder of labelled airborne LAS files. A cell gives the seconds that passed, then those of the processors.
"""

import argparse
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import torch
from mosaic import mosaic, write_tiles

from pcnet_cli import kernels, load_model, nn, read_cloud
from pcnet_cli.samples import SAMPLE_DATA

PCNET = sys.executable, "-m", "pcnet_cli"
Work = Callable[[], object]

# In this order, as each uses what those before it have left.
COMMANDS = (
    "predict scan.laz -o out.laz",
    "predict scan.laz -o out.laz",
    "predict scan.laz -o out.ply",
    "predict scan.laz -o out.csv",
    "predict out.ply -o ply.las",
    "predict out.csv -o csv.npy",
    "predict scan.laz -o votes.laz --votes 3",
    "predict tiles -o labelled",
    "info scan.laz",
    "info out.csv",
    "render out.laz -o out.png",
    "render out.laz -o errors.png --truth scan.laz",
    "eval --truth scan.laz --predicted out.laz",
    "prepare scans tiles",
    "eval aerial --split train",
    *(
        command
        for network in ("psiunet", "psicnn", "acnn")
        for command in (f"train {network} --epochs 1", f"predict scan.laz -o {network}.laz --model {network}")
    ),
    "info",
)


def timed(work: Work, turns: int = 1) -> np.ndarray:
    """The medians of the seconds that passed and of the processors' seconds."""

    def clocks() -> np.ndarray:
        used = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
        return np.array([time.perf_counter(), sum(usage.ru_utime + usage.ru_stime for usage in used)])

    def turn() -> np.ndarray:
        start = clocks()
        work()
        return clocks() - start

    return np.median([turn() for _ in range(turns)], axis=0)


def run(*words: object, status: int = 0, **options: object) -> None:
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, **options)
    if done.returncode != status:
        sys.exit(done.stderr)


def row(name: str, first: np.ndarray, second: np.ndarray) -> None:
    cells = (f"{passed:.3g} ({used:.3g})" for passed, used in (first, second))
    print(f"| {name} |", " | ".join(cells), f"| {second[0] / first[0]:.1f}× |", flush=True)


def start_up(scratch: Path) -> None:
    print("\n| Start | Importing the libraries | pcnet | Ratio |\n|---|---|---|---|")
    label = *PCNET, "predict", SAMPLE_DATA / "tile.laz", "-o", scratch / "out.npy", "--overwrite", "--workdir", scratch
    for name, libraries, work in (
        ("`--help`", "typer, rich", partial(run, *PCNET, "--help")),
        ("A usage error", "typer, rich", partial(run, *PCNET, "predict", status=2)),
        ("`predict` on the sample tile", "torch, numba", partial(run, *label)),
    ):
        work()
        turns = [(timed(partial(run, sys.executable, "-c", f"import {libraries}")), timed(work)) for _ in range(7)]
        row(name, *np.median(turns, axis=0))
    cold = timed(partial(run, *label, env=os.environ | {"NUMBA_CACHE_DIR": str(scratch / "numba")}))
    print(f"\nThat `predict` with nothing compiled: {cold[0]:.1f} ({cold[1]:.1f})")


def commands(small: Path, large: Path) -> None:
    print("\n| Command | Small | Large | Grows |\n|---|---|---|---|")
    first = shutil.copytree(small, small.with_name("first"))  # for compiling
    for index, command in enumerate(COMMANDS):
        times = [timed(partial(run, *PCNET, *command.split(), cwd=folder)) for folder in (first, small, large)]
        row(f"`{command}`{', up to date' * (command in COMMANDS[:index])}", *times[1:])


def functions(small: Path, large: Path) -> None:
    print("\n| Function | Small | Large | Grows |\n|---|---|---|---|")
    for (name, first), (_, second) in zip(calls(small), calls(large), strict=True):
        first()
        row(f"`{name}`", timed(first, 3), timed(second, 3))


def calls(folder: Path) -> Iterator[tuple[str, Work]]:
    cloud, model = read_cloud(folder / "scan.laz"), load_model("aerial")
    xyz, points = cloud.xyz, torch.from_numpy(cloud.xyz - cloud.xyz.mean(0)).float().contiguous()
    normals, centers = kernels.estimate_normals(xyz), np.arange(0, len(xyz), 8)
    members, splits = map(torch.from_numpy, kernels.ring_neighbors(xyz, normals, centers, 0.5, 1, 16))
    octree, features = kernels.build_octree(points, 10), torch.randn(len(points), 16)
    edges, loops, rings = nn.spherical_edges(points, octree), nn.Loops.of(splits, len(members)), features[members]
    yield "read_cloud", partial(read_cloud, folder / "scan.laz")
    yield "load_model", partial(load_model, "aerial")
    yield "Model.predict", partial(model.predict, cloud)
    for function, *arguments in (
        (kernels.knn, xyz, 16),
        (kernels.radius_neighbors, xyz, 0.5),
        (kernels.estimate_normals, xyz),
        (kernels.farthest_points, xyz, len(xyz) // 100),
        (kernels.ring_neighbors, xyz, normals, centers, 0.5, 1, 16),
        (kernels.interpolation_weights, xyz[centers], xyz),
        (kernels.build_octree, xyz, 10),
        (kernels.voxel_thin, xyz, 0.5),
        (kernels.spherical_bins, points, 100),
        (nn.spherical_edges, points, octree),
    ):
        yield function.__name__, partial(function, *arguments)
    for layer, *arguments in ((nn.SphericalConv(16, 32), features, edges[0]), (nn.AnnularConv(16, 32), rings, loops)):
        yield type(layer).__name__, partial(there_and_back, layer, *arguments)


def there_and_back(layer: torch.nn.Module, *arguments: object) -> None:
    layer(*arguments).square().mean().backward()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tiles", type=Path)
    parser.add_argument("--points", type=int, default=200_000)
    parser.add_argument("--parts", nargs="+", default=["start", "commands", "functions"])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folders = Path(scratch, "small"), Path(scratch, "large")
        for folder, points in zip(folders, (arguments.points, 10 * arguments.points), strict=True):
            write_tiles(scan := mosaic(arguments.tiles, points), folder / "tiles", 200)
            scan.write(folder / "scan.laz")
        parts = {"start": partial(start_up, Path(scratch))}
        parts |= {part.__name__: partial(part, *folders) for part in (commands, functions)}
        for name in arguments.parts:
            parts[name]()


if __name__ == "__main__":
    main()
