"""Times the octree of 100,000 neighbouring points of a scan at depth 8, beside ocnn's.

python benchmarks/octree.py SCAN [DEVICE]
"""

import sys

import numpy as np
import ocnn
import torch
from timing import race

from pcnet_cli import kernels, read_cloud

POINTS, DEPTH = 100_000, 8


def main(path: str, device: str = "cpu") -> None:
    xyz = read_cloud(path).xyz
    xyz -= np.median(xyz, axis=0)
    xyz = xyz[np.sort(np.abs(xyz[:, :2]).max(1).argsort()[:POINTS])]
    # ocnn wants [-1, 1]³. Filling that cube gives both the same cells, and pcnet still has to find the bounds.
    points = torch.tensor((xyz - xyz.min(0)) / np.ptp(xyz, axis=0) * 2 - 1, dtype=torch.float32, device=device)
    points = points.contiguous()
    inside = points.clamp(max=1 - 1e-6)

    def theirs() -> ocnn.octree.Octree:
        octree = ocnn.octree.Octree(DEPTH, full_depth=2, device=device)
        octree.build_octree(ocnn.octree.Points(inside))
        return octree

    leaves = len(kernels.build_octree(points, DEPTH).positions[0]), int(theirs().nnum_nempty[DEPTH])
    assert abs(leaves[0] - leaves[1]) < 0.001 * leaves[0], leaves
    seconds = race({"pcnet": lambda: kernels.build_octree(points, DEPTH), "ocnn": theirs}, rounds=50)
    print(f"{len(points):,} points, {leaves[0]:,} leaves, {device}, {torch.get_num_threads()} threads")
    print(*(f"{name} {1000 * value:.2f} ms" for name, value in seconds.items()), sep="  ", end="  ")
    print(f"ratio {seconds['ocnn'] / seconds['pcnet']:.1f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
