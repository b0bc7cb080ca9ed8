"""Results go to stdout; progress and notices go to stderr. Names from users' files are never read as markup."""

import json
import logging
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.progress import BarColumn, TaskProgressColumn, TextColumn, TimeRemainingColumn
from rich.progress import Progress as Bar
from rich.table import Table

from pcnet_cli.progress import Advance, Progress
from pcnet_cli.samples import SAMPLE_DATA
from pcnet_cli.workspace import DEFAULT_WORKDIR

if TYPE_CHECKING:
    from pcnet_cli.engine.card import TrainingData

results = Console(markup=False, emoji=False, highlight=False)
notices = Console(markup=False, emoji=False, highlight=False, stderr=True)

LENGTHS = ("spacing", "block", "voxel", "scaled_height")


class NoticeHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        is_warning = record.levelno >= logging.WARNING
        say(f"{'Warning: ' * is_warning}{record.getMessage()}", "yellow" if is_warning else "dim")


def say(message: str, style: str | None = None) -> None:
    notices.print(message, style=style, soft_wrap=True)


def suggest(workdir: Path, *words: str | Path) -> None:
    place = () if workdir == DEFAULT_WORKDIR else ("--workdir", workdir)
    say(f"Next: pcnet {shlex.join(map(str, (*words, *place)))}", "cyan")


def suggest_prediction(workdir: Path, trained_on: "TrainingData") -> None:
    from pcnet_cli.datasets.kinds import kind_named

    scan = SAMPLE_DATA / kind_named(trained_on.kind).sample_scan if trained_on.is_sample else Path("YOUR-SCAN.laz")
    suggest(workdir, "predict", scan, "-o", "labels.ply" if trained_on.is_sample else "labels.laz")


def bar(*columns: Any) -> Bar:
    label = TextColumn("{task.description}", markup=False)
    return Bar(label, *columns, console=notices, transient=True, disable=not notices.is_terminal, refresh_per_second=4)


@contextmanager
def progress() -> Iterator[Progress]:
    """One bar, which each stage takes over in turn."""
    with bar(BarColumn(), TaskProgressColumn(), TimeRemainingColumn()) as live:

        def start(stage: str, total: int) -> Advance:
            for finished in live.task_ids:
                live.remove_task(finished)
            task = live.add_task(stage, total=total)
            return lambda done: live.advance(task, done)

        yield start


def show(facts: dict[str, Any], as_json: bool) -> None:
    """The table of classes, if there is one, then the other facts line by line."""
    if as_json:
        print(json.dumps(facts))
        return
    if classes := facts.get("classes"):
        table = Table("Class", box=box.SIMPLE_HEAD, pad_edge=False)
        for key in next(iter(classes.values())):
            table.add_column(_heading(key), justify="right")
        for name, row in classes.items():
            table.add_row(name, *(_text(key, value) for key, value in row.items()))
        results.print(table)
    lines = {_heading(key): _text(key, value) for key, value in facts.items() if key != "classes"}
    for heading, text in lines.items():
        results.print(f"{heading:{max(map(len, lines))}}  {text}", soft_wrap=True)


def _heading(key: str) -> str:
    return key.replace("_", " ").capitalize().replace("Iou", "IoU").replace("iou", "IoU").replace("Crs", "CRS")


def _text(key: str, value: Any) -> str:
    match value:
        case None:
            return "n/a"
        case list():
            return ", ".join(_text(key, item) for item in value) or "none"
        case float() if key in LENGTHS:
            return f"{value:.4g} m"
        case float() if key.endswith(("iou", "accuracy", "precision", "share")):
            return f"{100 * value:.1f}%"
        case float():
            return f"{value:.1f}" if key == "seconds" else f"{value:.10g}"
        case int() if key != "codes":
            return f"{value:,}"
    return str(value)
