"""Which run a repeated `train --resume` goes on with."""

import logging
from pathlib import Path

from pcnet_cli.atomic import remove_leftovers
from pcnet_cli.engine.training.runs import Request, Run, new_run, read_run, read_state
from pcnet_cli.errors import InputError
from pcnet_cli.workspace import CHECKPOINT_FILE, MODEL_FILE, RUN_FILE, Workspace

log = logging.getLogger(__name__)


def resumed_run(workspace: Workspace, request: Request, name: str | None = None) -> Run:
    """The run that this request has started, however far it got: it may be finished, or may have to start now."""
    shelf = workspace.runs
    remove_leftovers(shelf.folder)
    unfinished, finished = (_requests_in(shelf.holding(file), request, name) for file in (CHECKPOINT_FILE, MODEL_FILE))
    clashes = {folder: request.clash_with(earlier, folder.name) for folder, earlier in (unfinished | finished).items()}
    fitting = [folder for folder in unfinished if not clashes[folder]]
    if not fitting:
        alike = [folder for folder in finished if not clashes[folder]]
        fitting = [folder for folder in alike if name or _has_made(workspace, request, finished[folder])]
    for folder in fitting:
        if claim := shelf.claim(folder.name):
            with claim:
                run = read_run(workspace, folder)
                if run.is_finished:
                    (folder / CHECKPOINT_FILE).unlink(missing_ok=True)
                else:
                    run.dataset.require_current()
                run.claim = claim.pop_all()
                return run
    if fitting:
        raise InputError(f"Another command is training {fitting[0]} right now. Stop it, or leave out --resume.")
    for folder in clashes if name else unfinished:
        if name or not shelf.is_claimed(folder.name):  # one that is alive is another command's
            raise InputError(clashes[folder])
    run = new_run(workspace, request, name)
    log.warning("%s has no such run to resume, so %r starts from the beginning.", shelf.folder, run.folder.name)
    return run


def _requests_in(folders: list[Path], request: Request, name: str | None) -> dict[Path, Request]:
    """Of the run with this name or, without one, of all runs of the request's network."""
    named = [folder for folder in folders if name in (None, folder.name) and (folder / RUN_FILE).exists()]
    requests = {folder: read_state(folder).request for folder in named}
    return {folder: own for folder, own in requests.items() if name or own.network == request.network}


def _has_made(workspace: Workspace, request: Request, earlier: Request) -> bool:
    """Whether a finished run is this command's own. If not, the command was stopped before its run had a folder."""
    is_bare = request == Request(network=request.network, processes=request.processes)
    dataset = workspace.dataset(request.data).name
    return earlier.data == dataset and (is_bare or request.settled(dataset) == earlier)
