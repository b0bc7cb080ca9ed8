"""Tells the class of each shape in some files and folders."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import torch

from pcnet_cli.atomic import check_target, replacing
from pcnet_cli.datasets.shape import Shape
from pcnet_cli.engine.model import Model
from pcnet_cli.errors import InputError
from pcnet_cli.formats import Hints, read_shape, scans_named
from pcnet_cli.formats.text_cells import inert
from pcnet_cli.progress import Progress, silent
from pcnet_cli.workers import run_ahead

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


def find_shapes(inputs: list[Path], hints: Hints, table: Path | None, overwrite: bool) -> list[Path]:
    """The files to classify, less an earlier table that lies among them. Refuses a table that cannot be written."""
    shapes = [path for given in inputs for path in scans_named(given, hints)]
    if table is None:
        return shapes
    if table.suffix.lower() != ".csv":
        raise InputError(f"A classifier gives one answer per shape, which {table} cannot hold. Name a .csv file.")
    check_target(table)
    if table.exists() and not overwrite:
        raise InputError(f"{table} exists. Give another name, or --overwrite to replace it.")
    others = [path for path in shapes if path.resolve() != table.resolve()]
    if not others or (len(others) < len(shapes) and not _is_table(table)):
        raise InputError(f"{table} is one of the inputs. Give the output another name.")
    return others


def _is_table(path: Path) -> bool:
    with path.open("rb") as file:
        return file.readline(100).startswith(b"file,class,probability")


def write_table(target: Path, results: list[Classified]) -> None:
    ranks = ["", *(f"_{rank}" for rank in range(2, len(results[0].top) + 1))]
    with replacing(target) as partial, partial.open("w", encoding="utf-8", errors="replace", newline="") as file:
        table = csv.writer(file)
        table.writerow(["file", *(f"{column}{rank}" for rank in ranks for column in ("class", "probability"))])
        for result in results:
            cells = (cell for name, chance in result.top for cell in (inert(name), f"{chance:.4f}"))
            table.writerow([inert(str(result.path)), *cells])
