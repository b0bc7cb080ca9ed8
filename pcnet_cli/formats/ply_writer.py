"""Writing PLY, in the spelling that CloudCompare loads without asking."""

from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from pcnet_cli.cloud import Array, Cloud, Prediction
from pcnet_cli.formats.labelling import Labelling
from pcnet_cli.formats.ply import RETURNS, RGB, STAMP_COMMENT, UNITS_COMMENT, XYZ, PlyScan, plain
from pcnet_cli.formats.ply_vertices import TYPES
from pcnet_cli.formats.units import units_to_text

Columns = dict[str, Array]

NAME_OF_TYPE = {"<" + code: name for name, code in TYPES.items()}
CONFIDENCE = "scalar_confidence"


def write_ply(job: Labelling, stream: BinaryIO) -> None:
    source = job.source
    if isinstance(source, PlyScan):
        chunks = _columns_of_ply(source, job.with_confidence)
    else:
        chunks = map(_columns_of_cloud, source.chunks_in_file_units())
    for index, (carried, prediction) in enumerate(job.paired_with(chunks)):
        columns = {axis: carried.pop(axis).astype(np.float64, copy=False) for axis in XYZ}
        columns |= _label_columns(prediction, job) | carried
        types = {name: "<" + values.dtype.str[1:] for name, values in columns.items()}
        if index == 0:
            stream.write(_header(types, job))
        stream.write(np.rec.fromarrays(list(columns.values()), list(types.items())).data)


def _label_columns(prediction: Prediction, job: Labelling) -> Columns:
    columns = dict(zip(RGB, job.classes.colors_of(prediction.labels).T, strict=True))
    columns["scalar_classification"] = prediction.labels.astype(np.int32, copy=False)
    if job.with_confidence:
        columns[CONFIDENCE] = prediction.confidence.astype(np.float32, copy=False)
    return columns


def _columns_of_cloud(cloud: Cloud) -> Columns:
    columns = dict(zip(XYZ, cloud.xyz.T, strict=True))
    for fields, values in ((RGB, cloud.color), (RETURNS, cloud.returns)):
        if values is not None:
            columns |= {f"scalar_{field}": column for field, column in zip(fields, values.T, strict=True)}
    if cloud.intensity is not None:
        columns["scalar_intensity"] = cloud.intensity
    return columns


def _columns_of_ply(scan: PlyScan, with_confidence: bool) -> Iterator[Columns]:
    """Every property as it is stored, except those that the labels replace."""
    replaced = ("classification", "confidence") if with_confidence else ("classification",)
    stale = (CONFIDENCE,) if scan.stamp is not None else ()
    renamed = {
        name: field if field in XYZ else f"scalar_{field}"
        for field, name in scan.property_of.items()
        if field != "classification"
    }
    dropped = (*RGB, *stale)
    others = [name for name in scan.properties if name not in (*renamed, *dropped) and plain(name) not in replaced]
    for rows in scan.rows():
        yield {name: rows[name] for name in others} | {new: rows[old] for old, new in renamed.items()}


def _header(types: dict[str, str], job: Labelling) -> bytes:
    comments = [STAMP_COMMENT + job.stamp]
    if job.source.units_known:
        comments.append(UNITS_COMMENT + units_to_text(job.source.units))
    comments += [
        f"class {code} {name}" for code, name in zip(job.classes.written_codes, job.classes.names, strict=True)
    ]
    lines = [
        "ply",
        "format binary_little_endian 1.0",
        *(f"comment {comment.encode('unicode_escape').decode()}" for comment in comments),
        f"element vertex {job.source.count}",
        *(f"property {NAME_OF_TYPE[code]} {name}" for name, code in types.items()),
        "end_header\n",
    ]
    return "\n".join(lines).encode()
