"""Finds the neighbours of each tile of a prediction, and an order in which to take the tiles."""

from contextlib import suppress
from dataclasses import replace

from pcnet_cli.datasets.footprints import Footprint, Layout
from pcnet_cli.datasets.survey import survey
from pcnet_cli.engine.labelling.outputs import Job
from pcnet_cli.errors import InputError
from pcnet_cli.formats import Scan
from pcnet_cli.progress import Progress, tracked

MOST_AREA_PER_POINT = 100
"""Square metres. A header that claims more has taken in a stray point."""


def in_bands(jobs: list[Job], reach: float, progress: Progress) -> list[list[Job]]:
    """The jobs, each with its neighbours within `reach` metres, grouped as `Layout.bands` has them."""
    if not reach or len(jobs) < 2:
        return [jobs]
    scans = [job.source for job in jobs]
    found = {scan: stated for scan in scans if (stated := _stated(scan))}
    # Tiles that were cut from one file may all have kept its header.
    layout = Layout(list(found.values()))
    found = {scan: stated for one, (scan, stated) in enumerate(found.items()) if not layout.overlapping(one).any()}
    doubtful = [scan for scan in scans if scan not in found]
    advance = progress("Measuring", sum(scan.count for scan in doubtful))
    for scan in doubtful:
        with suppress(InputError):  # its own job will say why
            box = survey(tracked(scan.chunks(), advance), scan.count).box
            found[scan] = Footprint(scan.path, scan.crs_identity, box, scan.count)
    placed = [job for job in jobs if job.source in found]
    layout = Layout([found[job.source] for job in placed])
    placed = [
        replace(job, neighbours=tuple(placed[other].source for other in others))
        for job, others in zip(placed, layout.neighbours(reach), strict=True)
    ]
    unreadable = [job for job in jobs if job.source not in found]
    return [*([placed[one] for one in band] for band in layout.bands()), unreadable]


def _stated(scan: Scan) -> Footprint | None:
    with suppress(InputError):
        if (box := scan.stated_box) and (box[2] - box[0]) * (box[3] - box[1]) < MOST_AREA_PER_POINT * scan.count:
            return Footprint(scan.path, scan.crs_identity, box, scan.count)
    return None
