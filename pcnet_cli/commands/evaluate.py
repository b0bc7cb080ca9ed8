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
from pcnet_cli.commands.score_tables import HEADLINES, show_scores
from pcnet_cli.errors import InputError
from pcnet_cli.workspace import DEFAULT_WORKDIR, Workspace

if TYPE_CHECKING:
    from pcnet_cli.engine.scores import Confusion
    from pcnet_cli.formats import Hints


def evaluate(
    models: Annotated[
        list[str] | None,
        typer.Argument(metavar="MODEL", help="Runs or model files; counts are pooled.", show_default="the newest"),
    ] = None,
    data: Annotated[str | None, typer.Option(help="The dataset.", show_default="the model's own")] = None,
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
    """Score a model on a prepared dataset, or labelled files against true ones.

    Example: pcnet eval --truth checked.laz --predicted labelled.laz
    """
    if truth and predicted and not (models or data or split or votes > 1):
        limit_threads(threads)
        from pcnet_cli.formats import Hints

        _compare_files(
            truth, predicted, classes, Hints.parse(None, None, columns, label_field), Workspace(workdir), as_json
        )
        return
    if truth or predicted or classes or columns or label_field:
        raise typer.BadParameter("--truth and --predicted go together, with --classes but with no model or dataset.")

    chosen, workspace = start_device(device, threads), Workspace(workdir)
    from pcnet_cli.engine import evaluation
    from pcnet_cli.engine.model import Model
    from pcnet_cli.engine.published import published

    names: Sequence[str | None] = models or [None]
    loaded = [Model(workspace.model(name), chosen) for name in names]
    exams = [evaluation.set_exam(workspace, model, data, split.value if split else None) for model in loaded]
    for exam in exams:
        say(f"Scoring {exam.model.name} on the {exam.split} split of {exam.dataset.name}")
    with progress() as stages:
        confusion = evaluation.evaluate(exams, votes, stages)
        facts = {"models": [model.name for model in loaded], "split": exams[0].split, **confusion.scores()}
        if votes > 1:
            single = evaluation.evaluate(exams, 1, stages).scores()
            facts |= {"votes": votes, "single_pass": {key: single[key] for key in HEADLINES if key in single}}
    if paper := published(exams, votes):
        facts["published"] = paper
    title = f"{', '.join(facts['models'])} on {exams[0].dataset.name}, {exams[0].split}"
    variant = "-pooled" * (len(exams) > 1) + f"-{votes}-votes" * (votes > 1)
    name = f"confusion-{exams[0].dataset.name}-{exams[0].split}{variant}.png"
    is_run = loaded[0].path.parent.parent == workspace.runs.folder
    target = loaded[0].path.with_name(name) if is_run else workspace.scores / f"{loaded[0].path.stem}-{name}"
    show_scores(facts | _picture(confusion, target, title), as_json)
    suggest_prediction(workdir, loaded[0].card)


def _compare_files(
    truth: Path, predicted: Path, classes: str | None, hints: "Hints", workspace: Workspace, as_json: bool
) -> None:
    from pcnet_cli.classes import Classes
    from pcnet_cli.engine.comparison import compare

    with progress() as stages:
        confusion = compare(truth, predicted, None if classes is None else Classes.parse(classes), stages, hints)
    target = workspace.scores / f"confusion-{predicted.resolve().stem[:80]}.png"
    show_scores(confusion.scores() | _picture(confusion, target, f"{predicted} against {truth}"), as_json)


def _picture(confusion: "Confusion", target: Path, title: str) -> dict[str, Any]:
    """The scores are worth having even where no picture can be written."""
    from pcnet_cli.figures.confusion import save_confusion

    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        save_confusion(confusion.counts, confusion.classes.names, target, title)
    except (InputError, OSError):
        say(f"Warning: cannot write the confusion matrix {target}.", "yellow")
        return {}
    return {"confusion_matrix": str(target)}
