"""The facts that `info` shows. Only those of models and devices need torch."""

import platform
from importlib import metadata
from pathlib import Path
from typing import Any

from pcnet_cli.classes import name_of_code
from pcnet_cli.cloud import UNLABELLED
from pcnet_cli.datasets.dataset import Dataset
from pcnet_cli.datasets.splits import SPLITS
from pcnet_cli.datasets.survey import survey
from pcnet_cli.errors import InputError
from pcnet_cli.formats import SUFFIXES, Hints, Scan, open_scan
from pcnet_cli.progress import Progress, silent, tracked
from pcnet_cli.workspace import CHECKPOINT_FILE, MANIFEST_FILE, MODEL_FILE, Workspace

Facts = dict[str, Any]


def describe(workspace: Workspace, thing: str | None, hints: Hints, progress: Progress = silent) -> Facts:
    """A scan, a dataset or a model, by its path or name; without one, the workspace."""
    if thing is None:
        return describe_workspace(workspace)
    path, contents = Path(thing), _contents(workspace)
    if thing in contents["models"] + contents["unfinished"] or (path / MODEL_FILE).is_file():
        return describe_model(workspace.model(thing))
    if thing in contents["datasets"]:
        return describe_dataset(Dataset(workspace.dataset(thing)))
    if (path / MANIFEST_FILE).is_file():
        return describe_dataset(Dataset(path))
    if path.suffix == Path(MODEL_FILE).suffix:
        return describe_model(workspace.model(thing))
    if path.exists() or path.suffix.lower() in SUFFIXES:
        return describe_scan(open_scan(path, hints), progress)
    raise InputError(f"{thing!r} is no file, and no dataset or model in {workspace.root}. `pcnet info` lists those.")


def describe_scan(scan: Scan, progress: Progress = silent) -> Facts:
    found = survey(tracked(scan.chunks(), progress("Reading", scan.count)), scan.count)
    xy, z = scan.units
    low, high = ([v / unit for v, unit in zip(corner, (xy, xy, z), strict=True)] for corner in (found.low, found.high))
    return {
        "scan": str(scan.path),
        "format": scan.format,
        "points": found.points,
        "crs": scan.crs,
        "units": "degrees" if scan.in_degrees else f"{xy:.6g} m, z {z:.6g} m" if scan.units_known else None,
        "low": low,
        "high": high,
        "spacing": None if scan.in_degrees else found.spacing,
        "features": found.features,
        "classes": {
            "unlabelled" if code == UNLABELLED else name_of_code(code, scan.asprs): {"codes": [code], "points": count}
            for code, count in found.codes.items()
        },
    }


def describe_dataset(dataset: Dataset) -> Facts:
    manifest, counts = dataset.manifest, {split: dataset.points_per_class(dataset.split(split)) for split in SPLITS}
    return {
        "dataset": dataset.name,
        "kind": manifest.kind,
        "files": len(manifest.files),
        "points": sum(file.entry.survey.points for file in manifest.files),
        "spacing": manifest.spacing,
        "block": manifest.block,
        **({"scaled_height": manifest.height} if manifest.height else {}),
        "classes": {
            name: {"codes": list(codes), **{split: int(counts[split][index]) for split in SPLITS}}
            for index, (name, codes) in enumerate(zip(dataset.classes.names, dataset.classes.codes, strict=True))
        },
    }


def describe_model(path: Path) -> Facts:
    from pcnet_cli.engine.card import Card, read_tensors

    card, _ = read_tensors(path, Card)
    classes = zip(card.classes.names, card.classes.codes, strict=True)
    return {
        "model": str(path),
        "network": card.network,
        "task": card.task.value,
        "parameters": sum(parameter.numel() for parameter in card.build().parameters()),
        "trained_on": card.trained_on.name,
        "validation_iou": card.validation_iou,
        "block": card.sampling.core,
        "voxel": card.sampling.voxel,
        "features": list(card.sampling.features),
        "needs": list(card.sampling.required),
        "classes": {name: {"codes": list(codes)} for name, codes in classes},
    }


def describe_workspace(workspace: Workspace) -> Facts:
    import torch

    from pcnet_cli.engine.devices import cuda_obstacle, describe_device

    gpus = [] if cuda_obstacle() else [torch.device("cuda", index) for index in range(torch.cuda.device_count())]
    return {
        "workspace": str(workspace.root),
        **_contents(workspace),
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
