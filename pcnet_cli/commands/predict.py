from collections import Counter
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pcnet_cli.commands.display import progress, say, show, suggest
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
    from pcnet_cli.engine.prediction import Labelled


class Format(StrEnum):
    las = "las"
    laz = "laz"
    ply = "ply"


def predict(
    inputs: Annotated[
        list[Path], typer.Argument(metavar="INPUT...", help="LAS, LAZ or PLY files, or folders of them.")
    ],
    output: Annotated[
        str,
        typer.Option(
            "--output", "-o", metavar="PATH", help="A file, or a folder for several. QGIS and Potree need .las or .laz."
        ),
    ],
    model: Annotated[
        str | None, typer.Option(help="A run or a model file.", show_default="the newest run that fits")
    ] = None,
    votes: Votes = 1,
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
    """Label scans. The output is the input plus labels.

    Example: pcnet predict tile.laz -o labelled.laz
    """
    chosen = start_device(device, threads)
    from pcnet_cli.engine import outputs, prediction
    from pcnet_cli.engine.devices import describe_device
    from pcnet_cli.engine.model import Model
    from pcnet_cli.formats import Hints

    def announce(job: outputs.Job, labeller: Model) -> None:
        why = "" if model else ", the newest run that fits"
        say(f"Labelling {job.source.path} with {labeller.name}{why}, on {describe_device(chosen)}")
        if labeller.card.trained_on.is_sample:
            say("This is a demonstration: that model has seen only the synthetic sample.", "yellow")

    suffix = f".{file_format}" if file_format else None
    models = prediction.candidate_models(Workspace(workdir), model, chosen)
    jobs = outputs.plan_jobs(inputs, output, suffix, Hints.parse(units, up, columns, label_field))
    options = prediction.Options(votes, not no_confidence, overwrite, force)
    with progress() as stages:
        files = list(prediction.label_files(jobs, models, options, announce, stages))
    summary = _summary(files)
    show(summary if as_json else {key: value for key, value in summary.items() if value}, as_json)
    suggest(DEFAULT_WORKDIR, "info", files[0].target)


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
