"""Labels one mosaic in several ways, and prints how many points keep the labels that they get as one file.

python benchmarks/agreement.py TILES [POINTS] [TILE_METRES]
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import laspy
import numpy as np
from distributed import LocalCluster
from mosaic import mosaic, shuffling, write_tiles


def label(source: Path, rows: dict[str, np.ndarray], *options: str) -> tuple[np.ndarray, float]:
    """The labels in the mosaic's order, given which of its rows each file has, and the seconds taken."""
    with tempfile.TemporaryDirectory() as output:
        command, start = ["predict", source, "-o", output, "--model", "aerial", *options], time.perf_counter()
        subprocess.run([sys.executable, "-m", "pcnet_cli", *command], check=True, capture_output=True)
        seconds, labels = time.perf_counter() - start, np.zeros(sum(map(len, rows.values())), np.uint8)
        for name, own in rows.items():
            labels[own] = laspy.read(Path(output, name)).classification
    return labels, seconds


def main(tiles: str, points: str = "10000000", side: str = "330") -> None:
    scan = mosaic(Path(tiles), int(points))
    with tempfile.TemporaryDirectory() as name:
        folder, rows, order = Path(name), np.arange(len(scan)), shuffling(len(scan))
        scan.write(folder / "whole.laz")
        scan[order].write(folder / "shuffled.laz")
        whole = folder / "whole.laz", {"whole.laz": rows}
        tiled = folder / "tiles", write_tiles(scan, folder / "tiles", float(side))
        expected = label(*whole)[0]

        def compare(way: str, *arguments: object) -> None:
            labels, seconds = label(*arguments)
            print(f"| {way} | {np.count_nonzero(labels != expected):,} | {seconds:.1f} |", flush=True)

        print(f"| Labelled | Points that differ, of {len(scan):,} | Seconds |\n|---|---|---|")
        compare("Again", *whole)
        compare("On one thread", *whole, "--threads", "1")
        compare("Shuffled", folder / "shuffled.laz", {"shuffled.laz": order})
        compare(f"As {len(tiled[1])} tiles of {side} m", *tiled)
        with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
            compare("Those through two Dask workers", *tiled, "--scheduler", cluster.scheduler_address)


if __name__ == "__main__":
    main(*sys.argv[1:])
