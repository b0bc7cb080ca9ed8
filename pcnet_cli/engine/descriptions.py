"""The facts that `info` shows. Only those of models and devices need torch."""

import platform
from collections import Counter
from collections.abc import Mapping
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

from pcnet_cli.classes import code_of_name, is_name, name_of_code
from pcnet_cli.cloud import UNLABELLED
from pcnet_cli.datasets.dataset import Dataset
from pcnet_cli.datasets.opening import open_dataset
from pcnet_cli.datasets.scan_set import ScanSet
from pcnet_cli.datasets.shape_set import ShapeSet
from pcnet_cli.datasets.splits import SPLITS
from pcnet_cli.datasets.survey import survey
from pcnet_cli.errors import InputError
from pcnet_cli.formats import SUFFIXES, Hints, Scan, open_scan
from pcnet_cli.models.settings import Sampling, Task
from pcnet_cli.progress import Progress, silent, tracked
from pcnet_cli.workspace import BUNDLED, CHECKPOINT_FILE, MANIFEST_FILE, MODEL_FILE, Workspace

Facts = dict[str, Any]

UNCOUNTED = "higher codes"


def describe(workspace: Workspace, thing: str | None, hints: Hints, progress: Progress = silent) -> Facts:
    """A scan, a dataset or a model, by its path or name; without one, the workspace."""
    if thing is None:
        return describe_workspace(workspace)
    path, contents = Path(thing), _contents(workspace)
    if thing in contents["models"] + contents["unfinished"] + [BUNDLED] or (path / MODEL_FILE).is_file():
        return describe_model(workspace.model(thing))
    if thing in contents["datasets"]:
        return describe_dataset(open_dataset(workspace.dataset(thing)))
    if (path / MANIFEST_FILE).is_file():
        return describe_dataset(open_dataset(path))
    if path.suffix == Path(MODEL_FILE).suffix:
        return describe_model(workspace.model(thing))
    if path.exists() or path.suffix.lower() in SUFFIXES:
        return describe_scan(open_scan(path, hints), progress)
    raise InputError(f"{thing!r} is no file, and no dataset or model in {workspace.root}. `pcnet info` lists those.")


def describe_scan(scan: Scan, progress: Progress = silent) -> Facts:
    found = survey(tracked(scan.without("intensity").chunks(), progress("Reading", scan.count)), scan.count)
    xy, z = scan.units
    corners = scan.in_file_frame(np.array([found.low, found.high])) + 0.0  # no -0.0
    names = {UNLABELLED: "unlabelled"} | found.names
    points = {(code, names.get(code) or name_of_code(code, scan.asprs)): n for code, n in found.codes.items()}
    if found.uncounted:
        points[code_of_name(UNCOUNTED), UNCOUNTED] = found.uncounted
    return {
        "scan": str(scan.path),
        "format": scan.format,
        "points": found.points,
        "crs": scan.crs,
        "units": "degrees" if scan.in_degrees else f"{xy:.6g} m, z {z:.6g} m" if scan.units_known else None,
        "low": corners.min(0).tolist(),
        "high": corners.max(0).tolist(),
        "spacing": None if scan.in_degrees else found.spacing,
        "features": found.features,
        "classes": class_rows(points),
    }


def class_rows(points: Mapping[tuple[int, str], int]) -> dict[str, Facts]:
    """From the points by code and name. Codes may share a name, and a label that is a name has no code."""
    rows: dict[str, Facts] = {}
    for (code, name), count in points.items():
        row = rows.setdefault(name, {"codes": [], "points": 0})
        row["codes"] += [] if is_name(code) else [code]
        row["points"] += count
    return rows


def describe_dataset(dataset: Dataset[Any]) -> Facts:
    splits = {split: dataset.split(split) for split in SPLITS}
    counts = {split: dataset.count_per_class(items) for split, items in splits.items()}
    facts: Facts = {"dataset": dataset.name, "kind": dataset.manifest.kind, "task": dataset.task.value}
    if isinstance(dataset, ShapeSet):
        sizes = [len(shape.points) for shape in dataset.shapes]
        facts |= {"layout": dataset.manifest.layout, "shapes": len(sizes), "points": sum(sizes)}
        if dataset.task is Task.PARTS:
            shapes = {split: Counter(shape.category for shape in items) for split, items in splits.items()}
            names = (category.name for category in dataset.manifest.categories)
            facts["categories"] = {name: {split: shapes[split][name] for split in SPLITS} for name in names}
    elif isinstance(dataset, ScanSet):
        manifest = dataset.manifest
        facts |= {"files": len(manifest.files), "points": sum(file.entry.survey.points for file in manifest.files)}
        facts |= {"spacing": manifest.spacing, "cube" if manifest.cubes else "block": manifest.block}
        facts |= {"scaled_height": manifest.height} if manifest.height else {}
    facts["classes"] = {
        name: {"codes": list(codes), **{split: int(counts[split][index]) for split in SPLITS}}
        for index, (name, codes) in enumerate(zip(dataset.classes.names, dataset.classes.codes, strict=True))
    }
    return facts


def describe_model(path: Path) -> Facts:
    from pcnet_cli.engine.model import load_model

    model = load_model(path.absolute(), device="cpu")
    card = model.card
    sampling, classes = card.sampling, zip(card.written.names, card.written.codes, strict=True)
    inputs: Facts = (
        {"block": sampling.core, "voxel": sampling.voxel, "needs": list(sampling.required)}
        if isinstance(sampling, Sampling)
        else {"points": sampling.points}
    )
    return {
        "model": str(path),
        "network": card.network,
        "task": card.task.value,
        "parameters": sum(parameter.numel() for parameter in model.network().parameters()),
        "trained_on": card.trained_on.name,
        **({"fine_tuned_from": card.parent} if card.parent else {}),
        **card.validation,
        "features": list(sampling.features),
        **inputs,
        "classes": {name: {"codes": list(codes)} for name, codes in classes},
        **({"credits": " ".join(card.credits)} if card.credits else {}),
    }


def describe_workspace(workspace: Workspace) -> Facts:
    import torch

    from pcnet_cli.engine.devices import cuda_obstacle, describe_device

    gpus = [] if cuda_obstacle() else [torch.device("cuda", index) for index in range(torch.cuda.device_count())]
    return {
        "workspace": str(workspace.root),
        **_contents(workspace),
        "bundled_models": [BUNDLED],
        "devices": [describe_device(device) for device in (torch.device("cpu"), *gpus)],
        "python": platform.python_version(),
        **{package: metadata.version(package) for package in ("pcnet", "torch", "numba", "numpy", "laspy")},
    }


def _contents(workspace: Workspace) -> dict[str, list[str]]:
    return {
        "datasets": [path.name for path in workspace.datasets.holding(MANIFEST_FILE)],
        "models": [path.name for path in workspace.runs.holding(MODEL_FILE)],
        "unfinished": [path.name for path in workspace.runs.holding(CHECKPOINT_FILE)],
    }
