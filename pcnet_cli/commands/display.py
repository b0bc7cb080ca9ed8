"""Results go to stdout; progress and notices go to stderr. Names from users' files are never read as markup."""

import json
import logging
import re
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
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
    from pcnet_cli.engine.card import Card

results = Console(markup=False, emoji=False, highlight=False)
notices = Console(markup=False, emoji=False, highlight=False, stderr=True)

LENGTHS = ("spacing", "block", "cube", "voxel", "scaled_height")
TABLES = {"classes": "Class", "categories": "Category"}
MOST_ROWS = 300
LEVELS = {logging.WARNING: ("Warning: ", "yellow"), logging.ERROR: ("Error: ", "red")}


class NoticeHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix, style = LEVELS.get(record.levelno, ("", "dim"))
        say(prefix + record.getMessage(), style)


def say(message: str, style: str | None = None) -> None:
    notices.print(_printable(message), style=style, soft_wrap=True)


def show_line(line: str) -> None:
    results.print(_printable(line), soft_wrap=True)


def suggest(workdir: Path, *words: str | Path) -> None:
    place = () if workdir == DEFAULT_WORKDIR else ("--workdir", workdir)
    say(f"Next: pcnet {shlex.join(map(str, (*words, *place)))}", "cyan")


def suggest_prediction(workdir: Path, model: "Card", name: str | None = None) -> None:
    from pcnet_cli.datasets.kinds import kind_named

    is_sample, is_scan = model.trained_on.is_sample, model.task == "segmentation"
    sample = SAMPLE_DATA / kind_named(model.trained_on.kind).sample_scan
    words = [sample if is_sample else "YOUR-SCAN.laz" if is_scan else "YOUR-SHAPE.ply"]
    if categories := getattr(model.sampling, "categories", ()):
        words += ["--category", categories[0].name]
    if model.task != "classification":
        words += ["-o", "labels.laz" if is_scan and not is_sample else "labels.ply"]
    suggest(workdir, "predict", *words, *(["--model", name] if name else []))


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
    """The tables of classes and categories, if there are any, then the other facts line by line."""
    if as_json:
        print(json.dumps(facts))
        return
    for key, title in TABLES.items():
        if facts.get(key):
            show_table(title, facts[key])
    lines = {heading(key): _text(key, value) for key, value in facts.items() if key not in TABLES}
    for name, text in lines.items():
        show_line(f"{name:{max(map(len, lines))}}  {text}")


def show_table(title: str, rows: dict[str, dict[str, Any]], unit: str | None = None) -> None:
    """Without a `unit`, each column's name tells how to write its values."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, caption_justify="left")
    table.add_column(title, overflow="fold")
    for key in next(iter(rows.values())):
        table.add_column(heading(key), justify="right")
    for name, row in islice(rows.items(), MOST_ROWS):
        table.add_row(_printable(name), *(_text(unit or key, value) for key, value in row.items()))
    if len(rows) > MOST_ROWS:
        table.caption = f"and {len(rows) - MOST_ROWS:,} more"
    results.print(table)


def heading(key: str) -> str:
    return key.replace("_", " ").capitalize().replace("Iou", "IoU").replace("iou", "IoU").replace("Crs", "CRS")


def _printable(text: str) -> str:
    """A name may hold a terminal's control codes, or bytes that are no text at all."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]", lambda found: ascii(found[0])[1:-1], text)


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
