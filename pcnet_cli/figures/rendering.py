"""From a scan to its picture, in two passes: one over the file to frame it, one over its spool to draw."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from pcnet_cli.classes import Classes, is_name, require_few_classes
from pcnet_cli.cloud import UNLABELLED, Cloud
from pcnet_cli.datasets.survey import Survey, Surveyor
from pcnet_cli.engine.scoring.comparison import Pairing, compared_chunks, confusion_of, open_predicted
from pcnet_cli.errors import InputError
from pcnet_cli.figures import coloring
from pcnet_cli.figures.camera import Camera
from pcnet_cli.figures.canvas import check_picture
from pcnet_cli.figures.coloring import Coloring
from pcnet_cli.figures.raster import Raster, bead_radius, packed
from pcnet_cli.figures.sheet import BACKDROP, Section, save_sheet, view_sizes
from pcnet_cli.figures.spool import Points, Spool, spool_beside
from pcnet_cli.figures.stage import Stage
from pcnet_cli.formats import NO_HINTS, Hints, Scan, open_scan, read_shape
from pcnet_cli.progress import Progress, silent, tracked
from pcnet_cli.wording import counted

log = logging.getLogger(__name__)

UNCLASSIFIED = 1
MESH_SAMPLES = 200_000


def render(
    source: Path,
    target: Path,
    truth: Path | None = None,
    classes: Classes | None = None,
    hints: Hints = NO_HINTS,
    overwrite: bool = False,
    progress: Progress = silent,
) -> dict[str, Any]:
    """Write the picture, and return the facts that it shows."""
    check_picture(target, overwrite)
    scan = open_predicted(source, hints) if truth else open_scan(source, hints)
    scan.require_lengths()
    pairing = Pairing(open_scan(truth, hints), scan) if truth else None
    # A plain mesh has too few vertices to show it.
    is_sampled = scan.is_mesh and not (scan.has_labels or truth) and scan.count < MESH_SAMPLES
    faces = [read_shape(source, hints, MESH_SAMPLES)] if is_sampled else []
    count = sum(map(len, faces)) or scan.count
    with spool_beside(target) as spool:
        chunks = tracked(faces or scan.without("intensity").chunks(), progress("Reading", count))
        found, stage = _survey(_spooled(chunks, pairing, spool), count, scan)
        confusion = confusion_of([pairing], classes, pairing.true.path) if pairing else None
        colorings = [_coloring(scan, found, stage, classes)]
        if confusion:
            colorings.append(coloring.by_error(confusion, found))
        cameras = _cameras(stage)
        sections, left_out = _draw(tracked(spool, progress("Drawing", count)), stage, cameras, found.spacing, colorings)

    notes = [counted(count, "point") if count == scan.count else "the faces of a mesh"]
    if left_out:
        notes.append(f"{left_out:,} left out, far from the rest or without a position")
    if stage.cutaway:
        notes.append("ceiling and near walls cut away")
    title = f"{source.name} against {truth.name}" if truth else source.name
    save_sheet(target, title, notes, sections, cameras[0], "m" if scan.units_known else "(unit not stated)")

    facts = {"picture": str(target), "points": scan.count, "left_out": left_out, "shows": colorings[0].subject}
    return facts | (confusion.scores() if confusion else {})


def _spooled(chunks: Iterable[Cloud], pairing: Pairing | None, spool: Spool) -> Iterator[Cloud]:
    """The chunks, each compared with the truth's, if there is one, and kept."""
    truths = compared_chunks(pairing.true) if pairing else iter(())
    for chunk in chunks:
        true_codes = None
        if pairing:
            truth = next(truths)
            pairing.add(truth, replace(chunk, xyz=pairing.found.in_file_frame(chunk.xyz)))
            assert truth.codes is not None
            true_codes = truth.codes if truth.withheld is None else np.where(truth.withheld, UNLABELLED, truth.codes)
        spool.add(chunk, true_codes)
        yield chunk


def _survey(chunks: Iterable[Cloud], count: int, scan: Scan) -> tuple[Survey, Stage]:
    surveyor = Surveyor(count)
    for chunk in chunks:
        surveyor.add(chunk)
    if not surveyor.samples:
        raise scan.without_positions()
    return surveyor.result(), Stage(np.concatenate(surveyor.samples))


def _coloring(scan: Scan, found: Survey, stage: Stage, classes: Classes | None) -> Coloring:
    if classes and not classes.claims(found.codes):
        raise InputError(f"{scan.path} has none of the codes in --classes. `pcnet info` lists those it has.")
    if classes := classes or _own_classes(scan, found):
        return coloring.by_class(classes, found)
    chosen = coloring.by_own_color(found) if found.color_bits else coloring.by_height(stage.sample, scan.units[1])
    log.info("%s has no labels, so the picture shows its %s.", scan.path, chosen.subject)
    return chosen


def _own_classes(scan: Scan, found: Survey) -> Classes | None:
    """Those that the file names come first and in its order, which gives them the colours that they have there."""
    recorded = {code: name for code, name in found.names.items() if not is_name(code)}
    names = recorded | Classes.of_codes(found.codes.keys() - recorded, scan.asprs, found.names, scan.path).legend
    require_few_classes(len(names), scan.path)
    # Many programs give every point of a raw LAS file the code 1.
    if not names or (scan.asprs and not scan.stamp and list(names) == [UNCLASSIFIED]):
        return None
    return Classes.of_legend(names)


def _cameras(stage: Stage) -> list[Camera]:
    views = (stage.top, stage.oblique)
    shown = [stage.sample[stage.shows(stage.sample, view)] for view in views]
    bounds = [view.bounds(points) for view, points in zip(views, shown, strict=True)]
    top, oblique = map(Camera.framing, shown, views, view_sizes(np.ptp(bounds, axis=1)[:, :2]))
    # The small plan of a tall thing is not blown up to fill its half.
    return [replace(top, scale=min(top.scale, 1.3 * oblique.scale)), oblique]


def _draw(
    blocks: Iterable[Points], stage: Stage, cameras: list[Camera], spacing: float | None, colorings: list[Coloring]
) -> tuple[list[Section], int]:
    """Each colouring's views, and how many points were left out."""
    views = [[Raster(camera, bead_radius(camera, spacing)) for _ in colorings] for camera in cameras]
    left_out = 0
    for block in blocks:
        held = stage.holds(block.xyz)
        missing = len(block) - int(np.count_nonzero(held))
        left_out += missing
        kept = held if missing else slice(None)
        xyz, paints = block.xyz[kept], [packed(each.paint(block))[kept] for each in colorings]
        for rasters in views:
            shown = stage.shows(xyz, rasters[0].camera.view)
            places = rasters[0].locate(xyz[shown])
            for raster, colors in zip(rasters, paints, strict=True):
                raster.put(*places, colors[shown])
    sections = [
        Section(each, top.image(BACKDROP), oblique.image(BACKDROP))
        for each, top, oblique in zip(colorings, *views, strict=True)
    ]
    return sections, left_out
