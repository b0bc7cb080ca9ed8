"""The kind `s3dis`: Stanford's rooms, one text file of `x y z r g b` per object."""

import codecs
import logging
import math
import os
import re
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

from pcnet_cli.classes import Classes
from pcnet_cli.cloud import Array, Cloud
from pcnet_cli.datasets.kind import Blocks, Kind, Source, refuse_hints
from pcnet_cli.datasets.splits import SplitName
from pcnet_cli.datasets.tables import parse_columns
from pcnet_cli.errors import InputError
from pcnet_cli.formats import Hints, files_below

log = logging.getLogger(__name__)

NAMES = (
    *("ceiling", "floor", "wall", "beam", "column", "window", "door"),
    *("table", "chair", "sofa", "bookcase", "board", "clutter"),
)
TEST_AREA = "Area_5"
UNALIGNED_RELEASE = "Stanford3dDataset_v1.2"
LAYOUT = "Area_1/office_1/Annotations/wall_1.txt"
NUMBER_BYTES = b"0123456789.+-eE \r\n"
FILES_AT_ONCE = 4
MOST_DAMAGED_LINES = 3


def _find(source: Path, hints: Hints) -> list[Source]:
    refuse_hints(hints, "S3DIS")
    folders = sorted({path.parent for path in files_below(source) if path.match("Annotations/*.txt")})
    if not folders:
        raise InputError(f"{source} holds no S3DIS rooms. Name the folder that has {LAYOUT} and so on.")
    rooms: dict[str, Source] = {}
    for folder in folders:
        room = Path(os.path.abspath(folder)).parent  # noqa: PTH100 - a link keeps its own name
        name = f"{room.parent.name}/{room.name}"
        if name in rooms:
            raise InputError(f"{source} holds {name} twice. Name the folder of one version of S3DIS.")
        split: SplitName = "test" if room.parent.name == TEST_AREA else "train"
        rooms[name] = Source(name, folder, split, partial(_read_room, folder, _alignment(room)))
    return list(rooms.values())


def _object_files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("*.txt") if not path.name.startswith("."))


def _alignment(room: Path) -> float:
    """Degrees by which the room is off its axes. Both releases list them, but in the aligned one they are applied."""
    area = room.parent
    table = area / f"{area.name}_alignmentAngle.txt"
    if area.parent.name != UNALIGNED_RELEASE or not table.is_file():
        return 0
    found = re.search(rf"^{re.escape(room.name)}\s+(-?\d+\.?\d*)\s*$", table.read_text("latin-1"), re.MULTILINE)
    return float(found[1]) if found else 0


def _read_room(folder: Path, degrees: float) -> tuple[list[Cloud], int]:
    files = _object_files(folder)
    with ThreadPoolExecutor(FILES_AT_ONCE) as pool:
        objects = list(pool.map(_read_rows, files))
    columns = np.concatenate(objects, axis=1)
    if not columns.size:
        raise InputError(f"{folder} has no points. Unpack the dataset again.")
    if degrees:
        centre = (columns[:2].min(1, keepdims=True) + columns[:2].max(1, keepdims=True)) / 2
        cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
        columns[:2] = np.array([[cos, sin], [-sin, cos]]) @ (columns[:2] - centre) + centre
    codes = np.repeat(np.array(list(map(_code_of, files)), np.int32), [rows.shape[1] for rows in objects])
    return [Cloud(columns[:3].T, codes, columns[3:].clip(0, 255).astype(np.uint16).T)], len(codes)


def _code_of(file: Path) -> int:
    name = file.stem.partition("_")[0].lower()
    if name not in (*NAMES, "stairs"):
        log.warning("%s names no class of S3DIS. Its points count as clutter.", file)
    return NAMES.index(name if name in NAMES else "clutter")


def _read_rows(file: Path) -> Array:
    """(6, N)"""
    text = _without_damaged_lines(file.read_bytes().removeprefix(codecs.BOM_UTF8), file)
    return parse_columns(text, file, "x y z r g b")


def _without_damaged_lines(text: bytes, file: Path) -> bytes:
    """Each release has a line with a stray control byte."""
    if not (stray := set(text.translate(None, NUMBER_BYTES))):
        return text
    lines = text.split(b"\n")
    damaged = [number for number, line in enumerate(lines, 1) if not stray.isdisjoint(line)]
    if len(damaged) > min(MOST_DAMAGED_LINES, len(lines) // 2):
        raise InputError(f"{file} is not rows of `x y z r g b`: see line {damaged[0]}. Unpack the dataset again.")
    for number in damaged:
        log.warning("%s, line %d, has a stray byte. That point is left out.", file, number)
        lines[number - 1] = b""
    return b"\n".join(lines)


S3DIS = Kind(
    find=_find,
    where_from="The real S3DIS is given on request at buildingparser.stanford.edu/dataset.html.",
    network="acnn",
    sample_scan="scan.las",
    classes=Classes.of_legend(dict(enumerate(NAMES))),
    blocks=Blocks(1, height=2),
    has_small_scans=True,
)
