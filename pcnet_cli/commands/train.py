import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pcnet_cli.commands.display import Pulse, bar, clock, notices, say, show, suggest, suggest_prediction
from pcnet_cli.commands.options import Device, Json, TestFiles, Threads, Workdir, start_device
from pcnet_cli.workspace import CURVES_FILE, DEFAULT_WORKDIR, METRICS_FILE, MODEL_FILE, Workspace

if TYPE_CHECKING:
    from pcnet_cli.engine.training.pace import Status
    from pcnet_cli.engine.training.runs import Request
    from pcnet_cli.engine.training.team import Team


class RecipeName(StrEnum):
    tuned = "tuned"
    paper = "paper"


def train(
    network: Annotated[str, typer.Argument(metavar="MODEL", help="The network to train: psiunet, psicnn or acnn.")],
    data: Annotated[str | None, typer.Option(metavar="NAME", help="The dataset.", show_default="the newest")] = None,
    name: Annotated[
        str | None, typer.Option(metavar="NAME", help="The run's name.", show_default="the network's")
    ] = None,
    epochs: Annotated[
        int | None, typer.Option(min=1, help="Passes over the data.", show_default="the recipe's")
    ] = None,
    minutes: Annotated[float | None, typer.Option(min=0.01, help="Fit the whole schedule into this time.")] = None,
    recipe: Annotated[RecipeName | None, typer.Option(help="The settings to start from.", show_default="tuned")] = None,
    changes: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Change a setting of the recipe. May be repeated."),
    ] = None,
    seed: Annotated[
        int | None, typer.Option(min=0, max=2**31 - 1, help="Of all random draws.", show_default="0")
    ] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Go on with this command's run, or start it.")] = False,
    parent: Annotated[
        str | None, typer.Option("--from", metavar="MODEL", help="Fine-tune a run, a model file or aerial.")
    ] = None,
    test: TestFiles = None,
    workdir: Workdir = DEFAULT_WORKDIR,
    device: Device = "auto",
    threads: Threads = None,
    as_json: Json = False,
) -> None:
    """Train a network on a prepared dataset.

    Examples:
      pcnet train psiunet --from aerial --minutes 10
      pcnet train acnn --data s3dis --recipe paper --resume
    """
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")  # with huge pages, torch spares a step most of its page faults
    chosen = start_device(device, threads)
    from pcnet_cli.engine.training.runs import Request
    from pcnet_cli.engine.training.team import joined

    request = Request(
        network=network,
        data=data,
        recipe=recipe,
        changes=changes,
        epochs=epochs,
        minutes=minutes,
        seed=seed,
        test=test,
        parent=parent,
    )
    with joined(chosen) as team:
        if team.leads:
            _lead(team, workdir, request.model_copy(update={"processes": team.size}), name, resume, as_json)
        else:
            _follow(team, Workspace(workdir))


def _lead(team: "Team", workdir: Path, request: "Request", name: str | None, resume: bool, as_json: bool) -> None:
    from pcnet_cli.engine.devices import describe_device
    from pcnet_cli.engine.training.loop import Trainer
    from pcnet_cli.engine.training.resumption import resumed_run
    from pcnet_cli.engine.training.runs import new_run
    from pcnet_cli.figures.curves import save_curves

    run = (resumed_run if resume else new_run)(Workspace(workdir), request, name)
    name, metric = run.folder.name, "accuracy" if run.dataset.task == "classification" else "mIoU"
    with run.claim:
        team.leaders("" if run.is_finished else name)
        if run.is_finished:
            say(f"{name!r} has finished already. Leave out --resume to train another.")
        else:
            verb, place = "Resuming" if run.state.step else "Training", describe_device(team.device)
            others = f", first of {team.size} processes" * (team.size > 1)
            say(f"{verb} {request.network} as {name!r} on {run.dataset.name}, {place}{others}")
            try:
                with _live_status(metric) as on_status:
                    Trainer(run, team.device, team).train(on_status)
            except KeyboardInterrupt:
                say("Stopped." if team.size == 1 else "Stopped. To go on, repeat the command with --resume.")
                if team.size == 1:
                    suggest(workdir, "train", request.network, "--name", name, "--resume")
                raise
    state = run.state
    save_curves(run.folder / METRICS_FILE, run.folder / CURVES_FILE, f"{name} on {run.dataset.name}", metric=metric)
    facts = {"run": name, "model": str(run.folder / MODEL_FILE), "steps": state.step, "seconds": state.seconds}
    before = {} if state.parent_score is None else {"parent_validation_iou": state.parent_score}
    show(facts | {"curves": str(run.folder / CURVES_FILE)} | before | state.card.validation, as_json)
    if state.card.validation_score is not None or run.dataset.split("test", state.request.test):
        suggest(workdir, "eval")
    suggest_prediction(workdir, state.card)


def _follow(team: "Team", workspace: Workspace) -> None:
    """Silently, but for an error of its own."""
    from pcnet_cli.engine.training.loop import Trainer
    from pcnet_cli.engine.training.runs import read_run
    from pcnet_cli.engine.training.team import is_break

    notices.console.quiet = True
    try:
        if name := team.leaders(""):
            Trainer(read_run(workspace, workspace.runs.folder / name), team.device, team).train()
    except RuntimeError as error:
        if is_break(error):
            sys.exit(1)
        raise
    finally:
        notices.console.quiet = False


@contextmanager
def _live_status(metric: str) -> Iterator[Callable[["Status"], None]]:
    """A bar that follows every step, under one lasting line for each validation."""
    from rich.progress import BarColumn, TextColumn

    pulse = Pulse()
    with bar(BarColumn(bar_width=15), TextColumn("{task.fields[figures]}")) as live:
        task, validated = live.add_task("Training", total=1, figures=""), "n/a"

        def update(status: "Status") -> None:
            nonlocal validated
            if status.validation is not None:
                validated = f"{100 * status.validation:.1f}"
            figures = (
                f"loss {status.loss:.3f}  val {metric} {validated}  "
                f"{status.samples_per_second:.0f} samples/s  {clock(status.seconds_left)} left"
            )
            live.update(task, completed=status.done, figures=figures)
            tell = pulse.report if status.validation is None else pulse.say
            tell(f"{status.done:4.0%}  epoch {status.epoch:<4.0f} {figures}")

        yield update
