"""Tells the class of each shape in some files and folders."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import torch

from pcnet_cli.datasets.shape import Shape
from pcnet_cli.engine.model import Model
from pcnet_cli.errors import InputError
from pcnet_cli.formats import Hints, read_shape
from pcnet_cli.formats.text_writer import _inert as as_cell
from pcnet_cli.progress import Progress, silent
from pcnet_cli.workers import run_ahead
from pcnet_cli.workspace import replacing

TOP = 3
SHAPES_AT_ONCE = 256


@dataclass(frozen=True)
class Classified:
    path: Path
    top: list[tuple[str, float]]
    """The likeliest classes, with their probabilities."""


def classify_files(
    paths: list[Path], hints: Hints, model: Model, votes: int = 1, force: bool = False, progress: Progress = silent
) -> Iterator[Classified]:
    def read(path: Path) -> Shape:
        return model.shape_of(read_shape(path, hints), str(path), force=force)

    advance = progress("Classifying", len(paths))
    for start in range(0, len(paths), SHAPES_AT_ONCE):
        some = paths[start : start + SHAPES_AT_ONCE]
        shapes = list(run_ahead(read, some, torch.get_num_threads()))
        for path, ranking in zip(some, model.rank(shapes, votes), strict=True):
            yield Classified(path, list(ranking.items())[:TOP])
        advance(len(some))


def check_table(target: Path, inputs: list[Path], shapes: list[Path], overwrite: bool) -> list[Path]:
    """Refuse a table that could not be written. Returns the shapes, less an earlier table that lies among them."""
    if target.suffix.lower() != ".csv":
        raise InputError(f"A classifier gives one answer per shape, which {target} cannot hold. Name a .csv file.")
    if not target.parent.is_dir():
        raise InputError(f"Cannot write {target}: there is no folder {target.parent}. Create it first.")
    if target.exists() and not overwrite:
        raise InputError(f"{target} exists. Give another name, or --overwrite to replace it.")
    if target.resolve() in map(Path.resolve, inputs) or (
        target.resolve() in map(Path.resolve, shapes) and not _is_table(target)
    ):
        raise InputError(f"{target} is one of the inputs. Give the output another name.")
    return [path for path in shapes if path.resolve() != target.resolve()]


def _is_table(path: Path) -> bool:
    with path.open("rb") as file:
        return file.readline(100).startswith(b"file,class,probability")


def write_table(target: Path, results: list[Classified]) -> None:
    ranks = ["", *(f"_{rank}" for rank in range(2, len(results[0].top) + 1))]
    with replacing(target) as partial, partial.open("w", encoding="utf-8", errors="replace", newline="") as file:
        table = csv.writer(file)
        table.writerow(["file", *(f"{column}{rank}" for rank in ranks for column in ("class", "probability"))])
        for result in results:
            cells = (cell for name, chance in result.top for cell in (as_cell(name), f"{chance:.4f}"))
            table.writerow([as_cell(str(result.path)), *cells])
