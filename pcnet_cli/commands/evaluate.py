from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from pcnet_cli.commands.display import progress, say, show, suggest_prediction
from pcnet_cli.commands.options import (
    ClassList,
    Device,
    Json,
    Split,
    Threads,
    Votes,
    Workdir,
    limit_threads,
    start_device,
)
from pcnet_cli.workspace import DEFAULT_WORKDIR, Workspace


def evaluate(
    models: Annotated[
        list[str] | None,
        typer.Argument(metavar="MODEL", help="Runs or model files; counts are pooled.", show_default="the newest"),
    ] = None,
    data: Annotated[str | None, typer.Option(help="The dataset.", show_default="the model's own")] = None,
    split: Annotated[Split | None, typer.Option(help="The points to score.", show_default="test, or else val")] = None,
    votes: Votes = 1,
    truth: Annotated[Path | None, typer.Option(help="A file or folder with the true labels.")] = None,
    predicted: Annotated[Path | None, typer.Option(help="The same points with the labels to score.")] = None,
    classes: ClassList = None,
    workdir: Workdir = DEFAULT_WORKDIR,
    device: Device = "auto",
    threads: Threads = None,
    as_json: Json = False,
) -> None:
    """Score a model on a prepared dataset, or labelled files against true ones.

    Example: pcnet eval --truth checked.laz --predicted labelled.laz
    """
    if truth and predicted and not (models or data or split or votes > 1):
        limit_threads(threads)
        _compare_files(truth, predicted, classes, as_json)
        return
    if truth or predicted or classes:
        raise typer.BadParameter("--truth and --predicted go together, with --classes but with no model or dataset.")

    chosen, workspace = start_device(device, threads), Workspace(workdir)
    from pcnet_cli.engine import evaluation
    from pcnet_cli.engine.model import Model

    names: Sequence[str | None] = models or [None]
    loaded = [Model(workspace.model(name), chosen) for name in names]
    exams = [evaluation.set_exam(workspace, model, data, split.value if split else None) for model in loaded]
    for exam in exams:
        say(f"Scoring {exam.model.name} on the {exam.split} split of {exam.dataset.name}")
    with progress() as stages:
        scores = evaluation.evaluate(exams, votes, stages).scores()
    show({"models": [model.name for model in loaded], "split": exams[0].split, **scores}, as_json)
    suggest_prediction(workdir, loaded[0].card.trained_on)


def _compare_files(truth: Path, predicted: Path, classes: str | None, as_json: bool) -> None:
    from pcnet_cli.classes import Classes
    from pcnet_cli.engine.comparison import compare

    with progress() as stages:
        confusion = compare(truth, predicted, None if classes is None else Classes.parse(classes), stages)
    show(confusion.scores(), as_json)
