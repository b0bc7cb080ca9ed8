from pathlib import Path
from typing import Annotated

import typer

from pcnet_cli.commands.display import progress, show
from pcnet_cli.commands.options import ClassList, Columns, Json, LabelField, Threads, Units, Up, limit_threads


def render(
    file: Annotated[Path, typer.Argument(help="A scan or a shape, labelled or not.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="PICTURE", help="The PNG file to write.")],
    truth: Annotated[Path | None, typer.Option(help="The same points with true labels, to show the errors.")] = None,
    classes: ClassList = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace a file that pcnet did not draw.")] = False,
    units: Units = None,
    up: Up = None,
    columns: Columns = None,
    label_field: LabelField = None,
    threads: Threads = None,
    as_json: Json = False,
) -> None:
    """Draw a labelled cloud from above and at an angle.

    Examples:
      pcnet render labelled.laz -o labelled.png
      pcnet render labelled.laz -o errors.png --truth checked.laz
    """
    limit_threads(threads)
    from pcnet_cli.classes import Classes
    from pcnet_cli.figures import rendering
    from pcnet_cli.formats import Hints

    listed, hints = None if classes is None else Classes.parse(classes), Hints.parse(units, up, columns, label_field)
    with progress() as stages:
        facts = rendering.render(file, output, truth, listed, hints, overwrite, stages)
    show(facts, as_json)
