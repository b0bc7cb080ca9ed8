"""Times every public kernel beside its peers, through NumPy and torch, and prints Markdown tables.

python benchmarks/kernels.py --airborne TILE... --rooms S3DIS --shapes MODELNET10 [--device cuda]

A cell is the fastest peer's time over ours, index build included. `--details` adds every rival's own time.
"""

import argparse
import logging
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import torch

from pcnet_cli import kernels, read_cloud
from pcnet_cli.cloud import Array
from pcnet_cli.datasets.s3dis import S3DIS
from pcnet_cli.engine.bench import contests
from pcnet_cli.engine.bench.contests import Contest, Peer
from pcnet_cli.engine.bench.matches import match
from pcnet_cli.engine.bench.problems import Problem, region
from pcnet_cli.formats import NO_HINTS, find_scans, read_shape

BATCH = "32x1024"
Source = Callable[[int, np.random.Generator], Array]
"""Gives a cloud of so many points."""


def side_by_side(clouds: Iterator[Array], gap: float) -> Source:
    """Regions of real clouds. As many as it takes are laid out in rows, each whole and in its own order."""
    laid: list[Array] = []

    def source(size: int, rng: np.random.Generator) -> Array:
        while sum(map(len, laid)) < max(size, 32 * 1024):
            cloud = next(clouds)
            laid.append(cloud - np.quantile(cloud, 0.001, axis=0))
        if whole := [cloud for cloud in laid if len(cloud) >= size]:
            cloud = whole[rng.integers(len(whole))]
            return region(cloud, size, cloud[rng.integers(len(cloud))])
        count = np.searchsorted(np.cumsum(list(map(len, laid))), size) + 1
        pitch, row = gap * max(np.quantile(cloud[:, :2], 0.999) for cloud in laid[:count]), int(count**0.5) + 1
        xyz = np.concatenate([cloud + pitch * np.array([i % row, i // row, 0]) for i, cloud in enumerate(laid[:count])])
        return region(xyz, size)

    return source


def in_unit_box(xyz: Array) -> Array:
    return xyz / np.ptp(xyz, axis=0).max()


def cube(size: int, rng: np.random.Generator) -> Array:
    return rng.random((size, 3))


def hostile(size: int, rng: np.random.Generator) -> Array:
    """A unit cube with half the points in a clump a thousand times smaller, 1% far outside and 10% duplicates."""
    xyz = rng.random((size, 3)) - 0.5
    xyz[: size // 2] = rng.normal(0, 1e-3, (size // 2, 3))
    xyz[-size // 100 :] *= 10 ** rng.uniform(1, 4, (-(-size // 100), 1))
    xyz[size // 2 :][: size // 10] = xyz[rng.choice(size, size // 200 + 1)][
        rng.integers(size // 200 + 1, size=size // 10)
    ]
    return rng.permutation(xyz)


def bins(problem: Problem) -> Contest:
    """No library has these, so the peer is their definition in NumPy. The points stand in for offsets."""
    radius = 2 * float(np.median(np.linalg.norm(problem.points, axis=1)))

    def plain(cloud: Problem, threads: int) -> Array:
        x, y, z = cloud.points.T
        sector = np.minimum(7, (np.arctan2(y, x) + np.pi) * (4 / np.pi)).astype(np.int64)
        distance = np.sqrt(x * x + y * y + z * z) / radius
        shell = np.minimum(2, 3 * distance).astype(np.int64)
        return np.where(distance < 1e-3, 0, 1 + sector + 8 * (z >= 0) + 16 * shell)

    def column(cloud: Problem, found: Array) -> Array:
        return found[:, None]

    peers = {"numpy": Peer(plain, column)}
    return Contest("Bins", lambda p: kernels.spherical_bins(p.points, radius), column, peers, least=0.95)


CONTESTS: dict[str, Callable[[Problem], Contest]] = {
    "knn16": lambda problem: contests.knn(16),
    "knn1": lambda problem: contests.knn(1),
    "knn48": lambda problem: contests.knn(48),
    "radius": contests.radius,
    "normals": lambda problem: contests.normals(),
    "farthest": lambda problem: contests.farthest(),
    "octree": contests.octree,
    "rings16": lambda problem: contests.rings(problem, is_outer=False),
    "rings48": lambda problem: contests.rings(problem, is_outer=True),
    "bins": bins,
}
WITH_QUERIES = ("knn16", "knn1", "knn48", "radius")


def problem_of(source: Source, size: str, has_queries: bool) -> Problem:
    rng = np.random.default_rng(0)
    if size == BATCH:
        return Problem.of([source(1024, rng) for _ in range(32)])
    xyz = source(int(size), rng)
    if not has_queries:
        return Problem.of([xyz])
    spacing = np.median(kernels.knn(xyz, 2)[1][:, 1])
    return Problem.of([xyz], rng.permutation(xyz + rng.normal(0, spacing, xyz.shape)))


def sources_of(arguments: argparse.Namespace) -> dict[str, Source]:
    sources = {}
    if arguments.airborne:
        tiles = (read_cloud(path).xyz for given in arguments.airborne for path in find_scans(given))
        sources["airborne"] = sources["queries"] = side_by_side(tiles, gap=1)
    if arguments.rooms:
        sources["rooms"] = side_by_side((room.read()[0][0].xyz for room in S3DIS.find(arguments.rooms, NO_HINTS)), 1)
    if arguments.shapes:
        paths = np.random.default_rng(0).permutation(find_scans(arguments.shapes))
        sources["shapes"] = side_by_side((in_unit_box(read_shape(path).xyz) for path in paths), gap=1.2)
    return sources | {"cube": cube, "hostile": hostile}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--airborne", type=Path, nargs="+")
    parser.add_argument("--rooms", type=Path)
    parser.add_argument("--shapes", type=Path)
    parser.add_argument("--inputs", nargs="+", help="such as airborne, queries or hostile; default: all")
    parser.add_argument("--kernels", nargs="+", choices=CONTESTS, default=list(CONTESTS))
    parser.add_argument("--sizes", nargs="+", default=["1000", "10000", "100000", "1000000", BATCH])
    parser.add_argument("--device", type=torch.device, default="cpu", help="of the torch interface")
    parser.add_argument("--threads", type=int, default=torch.get_num_threads(), help="set OMP_NUM_THREADS alike")
    parser.add_argument("--seconds", type=float, default=0.15, help="per rival")
    parser.add_argument("--details", action="store_true")
    arguments = parser.parse_args()
    torch.set_num_threads(arguments.threads)
    logging.basicConfig(level=logging.INFO, format="%(message)s")

    print(f"NumPy / torch on {arguments.device}, {torch.get_num_threads()} threads\n")
    print("| Input | Points |", " | ".join(arguments.kernels), "|\n" + "|---" * (2 + len(arguments.kernels)) + "|")
    for name, source in sources_of(arguments).items():
        for size in arguments.sizes:
            if name not in (arguments.inputs or [name]) or (name, size) == ("queries", BATCH):
                continue
            problem, cells = problem_of(source, size, name == "queries"), []
            for kernel in arguments.kernels:
                applies = name != "queries" or kernel in WITH_QUERIES
                cells.append(cell(CONTESTS[kernel](problem), problem, arguments) if applies else "")
            print(f"| {name} | {size} |", " | ".join(cells), "|", flush=True)


def cell(contest: Contest, problem: Problem, arguments: argparse.Namespace) -> str:
    forms = {"pcnet": problem, "pcnet torch": problem.on(arguments.device)}
    seconds = {name: timing.median for name, timing in match(contest, problem, forms, arguments.seconds).items()}
    peers = {name: peer for name, peer in contest.peers.items() if name in seconds}
    on_cpu = min((seconds[name] for name, peer in peers.items() if not peer.on_gpu), default=np.nan)
    bests = on_cpu, min(map(seconds.get, peers), default=np.nan)
    ratios = " / ".join(f"{best / seconds.get(form, np.nan):.1f}" for best, form in zip(bests, forms, strict=True))
    return ratios + arguments.details * f" ({', '.join(f'{name} {1000 * own:.3g}' for name, own in seconds.items())})"


if __name__ == "__main__":
    main()
