"""Writing text: a header, and a row for each point."""

from collections.abc import Iterator
from typing import BinaryIO

import numpy as np
import pyarrow as pa
from pyarrow import compute

from pcnet_cli.cloud import Array
from pcnet_cli.formats.carried import carried_rows, kept_columns, label_columns
from pcnet_cli.formats.fields import CLASS_NAME
from pcnet_cli.formats.labelling import Labelling
from pcnet_cli.formats.text import TextScan
from pcnet_cli.formats.text_cells import inert


def write_csv(job: Labelling, stream: BinaryIO) -> None:
    write_text(job, stream, is_csv=True)


def write_text(job: Labelling, stream: BinaryIO, is_csv: bool = False) -> None:
    source = job.source
    delimiter, decimal = ("," if is_csv else " "), "."
    if isinstance(source, TextScan) and is_csv == (source.path.suffix.lower() == ".csv"):
        delimiter, decimal = source.layout.delimiter, source.decimal
    # Programs that read .xyz and .txt expect nothing but numbers.
    with_names = is_csv or (isinstance(source, TextScan) and source.has_class_names)
    for index, (table, prediction) in enumerate(job.paired_with(_carried_cells(job, delimiter, decimal))):
        columns = dict(zip(table.column_names, table.columns, strict=True))
        columns |= {name: _numbers(values, decimal) for name, values in label_columns(prediction, job).items()}
        if with_names:
            columns[CLASS_NAME] = _class_names(prediction.labels, job, delimiter)
        if index == 0:
            header = _quoted(pa.array(map(_cell, columns)), delimiter)
            stream.write(delimiter.join(header.to_pylist()).encode() + b"\n")
        if delimiter == decimal:
            columns |= {name: _quoted(columns[name], delimiter) for name in label_columns(prediction, job)}
        lines = compute.binary_join_element_wise(*columns.values(), delimiter).combine_chunks()
        stream.write(compute.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "\n")[0].as_buffer())
        stream.write(b"\n")


def _carried_cells(job: Labelling, delimiter: str, decimal: str) -> Iterator[pa.Table]:
    source = job.source
    if not isinstance(source, TextScan):
        for rows in carried_rows(job):
            yield pa.table({name: _numbers(rows[name], decimal) for name in rows.dtype.names or ()})
        return
    # Cells of text are copied, so that each number keeps its digits.
    names = kept_columns(source.columns, job)
    for table in source.tables([], names):
        columns = {name: compute.ascii_trim_whitespace(table[name]) for name in names}
        if decimal != source.decimal:
            numeric = (name for name in names if name not in source.words)
            columns |= {name: compute.replace_substring(columns[name], source.decimal, decimal) for name in numeric}
        yield pa.table({name: _quoted(cells, delimiter) for name, cells in columns.items()})


def _numbers(values: Array, decimal: str) -> pa.Array:
    """With the fewest digits that read back as the same number."""
    cells = pa.array(values.astype(np.float32) if values.dtype == np.float16 else values).cast(pa.string())
    return cells if decimal == "." else compute.replace_substring(cells, ".", decimal)


def _class_names(labels: Array, job: Labelling, delimiter: str) -> pa.Array:
    codes, code_of_row = np.unique(labels, return_inverse=True)
    names = [_cell(job.classes.legend.get(code, "")) for code in codes.tolist()]
    return _quoted(pa.array(names), delimiter).take(code_of_row)


def _cell(name: str) -> str:
    """A row is one line."""
    return inert(" ".join(name.split()))


def _quoted(cells: pa.Array, delimiter: str) -> pa.Array:
    awkward = r'^$|[ \t"]' if delimiter == " " else f'[{delimiter}"]'
    needs_quotes = compute.match_substring_regex(cells, f"{awkward}|^[#/%]")
    if not compute.any(needs_quotes).as_py():
        return cells
    quoted = compute.binary_join_element_wise('"', compute.replace_substring(cells, '"', '""'), '"', "")
    return compute.if_else(needs_quotes, quoted, cells)
