"""Writing PLY, in the spelling that CloudCompare loads without asking."""

from typing import BinaryIO

import numpy as np

from pcnet_cli.cloud import Array
from pcnet_cli.formats.carried import ascii_names, carried_rows, label_columns
from pcnet_cli.formats.fields import NORMALS, RGB, SPELLINGS, XYZ, records
from pcnet_cli.formats.labelling import Labelling
from pcnet_cli.formats.ply import STAMP_COMMENT, UNITS_COMMENT, PlyScan
from pcnet_cli.formats.ply_elements import TYPES
from pcnet_cli.formats.units import units_to_text
from pcnet_cli.palette import class_colors

NAME_OF_TYPE = {code: name for name, code in TYPES.items()}


def write_ply(job: Labelling, stream: BinaryIO) -> None:
    for index, (rows, prediction) in enumerate(job.paired_with(carried_rows(job))):
        columns = [(axis, rows[axis]) for axis in XYZ]
        columns += zip(RGB, class_colors(job.classes, prediction.labels).T, strict=True)
        columns += [(f"scalar_{name}", values) for name, values in label_columns(prediction, job).items()]
        columns += [(_property_name(name, job), _storable(rows[name])) for name in (rows.dtype.names or ())[3:]]
        names, values = zip(*columns, strict=True)
        vertices = records(dict(zip(ascii_names(names), values, strict=True)))
        if index == 0:
            stream.write(_header(vertices.dtype, job))
        stream.write(vertices.data)


def _property_name(name: str, job: Labelling) -> str:
    is_unknown_to_pcnet = name not in SPELLINGS and isinstance(job.source, PlyScan)
    return name if is_unknown_to_pcnet or name in NORMALS or name.startswith("scalar_") else f"scalar_{name}"


def _storable(values: Array) -> Array:
    return values if values.dtype.str[1:] in NAME_OF_TYPE else values.astype(np.float64)


def _header(dtype: np.dtype[np.void], job: Labelling) -> bytes:
    comments = [STAMP_COMMENT + job.stamp]
    if job.source.units_known:
        comments.append(UNITS_COMMENT + units_to_text(job.source.units))
    comments += [f"class {code} {name}" for code, name in job.classes.legend.items()]
    lines = [
        "ply",
        "format binary_little_endian 1.0",
        *(f"comment {_escaped(comment)}" for comment in comments),
        f"element vertex {job.source.count}",
        *(f"property {NAME_OF_TYPE[dtype[name].str[1:]]} {name}" for name in dtype.names or ()),
        "end_header\n",
    ]
    return "\n".join(lines).encode()


def _escaped(comment: str) -> str:
    # Some readers end the header at that word, wherever it stands.
    return comment.encode("unicode_escape").decode().replace("end_header", r"end\x5fheader")
