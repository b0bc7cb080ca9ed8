"""From a scan to its picture, in two passes: one to frame it and find its classes, one to draw."""

import logging
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from pcnet_cli.classes import Classes, is_name, require_few_classes
from pcnet_cli.cloud import Cloud
from pcnet_cli.datasets.survey import Survey, Surveyor
from pcnet_cli.engine.comparison import compare, open_predicted
from pcnet_cli.errors import InputError
from pcnet_cli.figures import coloring
from pcnet_cli.figures.camera import Camera
from pcnet_cli.figures.canvas import check_picture
from pcnet_cli.figures.coloring import Coloring
from pcnet_cli.figures.raster import Raster, bead_radius
from pcnet_cli.figures.sheet import BACKDROP, Section, save_sheet, view_sizes
from pcnet_cli.figures.staging import Stage
from pcnet_cli.formats import NO_HINTS, Hints, Scan, open_scan, read_shape
from pcnet_cli.formats.scan import CHUNK
from pcnet_cli.progress import Progress, silent, tracked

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
    confusion = compare(truth, source, classes, progress, hints) if truth else None
    kept = _kept_chunks(scan)
    count = sum(map(len, kept)) or scan.count
    found, stage = _survey(tracked(kept or scan.chunks(), progress("Reading", count)), count, source)
    colorings = [_coloring(scan, found, stage, classes)]
    if confusion:
        colorings.append(coloring.by_error(confusion, count))

    readers = [tracked(kept or scan.chunks(), progress("Drawing", count))]
    if truth:
        readers.append(open_scan(truth, hints).chunks())
    cameras = _cameras(stage)
    sections, left_out = _draw(zip(*readers, strict=True), stage, cameras, found.spacing, colorings)

    notes = [f"{count:,} point{'s' * (count > 1)}" if count == scan.count else "the faces of a mesh"]
    if left_out:
        notes.append(f"{left_out:,} left out, far from the rest or without a position")
    if stage.cutaway:
        notes.append("ceiling and near walls cut away")
    title = f"{source.name} against {truth.name}" if truth else source.name
    save_sheet(target, title, notes, sections, cameras[0], "m" if scan.units_known else "(unit not stated)")

    facts = {"picture": str(target), "points": scan.count, "left_out": left_out, "shows": colorings[0].subject}
    return facts | (confusion.scores() if confusion else {})


def _kept_chunks(scan: Scan) -> list[Cloud]:
    """The points, if they are few enough to hold for both passes. A plain mesh has too few vertices to show it."""
    if scan.is_mesh and not scan.has_labels and scan.count < MESH_SAMPLES:
        return [read_shape(scan.path, scan.hints, MESH_SAMPLES)]
    return list(scan.chunks()) if scan.count <= CHUNK else []


def _survey(chunks: Iterable[Cloud], count: int, source: Path) -> tuple[Survey, Stage]:
    surveyor = Surveyor(count)
    for chunk in chunks:
        surveyor.add(chunk)
    if not surveyor.samples:
        raise InputError(f"{source} has no point with finite coordinates. Export it again.")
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
    return Classes(tuple(names.values()), tuple(zip(names)))


def _cameras(stage: Stage) -> list[Camera]:
    views = (stage.top, stage.oblique)
    shown = [stage.sample[stage.shows(stage.sample, view)] for view in views]
    bounds = [view.bounds(points) for view, points in zip(views, shown, strict=True)]
    top, oblique = map(Camera.framing, shown, views, view_sizes(np.ptp(bounds, axis=1)[:, :2]))
    # The small plan of a tall thing is not blown up to fill its half.
    return [replace(top, scale=min(top.scale, 1.3 * oblique.scale)), oblique]


def _draw(
    chunks: Iterable[tuple[Cloud, ...]],
    stage: Stage,
    cameras: list[Camera],
    spacing: float | None,
    colorings: list[Coloring],
) -> tuple[list[Section], int]:
    """Each colouring's views, and how many points were left out. A chunk comes with the truth's, if there is one."""
    layers = [(each, [Raster(camera, bead_radius(camera, spacing)) for camera in cameras]) for each in colorings]
    left_out = 0
    for chunk, *truth in chunks:
        held = np.flatnonzero(stage.holds(chunk.xyz))
        left_out += len(chunk) - len(held)
        xyz = chunk.xyz if len(held) == len(chunk) else chunk.xyz[held]
        for each, rasters in layers:
            colors = each.paint(chunk, *truth).take(held, axis=0)
            for raster in rasters:
                shown = stage.shows(xyz, raster.camera.view)
                raster.add(xyz[shown], colors[shown])
    return [Section(each, *(raster.image(BACKDROP) for raster in rasters)) for each, rasters in layers], left_out
