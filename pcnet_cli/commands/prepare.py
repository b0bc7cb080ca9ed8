from pathlib import Path
from typing import Annotated

import typer

from pcnet_cli.commands.display import progress, show, suggest
from pcnet_cli.commands.options import (
    ClassList,
    Columns,
    Json,
    LabelField,
    TestFiles,
    Threads,
    Units,
    Up,
    Workdir,
    limit_threads,
)
from pcnet_cli.workspace import DEFAULT_WORKDIR, Workspace


def prepare(
    kind: Annotated[
        str,
        typer.Argument(
            help="scans (any labelled scans), shapes (a folder per class), or a benchmark: s3dis, scannet, ruemonge, "
            "modelnet10, modelnet40, shapenet."
        ),
    ],
    source: Annotated[
        Path | None,
        typer.Argument(
            help="A file, or a folder; train, val and test inside it are the splits.", show_default="a sample"
        ),
    ] = None,
    name: Annotated[
        str | None, typer.Option(metavar="NAME", help="The dataset's name.", show_default="the source's")
    ] = None,
    classes: ClassList = None,
    test: TestFiles = None,
    blocks: Annotated[
        str | None,
        typer.Option(
            metavar="50x50|1x1x2",
            help="Block size in metres; a third number is the height that each scan is scaled to.",
            show_default="the paper's, or from the data",
        ),
    ] = None,
    stride: Annotated[
        float | None, typer.Option(metavar="METRES", help="Between training blocks.", show_default="the recipe's")
    ] = None,
    points: Annotated[
        int | None,
        typer.Option(min=1, help="The most points drawn from a block or shape.", show_default="the recipe's"),
    ] = None,
    units: Units = None,
    up: Up = None,
    columns: Columns = None,
    label_field: LabelField = None,
    workdir: Workdir = DEFAULT_WORKDIR,
    threads: Threads = None,
    as_json: Json = False,
) -> None:
    """Read labelled data into the workspace.

    Examples:
      pcnet prepare scans survey/ --classes "other=1 ground=2 tree=5,4 building=6"
      pcnet prepare s3dis --blocks 1x1x2
    """
    limit_threads(threads)
    from pcnet_cli.classes import Classes
    from pcnet_cli.datasets import prepare as preparation
    from pcnet_cli.datasets.kinds import kind_named
    from pcnet_cli.datasets.prepare_scans import parse_blocks
    from pcnet_cli.engine.descriptions import describe_dataset
    from pcnet_cli.formats import Hints

    with progress() as stages:
        dataset = preparation.prepare(
            Workspace(workdir),
            kind,
            source,
            name=name,
            classes=None if classes is None else Classes.parse(classes),
            test=test,
            stride=stride,
            points=points,
            blocks=None if blocks is None else parse_blocks(blocks),
            hints=Hints.parse(units, up, columns, label_field),
            progress=stages,
        )
    show(describe_dataset(dataset), as_json)
    suggest(workdir, "train", kind_named(kind).network)
