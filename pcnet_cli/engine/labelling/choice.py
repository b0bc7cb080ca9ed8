"""Which model is to label a file."""

import logging
from pathlib import Path

import torch

from pcnet_cli.datasets.survey import Survey
from pcnet_cli.engine.fit import context_of, misfit
from pcnet_cli.engine.model import Model
from pcnet_cli.errors import InputError
from pcnet_cli.models.settings import Task
from pcnet_cli.workspace import BUNDLED, BUNDLED_MODEL, MODEL_FILE, Workspace

log = logging.getLogger(__name__)


def candidate_models(workspace: Workspace, name: str | None, device: torch.device) -> list[Model]:
    """The named model, or else every finished run, newest first, and then the bundled one."""
    if name or not (runs := workspace.runs.holding(MODEL_FILE)):
        return [Model(workspace.model(name or BUNDLED), device)]
    models = [Model(runs[0] / MODEL_FILE, device)]
    for run in runs[1:]:
        try:
            models.append(Model(run / MODEL_FILE, device))
        except InputError as error:
            log.warning("%s", error)
    return [*models, Model(BUNDLED_MODEL, device)]


def suited(models: list[Model], inputs: list[Path], output: str | None, category: str | None) -> list[Model]:
    """Those that can do what is asked: to classify without an output or into a table, and else to label points."""
    classifiers = [model for model in models if model.card.task is Task.CLASSIFICATION]
    labellers = [model for model in models if model not in classifiers]
    if category is not None:
        knowing = [model for model in models if category.casefold() in map(str.casefold, model.parts)]
        return knowing or [model for model in models if model.parts][:1] or models[:1]
    # One .csv file can also hold the labelled points of one input.
    is_table = models[0] in classifiers or len(inputs) > 1 or not inputs[0].is_file()
    if output is None or (output.lower().endswith(".csv") and is_table):
        return classifiers[:1] or labellers
    return labellers or classifiers[:1]


def first_that_fits(models: list[Model], alone: Survey, setting: Survey, path: Path, force: bool) -> Model:
    """`setting` is the scan's survey among its neighbours, for the models that look at those."""
    reasons = {model: misfit(model.card, setting if context_of(model.card) else alone) for model in models}
    fitting = [model for model in models if not reasons[model]]
    # A few points, such as the corners of a mesh, fit any model.
    if any(model.is_bundled for model in fitting) and (setting.spacing or setting.asprs):
        fitting = [model for model in fitting if not model.card.trained_on.is_sample]
    if setting.asprs:  # a room is as small as a shape, but LAS is the format of scans
        fitting.sort(key=lambda model: bool(model.parts))
    fallback = next((model for model in models if not model.card.trained_on.is_sample), models[0])
    if not fitting and not force:
        raise InputError(f"{fallback.name} does not fit {path}: {reasons[fallback]}. Use --force to label it anyway.")
    return fitting[0] if fitting else fallback
