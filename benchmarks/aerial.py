"""Scores a model on labelled airborne tiles: as they are, without returns and thinned; its terrain and its confidence.

python benchmarks/aerial.py FOLDER MODEL [RIVAL...]     the rival's command gets an input and an output folder appended
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import laspy
import numpy as np
from scipy.interpolate import LinearNDInterpolator

from pcnet_cli.classes import GROUND, Classes
from pcnet_cli.engine.scoring.scores import Confusion

CLASSES = Classes.parse("other=1,7,18 ground=2 vegetation=5,3,4 building=6")
THINNED_DENSITY = 4
CONFIDENCE_EDGES = (0, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99, 1.01)


def degraded(path: Path, without_returns: bool, thinned: bool) -> laspy.LasData:
    scan = laspy.read(path)
    if without_returns:
        scan.return_number[:] = scan.number_of_returns[:] = 1
    if thinned:
        area = 4 * len(np.unique(scan.xyz[:, :2] // 2, axis=0))
        scan.points = scan.points[np.random.default_rng(0).random(len(scan)) < THINNED_DENSITY * area / len(scan)]
    return scan


def labelled(scans: dict[str, laspy.LasData], command: list[str]) -> list[tuple[laspy.LasData, laspy.LasData]]:
    with tempfile.TemporaryDirectory() as source, tempfile.TemporaryDirectory() as target:
        for name, scan in scans.items():
            scan.write(Path(source) / name)
        words = [word.format(source) for word in command]
        subprocess.run([*words, target], check=True, capture_output=True)
        return [(scan, laspy.read(Path(target) / name)) for name, scan in scans.items()]


def ious(pairs: list[tuple[laspy.LasData, laspy.LasData]]) -> str:
    tally = Confusion(CLASSES)
    for truth, found in pairs:
        tally.add(np.asarray(truth.classification), np.asarray(found.classification))
    scores = tally.scores()
    by_class = [f"{name} {100 * row['iou']:.1f}" for name, row in scores["classes"].items() if row["points"]]
    return f"{', '.join(by_class)}, mean {100 * scores['mean_iou']:.1f}"


def terrain_error(truth: laspy.LasData, found: laspy.LasData) -> float:
    """The RMS between the two triangulated grounds, on a 1 m grid."""
    xyz = truth.xyz - truth.xyz.min(0)
    x, y = np.mgrid[0.5 : xyz[:, 0].max(), 0.5 : xyz[:, 1].max()]
    grounds = (xyz[np.asarray(scan.classification) == GROUND] for scan in (truth, found))
    true, own = (LinearNDInterpolator(ground[:, :2], ground[:, 2])(x, y) for ground in grounds)
    return float(np.sqrt(np.nanmean((true - own) ** 2)))


def show_confidence(pairs: list[tuple[laspy.LasData, laspy.LasData]]) -> None:
    true, found = (CLASSES.indices_of(np.hstack([pair[side].classification for pair in pairs])) for side in (0, 1))
    bins = np.digitize(np.hstack([scan.confidence for _, scan in pairs]), CONFIDENCE_EDGES) - 1
    for index in np.unique(bins):
        right = (true == found)[(bins == index) & (true >= 0)]
        print(f"confidence from {CONFIDENCE_EDGES[index]}: {len(right):,} points, {right.mean():.1%} right")


def main(folder: str, model: str, *rival: str) -> None:
    paths = sorted(Path(folder).glob("*.la[sz]"))
    commands = {"pcnet": [sys.executable, "-m", "pcnet_cli", "predict", "{}", "--model", model, "-o"]}
    commands |= {"rival": [*rival, "{}"]} if rival else {}
    for case, changes in {"as it is": (0, 0), "no returns": (1, 0), "thinned": (0, 1), "both": (1, 1)}.items():
        for name, command in commands.items():
            pairs = labelled({path.name: degraded(path, *changes) for path in paths}, command)
            print(f"{case}, {name}: {ious(pairs)}")
            if not any(changes):
                print("terrain RMS in cm:", *(f"{100 * terrain_error(*pair):.1f}" for pair in pairs))
                if name == "pcnet":
                    show_confidence(pairs)


if __name__ == "__main__":
    main(*sys.argv[1:])
