"""The `pcnet` command."""

import errno
import gc
import io
import logging
import re
import signal
import sys
from typing import Annotated, NoReturn

import typer

from pcnet_cli.commands import bench_neighbors, display, evaluate, info, predict, prepare, render, train
from pcnet_cli.commands.help import Command, Group
from pcnet_cli.errors import InputError

app = typer.Typer(cls=Group, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
app.command(cls=Command)(predict.predict)
app.command(cls=Command)(render.render)
app.command(cls=Command)(info.info)
app.command(cls=Command)(prepare.prepare)
app.command(cls=Command)(train.train)
app.command("eval", cls=Command)(evaluate.evaluate)
app.command(cls=Command)(bench_neighbors.bench_neighbors)

log = logging.getLogger("pcnet_cli")
log.setLevel(logging.INFO)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib import metadata

        print("pcnet", metadata.version("pcnet"))
        raise typer.Exit


@app.callback()
def pcnet(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Print the version.")] = False,
) -> None:
    """Label point clouds: airborne scans with the bundled model, and any others once it is trained on yours.

    Each command has a --help of its own.

    Examples:
      pcnet predict tile.laz -o labelled.laz
      pcnet prepare scans survey/
      pcnet train psiunet --from aerial --minutes 10
    """


def main(arguments: list[str] | None = None) -> None:
    log.handlers = [display.NoticeHandler()]
    try:
        # On Windows, Typer would expand wildcards even within quotes, and so spoil --test and the patterns of predict.
        app(arguments, prog_name="pcnet", windows_expand_args=False)
    except InputError as error:
        _fail(str(error))
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            _fail(f"Cannot write {error.filename or 'a file'}: {error.strerror}. Make room, and repeat the command.")
        if error.filename is None:
            raise
        _fail(f"Cannot use {error.filename}: {error.strerror}. Check the path and its rights.")
    except (MemoryError, RuntimeError) as error:
        # To torch, a failed allocation is a RuntimeError.
        if not isinstance(error, MemoryError) and not re.search("(allocate|enough|out of) memory", str(error)):
            raise
        _fail("Out of memory. Use fewer --threads or, in training, --set a smaller batch_size, points or widths.")


def _fail(message: str) -> NoReturn:
    display.say(f"Error: {message}", "red")
    sys.exit(1)


def run() -> None:
    """As a process of its own."""
    for stop in signal.Signals:
        if stop.name in ("SIGTERM", "SIGHUP") and signal.getsignal(stop) is signal.SIG_DFL:
            signal.signal(stop, signal.default_int_handler)  # unwind as for Ctrl-C, which removes scratch files
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a pipe on Windows cannot encode every name
    # Importing torch makes a million lasting objects. Searching them for garbage, then and at exit, is wasted time.
    gc.set_threshold(200_000)
    try:
        main()
    finally:
        gc.freeze()
