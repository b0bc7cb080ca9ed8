import os
import re
from collections import Counter
from collections.abc import Callable
from enum import StrEnum
from functools import partial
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
from pcnet_cli.workspace import BUNDLED, DEFAULT_WORKDIR, MODEL_FILE, Workspace

if TYPE_CHECKING:
    from pcnet_cli.engine.labelling.outputs import Options
    from pcnet_cli.engine.model import Model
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
    inputs: Annotated[list[Path], typer.Argument(metavar="INPUT", help="Scans or shapes: files, folders or patterns.")],
    output: Annotated[
        str | None,
        typer.Option(
            "--output",
            "-o",
            metavar="PATH",
            help="A file, or a folder for several. QGIS and Potree need .las or .laz. To classify: none or a .csv.",
        ),
    ] = None,
    model: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="A run, a model file or aerial.", show_default="the newest run that fits, or aerial"
        ),
    ] = None,
    votes: Votes = 1,
    keep: Annotated[
        str | None,
        typer.Option(metavar="CODES", help="Leave the input's points of these classes, such as 2,9, as they are."),
    ] = None,
    category: Annotated[
        str | None, typer.Option(metavar="NAME", help="What the shapes are, for a model of parts.")
    ] = None,
    file_format: Annotated[
        Format | None,
        typer.Option(
            "--format", metavar="EXT", help=f"For an output folder: {', '.join(Format)}.", show_default="the input's"
        ),
    ] = None,
    no_confidence: Annotated[bool, typer.Option("--no-confidence", help="Leave out each label's probability.")] = False,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace outputs that are out of date or edited.")
    ] = False,
    force: Annotated[bool, typer.Option("--force", help="Label a scan that the model does not fit.")] = False,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Send the tiles to the Dask cluster at this address.")
    ] = None,
    units: Units = None,
    up: Up = None,
    columns: Columns = None,
    label_field: LabelField = None,
    workdir: Workdir = DEFAULT_WORKDIR,
    device: Device = "auto",
    threads: Threads = None,
    as_json: Json = False,
) -> None:
    """Label scans or the parts of shapes, or classify shapes.

    An output is the input plus labels. Tiles that are labelled together see across their edges. Outputs that are up to
    date are skipped, so the same command finishes a job that was stopped.

    Examples:
      pcnet predict tile.laz -o labelled.laz
      pcnet predict tiles/ -o labelled/ --keep 9,17
      pcnet predict chair.off
    """
    workspace = Workspace(workdir)
    if output is None and (model == BUNDLED or not (model or workspace.runs.holding(MODEL_FILE))):
        raise _needs_output(BUNDLED)  # known without waiting for torch
    kept, chosen = _codes(keep), start_device("cpu" if scheduler else device, threads)
    from pcnet_cli.engine.devices import describe_device
    from pcnet_cli.engine.labelling import choice, planning, prediction, tiles
    from pcnet_cli.engine.labelling.cluster import Cluster
    from pcnet_cli.engine.labelling.crew import Local
    from pcnet_cli.engine.labelling.outputs import Options
    from pcnet_cli.formats import Hints

    def announce(doing: str, by: "Model") -> None:
        newest = "the newest run that fits" + " or is forced" * force
        reason = "the bundled model, as no run on real data fits" if by.is_bundled else newest
        place = f"the cluster at {scheduler}" if scheduler else describe_device(chosen)
        say(f"{doing} with {by.name}{'' if model else f', {reason}'}, on {place}")
        if by.card.trained_on.is_sample:
            say("This is a demonstration: that model has seen only the synthetic sample.", "yellow")

    hints = Hints.parse(units, up, columns, label_field)
    options = Options(votes, not no_confidence, overwrite, force, category, kept)
    models = choice.suited(choice.candidate_models(workspace, model, chosen), inputs, output, category)
    if category is not None:
        models[0].category_named(category)
    if models[0].card.task == "classification":
        if keep or scheduler:
            raise typer.BadParameter(f"{models[0].name} classifies whole shapes. Leave out --keep and --scheduler.")
        _classify(inputs, Path(output) if output else None, hints, models[0], options, announce, as_json)
        return
    if output is None:
        raise _needs_output(models[0].name)
    if scheduler:  # its workers start in other folders
        inputs, output = [path.absolute() for path in inputs], os.path.join(Path.cwd(), output)  # noqa: PTH118
    plan = planning.plan_jobs(inputs, output, f".{file_format}" if file_format else None, hints, options)
    with progress() as stages:
        if plan.is_one_file and not scheduler:
            files = [prediction.label_alone(models, plan.jobs[0], announce, stages)]
        else:
            crew = partial(Cluster, scheduler, device, threads) if scheduler else Local
            files = tiles.label_tiles(plan, models, crew, announce, stages)
    _show_summary(prediction.summary(files), up, as_json)


def _needs_output(model: str) -> typer.BadParameter:
    return typer.BadParameter(f"{model} labels points. Name a file for them: -o labelled.laz", param_hint="-o")


def _codes(text: str | None) -> tuple[int, ...]:
    if text is not None and not re.fullmatch(r"\s*\d{1,9}([\s,]+\d{1,9})*\s*", text):
        raise typer.BadParameter(f"{text!r} is no list of class codes. Write it like 2,9.", param_hint="--keep")
    return tuple(map(int, re.findall(r"\d+", text or "")))


def _show_summary(facts: dict[str, Any], up: str | None, as_json: bool) -> None:
    failed, outputs = facts["failed"], facts["written"] + facts["up_to_date"]
    if not as_json:
        counts = {key: f"{len(facts[key]):,} files" for key in ("written", "up_to_date") if len(facts[key]) > 3}
        facts = {key: value for key, value in (facts | counts | {"failed": list(failed)}).items() if value}
    show(facts, as_json)
    if failed:
        share = f"{len(failed):,} of {len(failed) + len(outputs):,}"
        say(f"{share} failed. Mend what the errors above name, and repeat the command.", "red")
        raise typer.Exit(1)
    axis = ["--up", up] if up else []
    suggest(DEFAULT_WORKDIR, "render", outputs[0], *axis, "-o", Path(outputs[0]).with_suffix(".png"))


def _classify(
    inputs: list[Path],
    table: Path | None,
    hints: "Hints",
    model: "Model",
    options: "Options",
    announce: Callable[[str, "Model"], None],
    as_json: bool,
) -> None:
    from pcnet_cli.engine.labelling import classification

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
            results.print(f"{shape.path}: {', '.join(f'{name} {chance:.1%}' for name, chance in shape.top)}")
