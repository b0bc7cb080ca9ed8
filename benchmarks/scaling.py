"""How the kernels' time and memory grow from one million points to ten, on Linux.

python benchmarks/scaling.py
"""

import ctypes
import re
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from pcnet_cli import kernels
from pcnet_cli.engine.bench.problems import DEPTH, K, Problem, landscape

CALLS = {
    "k-NN": lambda p: kernels.knn(p.points, K),
    "Range search": lambda p: kernels.radius_neighbors(p.points, p.radius),
    "Normals": lambda p: kernels.estimate_normals(p.points),
    "Farthest points": lambda p: kernels.farthest_points(p.points, p.picks),
    "Octree": lambda p: kernels.build_octree(p.points, DEPTH),
    "Rings": lambda p: kernels.ring_neighbors(p.points, p.normals, p.centers, 0, p.radius / 2**0.5, K),
}


def megabytes(field: str) -> float:
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def cost(run: Callable[[], object]) -> tuple[float, float]:
    """The median seconds of three calls, and the most memory that one adds."""
    run()
    seconds, before = [], megabytes("VmRSS")
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    for _ in range(3):
        start = time.perf_counter()
        run()
        seconds.append(time.perf_counter() - start)
    return sorted(seconds)[1], megabytes("VmHWM") - before


def main() -> None:
    ctypes.CDLL(None).mallopt(-3, 2**20)  # M_MMAP_THRESHOLD: freed arrays must not hide in the heap
    problems = [Problem.of([landscape(size)]) for size in (10**6, 10**7)]
    print("| Kernel | Time | Memory |\n|---|---|---|")
    for name, call in CALLS.items():
        small, large = (cost(partial(call, problem)) for problem in problems)
        print(f"| {name} | {large[0] / small[0]:.1f}× | {large[1] / small[1]:.1f}× ({large[1]:,.0f} MB) |", flush=True)


if __name__ == "__main__":
    main()
