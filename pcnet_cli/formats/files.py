"""The table of formats, and the ways in and out that go through it."""

import os
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from pcnet_cli.atomic import check_target, replacing
from pcnet_cli.classes import MAX_CODE, Classes
from pcnet_cli.cloud import Cloud
from pcnet_cli.errors import InputError, require_existing
from pcnet_cli.formats.hints import NO_HINTS, Hints
from pcnet_cli.formats.labelling import Labelling, Predictions
from pcnet_cli.formats.polygons import sample_surface
from pcnet_cli.formats.scan import Scan
from pcnet_cli.progress import Advance


@dataclass(frozen=True)
class Format:
    """Code is named, not imported, so that a format's libraries load only when it is used."""

    reader: str
    """A subclass of Scan."""
    writer: str | None = None
    """A function of a Labelling and a binary stream."""
    max_code: int = MAX_CODE
    has_stamp: bool = False


FORMATS = {
    ".las": Format("las:LasScan", "las_writer:write_las", max_code=255, has_stamp=True),
    ".laz": Format("las:LasScan", "las_writer:write_laz", max_code=255, has_stamp=True),
    ".ply": Format("ply:PlyScan", "ply_writer:write_ply", has_stamp=True),
    ".csv": Format("text:TextScan", "text_writer:write_csv"),
    ".txt": Format("text:TextScan", "text_writer:write_text"),
    ".xyz": Format("text:TextScan", "text_writer:write_text"),
    ".asc": Format("text:TextScan", "text_writer:write_text"),
    ".pts": Format("text:TextScan"),
    ".npy": Format("npy:NpyScan", "npy:write_npy"),
    ".e57": Format("e57:E57Scan"),
    ".pcd": Format("pcd:PcdScan"),
    ".off": Format("mesh:OffScan"),
    ".obj": Format("mesh:ObjScan"),
    ".stl": Format("mesh:StlScan"),
}
SUFFIXES = tuple(FORMATS)
WRITABLE = tuple(suffix for suffix in FORMATS if FORMATS[suffix].writer)
STAMPED = tuple(suffix for suffix in FORMATS if FORMATS[suffix].has_stamp)


def open_scan(path: Path, hints: Hints = NO_HINTS) -> Scan:
    """Read and check a file's header."""
    require_existing(path)
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a scan inside it.")
    reader = _format_of(path).reader
    if path.stat().st_size == 0:
        raise InputError(f"{path} is empty (0 bytes). Copy or export it again.")
    scan: Scan = _load(reader)(path, hints)
    if scan.count == 0:
        raise InputError(f"{path} has no points. Leave it out, or export it again.")
    return scan


def open_measurable(path: Path, hints: Hints = NO_HINTS) -> Scan:
    """Open a scan whose coordinates are lengths."""
    scan = open_scan(path, hints)
    scan.require_lengths()
    return scan


def read_cloud(
    path: str | os.PathLike[str],
    units: str | None = None,
    up: str | None = None,
    columns: str | None = None,
    label_field: str | None = None,
) -> Cloud:
    """A whole file: `xyz` (N, 3) float64 in metres with z up, and whichever other fields of a Cloud it has.

    The options are the command line's, such as `units="m,us-ft"`.
    """
    return _joined(open_measurable(Path(path), Hints.parse(units, up, columns, label_field)))


def read_shape(path: Path, hints: Hints = NO_HINTS, samples: int = 40_000) -> Cloud:
    """A mesh as `samples` points on its faces, the same each time; any other file as its finite points."""
    scan = open_measurable(path, hints)
    scan.require_shape_size()
    cloud = _joined(scan)
    if scan.is_mesh:
        triangles = scan.triangles()
        if ((triangles < 0) | (triangles >= scan.count)).any():
            raise scan.damaged("a face has a corner that is not among its vertices")
        if (surface := sample_surface(cloud.xyz, triangles, samples)) is not None:
            return surface
    if not (placed := cloud.placed()).any():
        raise scan.without_positions()
    return _with_arrays(cloud, lambda name: getattr(cloud, name)[placed])


def without_copc(path: Path) -> Path:
    """PDAL and QGIS go by the name, and fail on a `.copc.laz` that is plain LAZ."""
    return path.with_stem(path.stem[: -len(".copc")]) if path.name.lower()[1:].endswith(".copc.laz") else path


def check_output(target: Path, source: Scan, classes: Classes | None = None) -> None:
    """Refuse, before any computing, a target that could not be written."""
    check_target(target)
    if target.exists() and target.samefile(source.path):
        raise InputError(f"{target} is the input itself. Give the output another name.")
    if target.suffix.lower() not in WRITABLE:
        raise InputError(f"{target} has no extension that pcnet writes. Use one of {', '.join(WRITABLE)}.")
    if target.suffix.lower() == ".laz":
        source.require_compressible()
    max_code = _format_of(target).max_code
    if classes and (code := classes.written_codes.max()) > max_code:
        raise InputError(f"{target} cannot hold class code {code}: its format stops at {max_code}. Write a .ply file.")


def write_labelled(
    source: Scan,
    target: Path,
    prediction: Predictions,
    classes: Classes,
    stamp: str,
    confidence: bool = True,
    on_progress: Advance = lambda points: None,
    before_naming: Callable[[], object] = lambda: None,
) -> None:
    """Write the source plus labels, in the format of the target's extension. On failure the target is untouched."""
    if len(prediction) != source.count:
        raise ValueError(f"{len(prediction)} labels for {source.count} points")
    check_output(target, source, classes)
    write = _load(str(_format_of(target).writer))
    with replacing(target) as temporary, temporary.open("wb") as stream:
        write(Labelling(source, prediction, classes, stamp, confidence, on_progress), stream)
        source.require_unchanged()
        before_naming()


def _joined(scan: Scan) -> Cloud:
    chunks = list(scan.chunks())
    return _with_arrays(chunks[-1], lambda name: np.concatenate([getattr(chunk, name) for chunk in chunks]))


def _with_arrays(cloud: Cloud, array_for: Callable[[str], Any]) -> Cloud:
    names = [field.name for field in fields(Cloud) if isinstance(getattr(cloud, field.name), np.ndarray)]
    return replace(cloud, **{name: array_for(name) for name in names})


def _format_of(path: Path) -> Format:
    if path.suffix.lower() not in FORMATS:
        raise InputError(f"{path} has no extension that pcnet knows. Use one of {', '.join(SUFFIXES)}.")
    return FORMATS[path.suffix.lower()]


def _load(name: str) -> Any:
    return pkgutil.resolve_name(f"{__package__}.{name}")
