"""A training run on disk: its plan, its checkpoint while it lasts, and its model when it is done."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import BaseModel
from torch import Tensor

from pcnet_cli.datasets.augmentation import OPTIONAL_FEATURES
from pcnet_cli.datasets.dataset import Dataset
from pcnet_cli.datasets.splits import Part
from pcnet_cli.engine.card import Card, TrainingData, read_tensors, write_tensors
from pcnet_cli.errors import InputError
from pcnet_cli.models import network_named
from pcnet_cli.models.recipes import Recipe, load_recipe
from pcnet_cli.models.settings import Sampling, Task
from pcnet_cli.stored import Stored
from pcnet_cli.workspace import CHECKPOINT_FILE, MODEL_FILE, Workspace, replacing

FEWEST_VOXELS, MOST_VOXELS = 25, 1024
"""Along the side of a block."""


class Request(BaseModel):
    """What the user asked for. None leaves the choice to pcnet."""

    network: str
    data: str | None = None
    recipe: str | None = None
    changes: list[str] | None = None
    epochs: int | None = None
    minutes: float | None = None
    seed: int | None = None
    test: str | None = None


class State(Stored):
    request: Request
    recipe: Recipe
    card: Card
    step: int = 0
    seconds: float = 0
    idle_seconds: float = 0
    """Of those, the ones spent on starting up and compiling."""
    validations: int = 0
    """How many of the planned ones are behind."""
    validated_step: int | None = None


@dataclass
class Run:
    folder: Path
    dataset: Dataset
    state: State
    tensors: dict[str, Tensor]
    """Those of the checkpoint that the run resumes from."""

    def save_checkpoint(self, tensors: dict[str, Tensor]) -> None:
        write_tensors(self.folder / CHECKPOINT_FILE, self.state, tensors)

    def finish(self, weights: dict[str, Tensor]) -> Path:
        write_tensors(self.folder / MODEL_FILE, self.state.card, weights)
        (self.folder / CHECKPOINT_FILE).unlink(missing_ok=True)
        return self.folder / MODEL_FILE


def new_run(workspace: Workspace, request: Request, name: str | None = None) -> Run:
    network_named(request.network)
    dataset = Dataset(workspace.dataset(request.data))
    dataset.require_current()
    manifest = dataset.manifest
    prepared = [f"{key}={value}" for key in ("stride", "points") if (value := getattr(manifest, key))]
    recipe = load_recipe(request.network, request.recipe or "tuned", manifest.kind, prepared + (request.changes or []))
    if not (parts := dataset.split("train", request.test)):
        raise InputError(f"--test {request.test!r} leaves {dataset.name} no training points. Match fewer files.")
    if not recipe.schedule.validation:
        parts += dataset.split("val", request.test)
    card = Card(
        network=request.network,
        shape=recipe.network,
        task=Task.SEGMENTATION,
        classes=dataset.classes,
        bfloat16=recipe.schedule.bfloat16,
        sampling=_sampling(recipe, dataset, parts),
        trained_on=TrainingData(
            name=dataset.name,
            kind=manifest.kind,
            fingerprint=dataset.fingerprint,
            is_sample=manifest.is_sample,
            test=request.test,
            with_val=not recipe.schedule.validation,
            scans=sorted({part.scan.survey.identity for part in parts}),
            spacing=manifest.spacing,
            extent=manifest.extent,
        ),
    )
    settled = {"data": dataset.name, "recipe": request.recipe or "tuned", "seed": request.seed or 0}
    state = State(request=request.model_copy(update=settled), recipe=recipe, card=card)
    if name in [run.name for run in workspace.runs.holding(CHECKPOINT_FILE)]:
        raise InputError(f"The run {name!r} exists and is unfinished. Add --resume, or give another --name.")
    folder = workspace.runs.vacancy(name, request.network)
    with replacing(folder) as partial:
        partial.mkdir()
        write_tensors(partial / CHECKPOINT_FILE, state, {})
    return Run(folder, dataset, state, {})


def resumed_run(workspace: Workspace, request: Request, name: str | None = None) -> Run:
    """The named run, or the newest unfinished one of that network. Options that are repeated must be the same."""
    for folder in workspace.runs.holding(CHECKPOINT_FILE):
        if name in (None, folder.name):
            state, tensors = read_tensors(folder / CHECKPOINT_FILE, State)
            if name or state.request.network == request.network:
                break
    else:
        which = f"named {name!r}" if name else f"of {request.network}"
        raise InputError(f"{workspace.runs.folder} has no unfinished run {which}. Leave out --resume to start one.")
    for option, value in request.model_dump(exclude_none=True).items():
        if value != (before := getattr(state.request, option)):
            raise InputError(
                f"{folder.name} was started with {option} {before!r}, not {value!r}. Leave that option out."
            )
    dataset = Dataset(workspace.dataset(state.request.data))
    if dataset.fingerprint != state.card.trained_on.fingerprint:
        raise InputError(f"{dataset.folder} has changed since {folder.name} was started. Start a new run.")
    dataset.require_current()
    return Run(folder, dataset, state, tensors)


def _sampling(recipe: Recipe, dataset: Dataset, parts: list[Part]) -> Sampling:
    surveys = [part.scan.survey for part in parts]
    heights = [np.ptp(part.scan.floor_and_ceiling) for part in parts if dataset.manifest.height]
    unknown = set(OPTIONAL_FEATURES).difference(*(survey.features for survey in surveys))
    if not (features := tuple(name for name in recipe.inputs.features if name not in unknown)):
        raise InputError(f"{dataset.name} has none of the features {', '.join(recipe.inputs.features)}. Add height.")
    optional = [name for name in features if name in OPTIONAL_FEATURES]
    always_there = tuple(name for name in optional if all(name in survey.features for survey in surveys))
    block, inputs = dataset.manifest.block, recipe.inputs
    finest = min(inputs.finest_voxel, block / FEWEST_VOXELS)
    voxels = max(1, round(block / max(inputs.voxel_spacings * dataset.manifest.spacing, finest)))
    if voxels > MOST_VOXELS:
        raise InputError(f"Blocks of {block:g} m would be {voxels} voxels wide. Prepare again with smaller --blocks.")
    return Sampling(
        core=block,
        halo=block / voxels * (min(max(inputs.window - voxels, 0), voxels) // 2),
        voxel=block / voxels,
        points=inputs.points,
        height=dataset.manifest.height,
        rooms=tuple(np.quantile(heights, (0, 0.5, 1))) if heights else None,
        features=features,
        required=() if recipe.augmentation.feature_dropout else always_there,
    )
