"""Times `pcnet predict` beside another program, whole process against whole process.

python benchmarks/predict.py SCAN.laz MODEL RIVAL...      the rival's command gets the input and the output appended
"""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import laspy

from pcnet_cli.engine.bench.timing import race


def label(command: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder) / "labelled.laz"
        subprocess.run([*command, output], check=True, capture_output=True)


def main(scan: str, model: str, *rival: str) -> None:
    commands = {"pcnet": [sys.executable, "-m", "pcnet_cli", "predict", scan, "--model", model, "-o"]}
    commands |= {"rival": [*rival, scan]} if rival else {}
    for command in commands.values():
        label(command)
    timings = race({name: partial(label, command) for name, command in commands.items()}, seconds=30)
    seconds = {name: timing.median for name, timing in timings.items()}
    with laspy.open(scan) as reader:
        points = reader.header.point_count
    for name, value in seconds.items():
        print(f"{name}: {points:,} points in {value:.2f} s, {points / value:,.0f} points/s")
    if rival:
        print(f"ratio {seconds['rival'] / seconds['pcnet']:.1f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
