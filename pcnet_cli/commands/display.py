"""Results go to stdout; progress and notices go to stderr. Names from users' files are never read as markup.

Rich is imported on first use, so that `--help` does not wait for it.
"""

import logging
import re
import shlex
import sys
import textwrap
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pcnet_cli.progress import Advance, Progress
from pcnet_cli.samples import SAMPLE_DATA
from pcnet_cli.workspace import DEFAULT_WORKDIR

if TYPE_CHECKING:
    from rich.console import Console
    from rich.progress import Progress as Bar

    from pcnet_cli.engine.card import Card

LENGTHS = ("spacing", "block", "cube", "voxel", "scaled_height")
TABLES = {"classes": "Class", "categories": "Category"}
MOST_ROWS = 300
LEVELS = {logging.WARNING: ("Warning: ", "yellow"), logging.ERROR: ("Error: ", "red")}
WIDEST_TABLE = 10_000
COMMAND = re.compile(r"`[^`]*`|(?<=Run: ).*|^Next: .*")
SECONDS_BETWEEN_REPORTS = 30


@dataclass
class Stream:
    is_stderr: bool

    @cached_property
    def console(self) -> "Console":
        from rich.console import Console

        return Console(markup=False, emoji=False, highlight=False, stderr=self.is_stderr)

    def print(self, text: str, style: str | None = None, indent: int = 0) -> None:
        """A terminal gets it wrapped between words, but never within a command. A pipe or a log gets it whole."""
        text = _printable(text)
        if self.console.is_terminal:
            wrapper = textwrap.TextWrapper(self.console.width, break_long_words=False, break_on_hyphens=False)
            wrapper.subsequent_indent = " " * indent
            glued = COMMAND.sub(lambda command: command[0].replace(" ", "\0"), text)
            text = "\n".join(map(wrapper.fill, glued.split("\n"))).replace("\0", " ")
        self.console.print(text, style=style, soft_wrap=True)


results, notices = Stream(is_stderr=False), Stream(is_stderr=True)


class Pulse:
    """Stands in for a bar where none can be drawn, as in a log file."""

    def __init__(self) -> None:
        self._last = time.monotonic()

    def report(self, line: str) -> None:
        if time.monotonic() - self._last >= SECONDS_BETWEEN_REPORTS and not notices.console.is_interactive:
            self.say(line)

    def say(self, line: str) -> None:
        self._last = time.monotonic()
        say(line)


class NoticeHandler(logging.Handler):
    """Says each thing once, however many files give cause."""

    def __init__(self) -> None:
        super().__init__()
        self._said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        prefix, style = LEVELS.get(record.levelno, ("", "dim"))
        if (message := prefix + record.getMessage()) not in self._said:
            self._said.add(message)
            say(message, style)


def say(message: str, style: str | None = None) -> None:
    notices.print(message, style)


def suggest(workdir: Path, *words: str | Path) -> None:
    place = () if workdir == DEFAULT_WORKDIR else ("--workdir", workdir)
    say(f"Next: pcnet {' '.join(quoted(str(word), sys.platform) for word in (*words, *place))}", "cyan")


def quoted(word: str, platform: str) -> str:
    """cmd.exe knows no single quotes."""
    if platform != "win32":
        return shlex.quote(word)
    return word if re.fullmatch(r"[\w.:/\\-]+", word) else f'"{word}"'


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


def bar(*columns: Any) -> "Bar":
    from rich.progress import Progress as Bar
    from rich.progress import TextColumn

    label, console = TextColumn("{task.description}", markup=False), notices.console
    is_hidden = not console.is_interactive
    return Bar(label, *columns, console=console, transient=True, disable=is_hidden, refresh_per_second=4)


@contextmanager
def progress() -> Iterator[Progress]:
    """One bar, which each stage takes over in turn."""
    from rich.progress import BarColumn, TaskProgressColumn, TimeRemainingColumn

    pulse = Pulse()
    with bar(BarColumn(), TaskProgressColumn(), TimeRemainingColumn()) as live:

        def start(stage: str, total: int) -> Advance:
            for finished in live.task_ids:
                live.remove_task(finished)
            live.add_task(stage, total=total)
            task = live.tasks[-1]

            def advance(done: int) -> None:
                live.advance(task.id, done)
                pulse.report(f"{stage}: {task.percentage:.0f}% after {clock(task.elapsed or 0)}")

            return advance

        yield start


def clock(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes}:{rest:02}" if minutes < 60 else f"{minutes // 60}:{minutes % 60:02}:{rest:02}"


def show(facts: dict[str, Any], as_json: bool) -> None:
    """The tables of classes and categories, if there are any, then the other facts line by line."""
    if as_json:
        import json

        print(json.dumps(facts))
        return
    for key, title in TABLES.items():
        if facts.get(key):
            show_table(title, facts[key])
    lines = {heading(key): _text(key, value) for key, value in facts.items() if key not in TABLES}
    width = max(map(len, lines), default=0) + 2
    for name, text in lines.items():
        results.print(f"{name:{width}}{text}".rstrip(), indent=width)


def show_table(title: str, rows: dict[str, dict[str, Any]], unit: str | None = None) -> None:
    """An empty line follows. Without a `unit`, each column's name tells how to write its values."""
    from rich import box
    from rich.table import Table

    table, console = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False), results.console
    table.add_column(title, overflow="fold")
    for key in next(iter(rows.values())):
        table.add_column(heading(key), justify="right", overflow="fold")
    for name, row in islice(rows.items(), MOST_ROWS):
        table.add_row(_printable(name), *(_text(unit or key, value) for key, value in row.items()))
    options = console.options.update_width(console.width if console.is_terminal else WIDEST_TABLE)
    lines = ["".join(part.text for part in line).rstrip() for line in console.render_lines(table, options, pad=False)]
    lines += [f"and {len(rows) - MOST_ROWS:,} more; --json lists all"] * (len(rows) > MOST_ROWS)
    console.print("\n".join([*lines, ""]), soft_wrap=True)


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
