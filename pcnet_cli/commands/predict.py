from collections import Counter
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pcnet_cli.commands.display import progress, results, say, show, suggest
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
    from pcnet_cli.engine.prediction import Labelled, Options
    from pcnet_cli.formats import Hints


class Format(StrEnum):
    las = "las"
    laz = "laz"
    ply = "ply"
    csv = "csv"
    txt = "txt"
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
        str | None, typer.Option(help="A run or a model file.", show_default="the newest run that fits")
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
        say(f"{doing} with {by.name}{'' if model else ', the newest run that fits'}, on {describe_device(chosen)}")
        if by.card.trained_on.is_sample:
            say("This is a demonstration: that model has seen only the synthetic sample.", "yellow")

    hints, options = (
        Hints.parse(units, up, columns, label_field),
        prediction.Options(votes, not no_confidence, overwrite, force, category),
    )
    models = prediction.suited(prediction.candidate_models(Workspace(workdir), model, chosen), output, category)
    if models[0].card.task == "classification":
        _classify(inputs, output, hints, models[0], options, announce, as_json)
        return
    if output is None:
        raise typer.BadParameter(f"{models[0].name} labels points. Name a file for them.", param_hint="--output")
    jobs = outputs.plan_jobs(inputs, output, f".{file_format}" if file_format else None, hints)
    with progress() as stages:
        files = list(
            prediction.label_files(
                jobs, models, options, lambda job, by: announce(f"Labelling {job.source.path}", by), stages
            )
        )
    summary = _summary(files)
    show(summary if as_json else {key: value for key, value in summary.items() if value}, as_json)
    suggest(
        DEFAULT_WORKDIR,
        "render",
        files[0].target,
        *(["--up", up] if up else []),
        "-o",
        files[0].target.with_suffix(".png"),
    )


def _classify(
    inputs: list[Path],
    output: str | None,
    hints: "Hints",
    model: "Model",
    options: "Options",
    announce: Callable[[str, "Model"], None],
    as_json: bool,
) -> None:
    from pcnet_cli.engine import classification
    from pcnet_cli.formats import find_scans

    model.category_named(options.category)
    paths = [path for given in inputs for path in find_scans(given, hints)]
    if output:
        paths = classification.check_table(Path(output), inputs, paths, options.overwrite)
    announce(f"Classifying {paths[0] if len(paths) == 1 else f'{len(paths):,} shapes'}", model)
    with progress() as stages:
        found = list(classification.classify_files(paths, hints, model, options.votes, options.force, stages))
    if output:
        classification.write_table(Path(output), found)
    facts: dict[str, Any] = {"models": [model.name], "written": [output] if output else []}
    if as_json:
        shapes = [{"path": str(shape.path), "class": shape.top[0][0], "top": dict(shape.top)} for shape in found]
        show(facts | {"shapes": shapes}, as_json)
    elif output:
        counts = Counter(shape.top[0][0] for shape in found)
        show(facts | {"classes": {name: {"shapes": counts[name]} for name in model.card.classes.names}}, as_json)
    else:
        for shape in found:
            results.print(f"{shape.path}: {', '.join(f'{name} {p:.1%}' for name, p in shape.top)}", soft_wrap=True)


def _summary(files: list["Labelled"]) -> dict[str, Any]:
    points: Counter[tuple[int, str]] = Counter()
    for file in files:
        points.update(file.points)
    total = points.total()
    return {
        "models": sorted({file.model for file in files if file.model}),
        "points": total,
        "written": [str(file.target) for file in files if file.model],
        "up_to_date": [str(file.target) for file in files if not file.model],
        "classes": {name: {"codes": [code], "points": n, "share": n / total} for (code, name), n in points.items()},
    }
