"""The options that several commands share."""

import os
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pcnet_cli.commands.help import GENERAL, READING
from pcnet_cli.workspace import WORKDIR_VARIABLE

if TYPE_CHECKING:
    import torch

general = partial(typer.Option, rich_help_panel=GENERAL)
reading = partial(typer.Option, rich_help_panel=READING)

Workdir = Annotated[
    Path, general(envvar=WORKDIR_VARIABLE, help=f"The folder of datasets and runs. {WORKDIR_VARIABLE} sets it too.")
]
Device = Annotated[str, general(metavar="NAME", help="auto, cpu, cuda or cuda:N.")]
Threads = Annotated[int | None, general(min=1, max=1024, help="CPU threads.", show_default="all")]
Json = Annotated[bool, general("--json", help="Print the result as one JSON object.")]
Votes = Annotated[
    int, typer.Option(min=1, max=64, help="Average this many shifted grids of blocks, or varied copies of a shape.")
]
Units = Annotated[
    str | None, reading(metavar="XY[,Z]", help="m, cm, mm, ft or us-ft.", show_default="the file's, or else m")
]
Up = Annotated[str | None, reading(metavar="z|y|-y", help="The vertical axis.", show_default="z")]
Columns = Annotated[
    str | None,
    reading(metavar="NAMES", help="Of text and .npy files, such as x,y,z,_,label.", show_default="the header's"),
]
LabelField = Annotated[
    str | None,
    reading(
        metavar="NAME", help="The field to read labels from. Not for predict.", show_default="classification or label"
    ),
]
ClassList = Annotated[
    str | None,
    typer.Option(
        "--classes",
        metavar="LIST",
        help='Names and codes, such as "ground=2 vegetation=5,3,4". A class\'s first code is the one written.',
        show_default="each code that occurs",
    ),
]
TestFiles = Annotated[str | None, typer.Option("--test", metavar="GLOB", help="The test files, by their path.")]


class Split(StrEnum):
    train = "train"
    val = "val"
    test = "test"


def limit_threads(threads: int | None) -> None:
    """Call it before torch, Numba or the LAZ coder has started."""
    # Threads that spin while they wait starve the loader, and crawl as soon as another program wants a core.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    if threads:
        os.environ.update(dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "RAYON_NUM_THREADS"), str(threads)))


def start_device(name: str, threads: int | None) -> "torch.device":
    limit_threads(threads)
    from pcnet_cli.engine.devices import choose_device, reuse_freed_memory

    reuse_freed_memory()
    return choose_device(name)
