"""Time and peak memory of the commands that stream, on mosaics of growing size, sorted and shuffled. Needs Linux.

python benchmarks/sizes.py TILES SCRATCH [--millions 10 100] [--commands predict info]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

COMMANDS = {
    "predict": "predict {scan} -o labelled.laz --model aerial",
    "prepare": "prepare scans {scan}",
    "eval": "eval --truth {scan} --predicted {scan}",
    "info": "info {scan}",
    "render": "render {scan} -o picture.png",
}


def mosaic(tiles: Path, scratch: Path, millions: int, order: str) -> Path:
    """Made by another process, since a child's peak memory starts at its parent's."""
    if not (path := scratch.resolve() / f"{millions}-{order}.laz").exists():
        words = [tiles, path, str(millions * 10**6), *["--shuffled"] * (order == "shuffled")]
        subprocess.run([sys.executable, Path(__file__).with_name("mosaic.py"), *words], check=True)
    return path


def measure(command: str, scan: Path) -> tuple[float, float]:
    """Seconds, and gigabytes resident at the peak."""
    words = [word.format(scan=scan) for word in command.split()]
    with tempfile.TemporaryDirectory(dir=scan.parent) as folder, tempfile.TemporaryFile() as log:
        start = time.perf_counter()
        process = subprocess.Popen([sys.executable, "-m", "pcnet_cli", *words], cwd=folder, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        if status:
            log.seek(0)
            sys.exit(log.read().decode())
    return seconds, usage.ru_maxrss * 1024 / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tiles", type=Path)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--millions", type=int, nargs="+", default=[10, 100])
    parser.add_argument("--commands", nargs="+", choices=COMMANDS, default=list(COMMANDS))
    arguments = parser.parse_args()
    print("| Command | Order |", *(f"{size} M |" for size in arguments.millions), "Time grows |")
    print("|---" * (3 + len(arguments.millions)) + "|")
    for name in arguments.commands:
        for order in ("sorted", "shuffled"):
            scans = [mosaic(arguments.tiles, arguments.scratch, size, order) for size in arguments.millions]
            found = [measure(COMMANDS[name], scan) for scan in scans]
            cells = (f"{seconds:.1f} s, {peak:.2f} GB |" for seconds, peak in found)
            print(f"| `{name}` | {order} |", *cells, f"{found[-1][0] / found[0][0]:.1f}× |", flush=True)


if __name__ == "__main__":
    main()
