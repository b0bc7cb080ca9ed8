"""Reading and writing NumPy's .npy: a row for each point, or one record. Nothing is ever unpickled."""

from collections.abc import Iterator, Sequence
from typing import BinaryIO

import numpy as np

from pcnet_cli.cloud import Array
from pcnet_cli.errors import InputError
from pcnet_cli.formats.carried import ascii_names, carried_rows, label_columns
from pcnet_cli.formats.columns import MAX_COLUMNS, name_columns
from pcnet_cli.formats.fields import records
from pcnet_cli.formats.labelling import Labelling
from pcnet_cli.formats.table import TableScan

NUMERIC_KINDS = "fiub"
SAMPLE_ROWS = 500
WIDEST_LIKELY = 16


class NpyScan(TableScan):
    takes_columns = True

    def read_header(self) -> None:
        with self.path.open("rb") as stream:
            if stream.read(6) != np.lib.format.MAGIC_PREFIX:
                raise self.misnamed("a .npy")
        array = self._mapped()
        if not (columns := _columns_of(array)) and array.size:
            raise InputError(
                f"{self.path} holds {array.dtype} of shape {array.shape}, not a table of numbers. "
                "Save one cloud as an array of shape (points, columns)."
            )
        is_transposed = 0 < len(array) < len(columns) and len(columns) > WIDEST_LIKELY
        if is_transposed and not (array.dtype.names or self.hints.columns):
            raise InputError(f"{self.path} has the shape {array.shape}. Transpose it, so that each row is a point.")
        self.count = len(array) if array.size else 0
        if self.count:
            header = list(columns) if array.dtype.names else None
            sample = np.column_stack([values[:SAMPLE_ROWS] for values in columns.values()]).astype(np.float64)
            self.set_properties(name_columns(self.path, header, self.hints.columns, sample))
            self.format = f"NumPy: {', '.join(self.properties)}"

    def batches(self, wanted: Sequence[str]) -> Iterator[Array]:
        for span in self.spans():
            columns = dict(zip(self.properties, _columns_of(self._mapped()[span]).values(), strict=True))
            yield records({name: columns[name] for name in wanted})

    def _mapped(self) -> Array:
        try:
            return np.lib.format.open_memmap(self.path, "r")
        except ValueError as error:
            if "Python objects" in str(error):
                raise InputError(f"{self.path} holds Python objects. Save it as an array of numbers.") from error
            raise


def write_npy(job: Labelling, stream: BinaryIO) -> None:
    """Records, so that each column keeps its name and type."""
    for index, (rows, prediction) in enumerate(job.paired_with(carried_rows(job))):
        columns = {name: rows[name] for name in rows.dtype.names or ()} | label_columns(prediction, job)
        points = records(dict(zip(ascii_names(columns), columns.values(), strict=True)))
        if index == 0:
            header = {"descr": points.dtype.descr, "fortran_order": False, "shape": (job.source.count,)}
            np.lib.format.write_array_header_2_0(stream, header)
        stream.write(points.data)


def _columns_of(array: Array) -> dict[str, Array]:
    """Those that hold one number for each point."""
    if array.dtype.names:
        columns = {name: array[name] for name in array.dtype.names}
    elif array.ndim == 2:
        columns = {str(index): values for index, values in enumerate(array.T[: MAX_COLUMNS + 1])}
    else:
        return {}
    return {name: values for name, values in columns.items() if values.ndim == 1 and values.dtype.kind in NUMERIC_KINDS}
