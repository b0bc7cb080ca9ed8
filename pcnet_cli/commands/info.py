from typing import Annotated

import typer

from pcnet_cli.commands.display import progress, show
from pcnet_cli.commands.options import Columns, Json, LabelField, Threads, Units, Up, Workdir, limit_threads
from pcnet_cli.workspace import DEFAULT_WORKDIR, Workspace


def info(
    thing: Annotated[
        str | None, typer.Argument(help="A scan, a dataset or a model.", show_default="the workspace")
    ] = None,
    units: Units = None,
    up: Up = None,
    columns: Columns = None,
    label_field: LabelField = None,
    workdir: Workdir = DEFAULT_WORKDIR,
    threads: Threads = None,
    as_json: Json = False,
) -> None:
    """Describe a scan, a dataset or a model.

    Alone, it lists the workspace, the devices and the versions.

    Examples:
      pcnet info tile.laz
      pcnet info aerial
    """
    limit_threads(threads)
    from pcnet_cli.engine.descriptions import describe
    from pcnet_cli.formats import Hints

    with progress() as stages:
        facts = describe(Workspace(workdir), thing, Hints.parse(units, up, columns, label_field), stages)
    show(facts, as_json)
