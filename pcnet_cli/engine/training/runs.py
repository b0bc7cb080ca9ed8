"""A training run on disk: its plan, its checkpoint while it lasts, and its model when it is done."""

import csv
import logging
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import torch
from pydantic import BaseModel, Field
from torch import Tensor

from pcnet_cli.atomic import replacing
from pcnet_cli.datasets.dataset import Dataset
from pcnet_cli.datasets.opening import open_dataset
from pcnet_cli.engine.card import Card, TrainingData
from pcnet_cli.engine.model import Model
from pcnet_cli.engine.sampling import sampling_for
from pcnet_cli.engine.tensor_files import damaged, read_tensors, write_tensors
from pcnet_cli.engine.training import inheritance
from pcnet_cli.errors import InputError
from pcnet_cli.models import network_named
from pcnet_cli.models.recipes import Recipe, load_recipe
from pcnet_cli.stored import Stored
from pcnet_cli.workspace import BUNDLED, CHECKPOINT_FILE, METRICS_FILE, MODEL_FILE, RUN_FILE, Workspace

log = logging.getLogger(__name__)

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
    processes: int = 1

    def settled(self, dataset: str) -> Self:
        """With the defaults filled in that a later command may spell out."""
        return self.model_copy(update={"data": dataset, "recipe": self.recipe or "tuned", "seed": self.seed or 0})

    def clash_with(self, earlier: "Request", name: str) -> str | None:
        """Why this cannot resume the run that `earlier` started. Options that are repeated must be the same."""
        for option, value in self.model_dump(exclude_none=True).items():
            if value != (before := getattr(earlier, option)):
                remedy = "Resume it with as many" if option == "processes" else "Leave that option out"
                return f"{name} was started with {option} {before!r}, not {value!r}. {remedy}."
        return None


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
    claim: ExitStack = field(default_factory=ExitStack)
    """Keeps other commands from training it."""

    @property
    def is_finished(self) -> bool:
        return (self.folder / MODEL_FILE).exists()

    def save_checkpoint(self, tensors: dict[str, Tensor]) -> None:
        write_tensors(self.folder / CHECKPOINT_FILE, self.state, tensors)
        self._write_metrics()

    def finish(self, weights: dict[str, Tensor]) -> Path:
        self._write_metrics()
        if fallback := self.state.fallback:
            self.state.card = fallback.model_copy(update={"validation_score": self.state.parent_score})
        _write_state(self.folder, self.state)
        write_tensors(self.folder / MODEL_FILE, self.state.card, weights)
        (self.folder / CHECKPOINT_FILE).unlink(missing_ok=True)
        return self.folder / MODEL_FILE

    def _write_metrics(self) -> None:
        try:
            with (
                replacing(self.folder / METRICS_FILE) as partial,
                partial.open("w", encoding="utf-8", newline="") as file,
            ):
                table = csv.DictWriter(file, list(Mark.model_fields))
                table.writeheader()
                table.writerows(mark.model_dump() for mark in self.state.history)
        except InputError as error:
            if not isinstance(error.__cause__, PermissionError):
                raise
            log.warning("%s", error)  # a spreadsheet on Windows holds it, which is no reason to stop training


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
    is_unchanged = not (changes or request.epochs or request.minutes or request.processes > 1)
    card = Card(
        network=request.network,
        shape=recipe.network,
        task=dataset.task,
        classes=dataset.classes,
        bfloat16=recipe.schedule.bfloat16,
        sampling=parent.card.sampling if parent else sampling_for(recipe, dataset, items),
        trained_on=_training_data(dataset, items, request.test, with_val=not recipe.schedule.validation),
        follows_paper=request.recipe == "paper" and is_unchanged,
    )
    tensors = {}
    if parent:
        card = inheritance.inherited_card(card, parent)
        groups = {"weights": inheritance.inherited_weights(card, parent), "best": parent.weights}
        tensors = flattened(groups if recipe.schedule.validation else {"weights": groups["weights"]})
    card.build()  # what cannot be built is refused before it has a folder
    state = State(request=request.settled(dataset.name), recipe=recipe, card=card)
    state.fallback = inheritance.fallback_card(card, parent.card) if parent and recipe.schedule.validation else None
    folder, claim = _vacancy(workspace, name, request.network)
    with claim:
        with replacing(folder) as partial:
            partial.mkdir()
            write_tensors(partial / CHECKPOINT_FILE, state, tensors)
            _write_state(partial, state)
        return Run(folder, dataset, state, tensors, claim.pop_all())


def _training_data(dataset: Dataset[Any], items: list[Any], test: str | None, with_val: bool) -> TrainingData:
    spacing, extent = dataset.scale
    return TrainingData(
        name=dataset.name,
        kind=dataset.manifest.kind,
        fingerprint=dataset.fingerprint,
        is_sample=dataset.manifest.is_sample,
        test=test,
        with_val=with_val,
        identities=sorted({item.identity for item in items}),
        spacing=spacing,
        extent=extent,
    )


def _vacancy(workspace: Workspace, name: str | None, default: str) -> tuple[Path, ExitStack]:
    if name == BUNDLED:
        raise InputError(f"{BUNDLED} is the name of the bundled model. Give another --name.")
    if name in [run.name for run in workspace.runs.holding(CHECKPOINT_FILE)]:
        raise InputError(f"The run {name!r} exists and is unfinished. Add --resume, or give another --name.")
    return workspace.runs.vacancy(name, default)


def read_run(workspace: Workspace, folder: Path) -> Run:
    """As its files have it, without a claim."""
    is_finished = (folder / MODEL_FILE).exists()
    state, tensors = (read_state(folder), {}) if is_finished else read_tensors(folder / CHECKPOINT_FILE, State)
    dataset = open_dataset(workspace.dataset(state.request.data))
    if dataset.fingerprint != state.card.trained_on.fingerprint:
        raise InputError(f"{dataset.folder} has changed since {folder.name} was started. Start a new run.")
    return Run(folder, dataset, state, tensors)


def _write_state(folder: Path, state: State) -> None:
    """At the start and at the end. In between, the checkpoint has it."""
    with replacing(folder / RUN_FILE) as partial:
        partial.write_text(state.model_dump_json(), "utf-8")


def read_state(folder: Path) -> State:
    try:
        return State.read((folder / RUN_FILE).read_bytes(), folder / RUN_FILE)
    except ValueError as error:
        raise damaged(folder / RUN_FILE) from error
