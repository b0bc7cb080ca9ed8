from collections import Counter
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pcnet_cli.commands.display import progress, say, show, show_line, suggest
from pcnet_cli.commands.options import (
    Columns,
    Device,
    Json,
    LabelField,
    Threads,
    Units,
    Up,
    Votes,
    Workdir,
    start_device,
)
from pcnet_cli.workspace import DEFAULT_WORKDIR, Workspace

if TYPE_CHECKING:
    from pcnet_cli.engine.model import Model
    from pcnet_cli.engine.prediction import Options
    from pcnet_cli.formats import Hints


class Format(StrEnum):
    las = "las"
    laz = "laz"
    ply = "ply"
    csv = "csv"
    txt = "txt"
    xyz = "xyz"
    asc = "asc"
    npy = "npy"


def predict(
    inputs: Annotated[list[Path], typer.Argument(metavar="INPUT...", help="Scans or shapes, or folders of them.")],
    output: Annotated[
        str | None,
        typer.Option(
            "--output",
            "-o",
            metavar="PATH",
            help="A file, or a folder for several. QGIS and Potree need .las or .laz. For classes: none, or a .csv.",
        ),
    ] = None,
    model: Annotated[
        str | None,
        typer.Option(help="A run, a model file or aerial.", show_default="the newest run that fits, or aerial"),
    ] = None,
    votes: Votes = 1,
    category: Annotated[str | None, typer.Option(help="What the shapes are, for a model of parts.")] = None,
    file_format: Annotated[
        Format | None, typer.Option("--format", help="Of the files in an output folder.", show_default="the input's")
    ] = None,
    no_confidence: Annotated[bool, typer.Option("--no-confidence", help="Leave out each label's probability.")] = False,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace outputs that exist.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Label a scan that the model does not fit.")] = False,
    units: Units = None,
    up: Up = None,
    columns: Columns = None,
    label_field: LabelField = None,
    workdir: Workdir = DEFAULT_WORKDIR,
    device: Device = "auto",
    threads: Threads = None,
    as_json: Json = False,
) -> None:
    """Label scans or the parts of shapes, or classify shapes. An output is the input plus labels.

    Example: pcnet predict tile.laz -o labelled.laz
    """
    chosen = start_device(device, threads)
    from pcnet_cli.engine import outputs, prediction
    from pcnet_cli.engine.devices import describe_device
    from pcnet_cli.formats import Hints

    def announce(doing: str, by: "Model") -> None:
        reason = "the bundled model, as no run on real data fits" if by.is_bundled else "the newest run that fits"
        say(f"{doing} with {by.name}{'' if model else f', {reason}'}, on {describe_device(chosen)}")
        if by.card.trained_on.is_sample:
            say("This is a demonstration: that model has seen only the synthetic sample.", "yellow")

    hints = Hints.parse(units, up, columns, label_field)
    options = prediction.Options(votes, not no_confidence, overwrite, force, category)
    models = prediction.suited(prediction.candidate_models(Workspace(workdir), model, chosen), inputs, output, category)
    if models[0].card.task == "classification":
        _classify(inputs, Path(output) if output else None, hints, models[0], options, announce, as_json)
        return
    if output is None:
        raise typer.BadParameter(f"{models[0].name} labels points. Name a file for them.", param_hint="--output")
    jobs = outputs.plan_jobs(inputs, output, f".{file_format}" if file_format else None, hints)
    with progress() as stages:
        summary = prediction.summary(list(prediction.label_files(jobs, models, options, announce, stages)))
    show(summary if as_json else {key: value for key, value in summary.items() if value}, as_json)
    first, axis = jobs[0].target, ["--up", up] if up else []
    suggest(DEFAULT_WORKDIR, "render", first, *axis, "-o", first.with_suffix(".png"))


def _classify(
    inputs: list[Path],
    table: Path | None,
    hints: "Hints",
    model: "Model",
    options: "Options",
    announce: Callable[[str, "Model"], None],
    as_json: bool,
) -> None:
    from pcnet_cli.engine import classification

    model.category_named(options.category)
    paths = classification.find_shapes(inputs, hints, table, options.overwrite)
    announce(f"Classifying {paths[0] if len(paths) == 1 else f'{len(paths):,} shapes'}", model)
    with progress() as stages:
        found = list(classification.classify_files(paths, hints, model, options.votes, options.force, stages))
    if table:
        classification.write_table(table, found)
    facts: dict[str, Any] = {"models": [model.name], "written": [str(table)] if table else []}
    if as_json:
        shapes = [{"path": str(shape.path), "class": shape.top[0][0], "top": dict(shape.top)} for shape in found]
        show(facts | {"shapes": shapes}, as_json)
    elif table:
        counts = Counter(shape.top[0][0] for shape in found)
        show(facts | {"classes": {name: {"shapes": counts[name]} for name in model.card.classes.names}}, as_json)
    else:
        for shape in found:
            show_line(f"{shape.path}: {', '.join(f'{name} {chance:.1%}' for name, chance in shape.top)}")
