from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pcnet_cli.commands.display import progress, say, suggest_prediction
from pcnet_cli.commands.options import (
    ClassList,
    Columns,
    Device,
    Json,
    LabelField,
    Split,
    Threads,
    Votes,
    Workdir,
    limit_threads,
    start_device,
)
from pcnet_cli.commands.score_tables import show_scores
from pcnet_cli.errors import InputError
from pcnet_cli.workspace import DEFAULT_WORKDIR, Workspace

if TYPE_CHECKING:
    import torch

    from pcnet_cli.engine.scoring.scores import Confusion


def evaluate(
    models: Annotated[
        list[str] | None,
        typer.Argument(metavar="MODEL", help="Runs or model files; counts are pooled.", show_default="the newest"),
    ] = None,
    data: Annotated[
        str | None, typer.Option(metavar="NAME", help="The dataset.", show_default="the model's own")
    ] = None,
    split: Annotated[Split | None, typer.Option(help="What to score.", show_default="test, or else val")] = None,
    votes: Votes = 1,
    truth: Annotated[Path | None, typer.Option(help="A file or folder with the true labels.")] = None,
    predicted: Annotated[Path | None, typer.Option(help="The same points with the labels to score.")] = None,
    classes: ClassList = None,
    columns: Columns = None,
    label_field: LabelField = None,
    workdir: Workdir = DEFAULT_WORKDIR,
    device: Device = "auto",
    threads: Threads = None,
    as_json: Json = False,
) -> None:
    """Score a model, or labelled files against true ones.

    A model is scored on a prepared dataset. --truth and --predicted compare files instead, and only those take
    --classes, --columns and --label-field.

    Examples:
      pcnet eval
      pcnet eval aerial --data survey
      pcnet eval --truth checked.laz --predicted labelled.laz
    """
    workspace, is_of_files = Workspace(workdir), truth or predicted or classes or columns or label_field
    if not is_of_files:
        _score_models(workspace, models or [None], data, split, votes, start_device(device, threads), as_json)
    elif not (truth and predicted):
        remedy = "Give both to compare files. To score a model, give neither, nor --classes or options for reading."
        raise typer.BadParameter(remedy, param_hint="--truth and --predicted")
    elif models or data or split or votes > 1:
        raise typer.BadParameter("Leave out MODEL, --data, --split and --votes.", param_hint="--truth")
    else:
        limit_threads(threads)
        _compare_files(workspace, truth, predicted, classes, columns, label_field, as_json)


def _score_models(
    workspace: Workspace,
    names: Sequence[str | None],
    data: str | None,
    split: Split | None,
    votes: int,
    device: "torch.device",
    as_json: bool,
) -> None:
    from pcnet_cli.engine.model import Model
    from pcnet_cli.engine.scoring.evaluation import set_exam
    from pcnet_cli.engine.scoring.report import report_on

    models = [Model(workspace.model(name), device) for name in names]
    exams = [set_exam(workspace, model, data, split.value if split else None) for model in models]
    for exam in exams:
        say(f"Scoring {exam.model.name} on the {exam.split} split of {exam.dataset.name}")
    with progress() as stages:
        report = report_on(workspace, exams, votes, stages)
    show_scores(report.facts | _picture(report.confusion, report.picture, report.title), as_json)
    suggest_prediction(workspace.root, models[0].card, names[0])


def _compare_files(
    workspace: Workspace,
    truth: Path,
    predicted: Path,
    classes: str | None,
    columns: str | None,
    field: str | None,
    as_json: bool,
) -> None:
    from pcnet_cli.classes import Classes
    from pcnet_cli.engine.scoring.comparison import compare
    from pcnet_cli.formats import Hints

    listed, hints = None if classes is None else Classes.parse(classes), Hints.parse(columns=columns, label_field=field)
    with progress() as stages:
        confusion = compare(truth, predicted, listed, stages, hints)
    target = workspace.scores / f"confusion-{predicted.resolve().stem[:80]}.png"
    show_scores(confusion.scores() | _picture(confusion, target, f"{predicted} against {truth}"), as_json)


def _picture(confusion: "Confusion", target: Path, title: str) -> dict[str, Any]:
    """The scores are worth having even where no picture can be written."""
    from pcnet_cli.figures.confusion import save_confusion

    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        save_confusion(confusion.counts, confusion.classes.names, target, title)
    except (InputError, OSError):
        say(f"Warning: cannot write the confusion matrix {target}. Check that folder's rights.", "yellow")
        return {}
    return {"confusion_matrix": str(target)}
