"""A training run on disk: its plan, its checkpoint while it lasts, and its model when it is done."""

import csv
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from pydantic import BaseModel, Field
from torch import Tensor

from pcnet_cli.datasets.dataset import Dataset
from pcnet_cli.datasets.prepare import open_dataset
from pcnet_cli.engine import inheritance
from pcnet_cli.engine.card import Card, TrainingData, read_tensors, write_tensors
from pcnet_cli.engine.model import Model
from pcnet_cli.engine.sampling import sampling_for
from pcnet_cli.errors import InputError
from pcnet_cli.models import network_named
from pcnet_cli.models.recipes import Recipe, load_recipe
from pcnet_cli.stored import Stored
from pcnet_cli.workspace import BUNDLED, CHECKPOINT_FILE, METRICS_FILE, MODEL_FILE, Workspace, replacing

MAX_EPOCHS = MAX_MINUTES = 1_000_000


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
    parent: str | None = None


class Mark(BaseModel):
    """One row of a run's metrics."""

    step: int
    epoch: float
    seconds: float
    learning_rate: float
    loss: float
    validation: float | None


class State(Stored):
    request: Request
    recipe: Recipe
    card: Card
    fallback: Card | None = None
    """In fine-tuning, the card to write for as long as the best weights are the parent's."""
    parent_score: float | None = None
    step: int = 0
    seconds: float = 0
    idle_seconds: float = 0
    """Of those, the ones spent on starting up and compiling."""
    validations: int = 0
    """How many of the planned ones are behind."""
    validated_step: int | None = None
    history: list[Mark] = Field(default_factory=list)


@dataclass
class Run:
    folder: Path
    dataset: Dataset[Any]
    state: State
    tensors: dict[str, Tensor]
    """Those of the checkpoint that the run resumes from."""

    def save_checkpoint(self, tensors: dict[str, Tensor]) -> None:
        write_tensors(self.folder / CHECKPOINT_FILE, self.state, tensors)
        self._write_metrics()

    def finish(self, weights: dict[str, Tensor]) -> Path:
        self._write_metrics()
        if fallback := self.state.fallback:
            self.state.card = fallback.model_copy(update={"validation_score": self.state.parent_score})
        write_tensors(self.folder / MODEL_FILE, self.state.card, weights)
        (self.folder / CHECKPOINT_FILE).unlink(missing_ok=True)
        return self.folder / MODEL_FILE

    def _write_metrics(self) -> None:
        with replacing(self.folder / METRICS_FILE) as partial, partial.open("w", newline="") as file:
            table = csv.DictWriter(file, list(Mark.model_fields))
            table.writeheader()
            table.writerows(mark.model_dump() for mark in self.state.history)


def flattened(groups: dict[str, dict[str, Tensor]]) -> dict[str, Tensor]:
    """As a checkpoint holds them."""
    return {f"{group}/{name}": tensor for group, tensors in groups.items() for name, tensor in tensors.items()}


def new_run(workspace: Workspace, request: Request, name: str | None = None) -> Run:
    network_named(request.network)
    dataset = open_dataset(workspace.dataset(request.data))
    dataset.require_current()
    manifest = dataset.manifest
    prepared = [f"{key}={value}" for key in ("stride", "points") if (value := getattr(manifest, key, None))]
    changes = prepared + (request.changes or [])
    parent = None if request.parent is None else Model(workspace.model(request.parent), torch.device("cpu"))
    if parent:
        inheritance.require_suitable(parent, request.network, dataset, request.changes or [])
    recipe = load_recipe(request.network, request.recipe or "tuned", manifest.kind, dataset.task, changes, bool(parent))
    if not ((request.epochs or recipe.schedule.epochs) <= MAX_EPOCHS and (request.minutes or 0) <= MAX_MINUTES):
        raise InputError(f"A run can take up to {MAX_EPOCHS:,} epochs or {MAX_MINUTES:,} minutes. Ask for fewer.")
    if not (items := dataset.split("train", request.test)):
        raise InputError(f"--test {request.test!r} leaves {dataset.name} nothing to train on. Match fewer files.")
    if not recipe.schedule.validation:
        items += dataset.split("val", request.test)
    elif parent and not dataset.split("val", request.test):
        raise InputError(f"{dataset.name} has no validation split to compare with {parent.name} on. Add a val folder.")
    spacing, extent = dataset.scale
    card = Card(
        network=request.network,
        shape=recipe.network,
        task=dataset.task,
        classes=dataset.classes,
        bfloat16=recipe.schedule.bfloat16,
        sampling=parent.card.sampling if parent else sampling_for(recipe, dataset, items),
        trained_on=TrainingData(
            name=dataset.name,
            kind=manifest.kind,
            fingerprint=dataset.fingerprint,
            is_sample=manifest.is_sample,
            test=request.test,
            with_val=not recipe.schedule.validation,
            identities=sorted({item.identity for item in items}),
            spacing=spacing,
            extent=extent,
        ),
        follows_paper=request.recipe == "paper" and not (changes or request.epochs or request.minutes),
    )
    tensors = {}
    if parent:
        card = inheritance.inherited_card(card, parent)
        groups = {"weights": inheritance.inherited_weights(card, parent), "best": parent.weights}
        tensors = flattened(groups if recipe.schedule.validation else {"weights": groups["weights"]})
    card.build()  # what cannot be built is refused before it has a folder
    settled = {"data": dataset.name, "recipe": request.recipe or "tuned", "seed": request.seed or 0}
    state = State(request=request.model_copy(update=settled), recipe=recipe, card=card)
    state.fallback = inheritance.fallback_card(card, parent.card) if parent and recipe.schedule.validation else None
    if name == BUNDLED:
        raise InputError(f"{BUNDLED} is the name of the bundled model. Give another --name.")
    if name in [run.name for run in workspace.runs.holding(CHECKPOINT_FILE)]:
        raise InputError(f"The run {name!r} exists and is unfinished. Add --resume, or give another --name.")
    folder, claim = workspace.runs.vacancy(name, request.network)
    with claim, replacing(folder) as partial:
        partial.mkdir()
        write_tensors(partial / CHECKPOINT_FILE, state, tensors)
    return Run(folder, dataset, state, tensors)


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
    dataset = open_dataset(workspace.dataset(state.request.data))
    if dataset.fingerprint != state.card.trained_on.fingerprint:
        raise InputError(f"{dataset.folder} has changed since {folder.name} was started. Start a new run.")
    dataset.require_current()
    return Run(folder, dataset, state, tensors)
