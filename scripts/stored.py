"""Makes the tiny workspace that tests/test_stored.py opens, from the synthetic sample.

    python scripts/stored.py tests/stored/version-1

Run it once for each new format version. The folders of earlier versions stay as they are.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import laspy
import numpy as np

from pcnet_cli import kernels, load_model, read_cloud
from pcnet_cli.samples import SAMPLE_DATA

SCANS = ("train/village_1.laz", "train/village_2.laz", "test/village_5.laz")
SYNSETS = {"chair": ("03001627", 12), "table": ("04379243", 47)}
"""With the code of the first part."""
SHAPE_SPLITS = ("train", "train", "train", "val", "test")

DATASETS = {"scans": "scans", "shapes": "shapes", "parts": "shapenet"}
RUNS = {
    "psiunet": ("scans", 200, "point_width=8", "widths=8,12,16", "depths=1", "batch_size=2"),
    "psicnn": ("shapes", 60, "point_width=8", "widths=8,8", "head=8", "points=128"),
    "acnn": (
        *("parts", 100, "centres=32", "width=4", "global_widths=8", "level_width=8", "point_widths=8", "head=16"),
        *("points=128", "scale=2", "bfloat16=false"),
    ),
}


def write_scans(folder: Path) -> Iterator[tuple[str, dict[str, float]]]:
    """Each file's name, and the sum of each of its fields."""
    for name in SCANS:
        scan = laspy.convert(laspy.read(SAMPLE_DATA / "scans" / name), point_format_id=7)
        roof = np.flatnonzero(scan.classification == 6)[0]
        around = np.abs(scan.xyz[:, :2] - scan.xyz[roof, :2]).max(1) < 14
        scan.points = scan.points[np.random.default_rng(0).permutation(np.flatnonzero(around))[:1000]]
        scan.red, scan.green, scan.blue = (scan.intensity // shade for shade in (1, 2, 3))  # the sample has no colour
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        scan.write(folder / name)
        fields = ("x", "y", "z", "classification", "red", "green", "blue", "return_number", "number_of_returns")
        yield name, {field: np.array(scan[field], np.float64).sum() for field in fields}


def write_shapes(classes: Path, parts: Path) -> Iterator[tuple[str, dict[str, float]]]:
    """The same shapes twice: in a folder per class, and in ShapeNet's layout with normals, where y is up."""
    lists: dict[str, list[str]] = {split: [] for split in SHAPE_SPLITS}
    for category, (synset, first_part) in SYNSETS.items():
        for number, split in enumerate(SHAPE_SPLITS, 1):
            name, sample = f"{category}{number}", SAMPLE_DATA / "shapenet" / synset
            points = np.loadtxt(sample / "points" / f"{name}.pts")
            codes = np.loadtxt(sample / "points_label" / f"{name}.seg") - 1 + first_part
            kept = kernels.farthest_points(points, 128)
            table = np.column_stack([points, kernels.estimate_normals(points), codes])[kept].round(4)
            x, y, z, _, ny, _, codes = table.T
            save(parts / synset / f"{name}.txt", table)
            save(classes / split / category / f"{name}.xyz", np.column_stack([x, -z, y]))
            lists[split].append(f"shape_data/{synset}/{name}")
            yield name, {"x": x.sum(), "y": -z.sum(), "z": y.sum(), "nz": ny.sum(), "codes": codes.sum()}
    (parts / "train_test_split").mkdir()
    for split, names in lists.items():
        (parts / "train_test_split" / f"shuffled_{split}_file_list.json").write_text(json.dumps(names), "utf-8")


def save(path: Path, table: np.ndarray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savetxt(path, table, "%g")


def pcnet(workdir: Path, *words: object) -> dict:
    command = [sys.executable, "-m", "pcnet_cli", *map(str, words), "--workdir", workdir, "--json"]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def main(target: Path) -> None:
    target.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as scratch:
        # A manifest holds its sources' relative paths and their times: neither should tell of this machine.
        work, sources = Path(scratch), Path(scratch) / "sources"
        known = {"scans": dict(write_scans(sources / "scans"))}
        known["shapes"] = dict(write_shapes(sources / "shapes", sources / "parts"))
        for path in sources.rglob("*"):
            os.utime(path, (0, 0))
        known["prepared"] = {name: pcnet(work, "prepare", kind, sources / name) for name, kind in DATASETS.items()}
        shutil.copytree(work / "datasets", target / "datasets")
        for network, (data, epochs, *changes) in RUNS.items():
            pcnet(work, "train", network, "--data", data, "--epochs", epochs, *(f"--set={c}" for c in changes))
            (target / "runs" / network).mkdir(parents=True)
            shutil.copy(work / "runs" / network / "model.safetensors", target / "runs" / network)
        known["accuracy"] = {network: pcnet(work, "eval", network)["overall_accuracy"] for network in RUNS}

        scan = read_cloud(shutil.copy(sources / "scans" / SCANS[-1], target / "scan.laz"))
        chair = read_cloud(shutil.copy(sources / "shapes/test/chair/chair5.xyz", target / "chair.xyz"))
        np.savez_compressed(
            target / "predictions.npz",
            psiunet=load_model("psiunet", workdir=work).predict(scan).confidence,
            psicnn=load_model("psicnn", workdir=work).classify(chair)["chair"],
            acnn=load_model("acnn", workdir=work).predict(chair, category="chair").confidence,
        )
    (target / "known.json").write_text(json.dumps(known, indent=1) + "\n", "utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
