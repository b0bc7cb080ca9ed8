"""Times reading and writing ten million rows of x, y, z, intensity and label, in several spellings.

python benchmarks/text.py FOLDER      needs 1 GB there, and leaves nothing
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from pcnet_cli.classes import Classes
from pcnet_cli.cloud import Prediction
from pcnet_cli.formats import open_scan, write_labelled

DISTINCT, REPEATS = 100_000, 100
SPELLINGS = {
    "commas": lambda text: text,
    "spaces": lambda text: text.replace(",", " "),
    "aligned with runs of spaces": lambda text: text.replace(",", "   "),
    "semicolons, decimal commas, CRLF": lambda text: text.replace(",", ";").replace(".", ",").replace("\n", "\r\n"),
    "names as labels": lambda text: text.replace(",2\n", ",ground\n").replace(",6\n", ",building\n"),
}


def main(folder: Path) -> None:
    rng = np.random.default_rng(0)
    points = rng.uniform(0, 1000, (DISTINCT, 4)) + np.array([500_000, 5_400_000, 0, 0])
    rows = "".join(f"{x:.3f},{y:.3f},{z:.3f},{i:.0f},{rng.choice([2, 6])}\n" for x, y, z, i in points)
    for name, spell in SPELLINGS.items():
        with (path := folder / "in.txt").open("w", newline="") as file:
            file.writelines([spell("x,y,z,intensity,label\n"), *[spell(rows)] * REPEATS])
        start = time.perf_counter()
        scan = open_scan(path)
        count = sum(map(len, scan.chunks()))
        print(f"{name}: {count:,} rows, {path.stat().st_size / 1e6:.0f} MB, {time.perf_counter() - start:.1f} s")
    prediction = Prediction(np.full(count, 2, np.int32), rng.random(count, np.float32))
    start = time.perf_counter()
    write_labelled(scan, folder / "out.csv", prediction, Classes.parse("ground=2"), "")
    print(f"the last, written with labels as .csv: {time.perf_counter() - start:.1f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir=sys.argv[1]) as scratch:
        main(Path(scratch))
