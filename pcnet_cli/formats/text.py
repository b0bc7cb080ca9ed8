"""Reading tables of text. pyarrow parses them, a block of lines at a time."""

import math
import re
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
from pyarrow import csv

from pcnet_cli.classes import code_of_name
from pcnet_cli.cloud import UNLABELLED, Array
from pcnet_cli.errors import InputError
from pcnet_cli.formats.columns import units_in_names
from pcnet_cli.formats.fields import CLASS_NAME, LABELS, LONGITUDES, XYZ, codes_of, find_fields, plain, records
from pcnet_cli.formats.table import TableScan
from pcnet_cli.formats.text_cells import MISSING, NO_ROW, cells_of, number_in, open_text
from pcnet_cli.formats.text_layout import is_pts, read_layout
from pcnet_cli.formats.units import Units

BLOCK = 2**22  # characters
MAX_NAMES = 100_000
# Each takes the line break before the line: a pattern that starts with a fixed character is found quickly.
NO_ROWS = re.compile(rf"\n{NO_ROW}(?=\n)")
PTS_COUNTS = re.compile(r"\n[ \t]*+(\d{1,18})[ \t]*+(?=\n)")
NAME_OF_DELIMITER = {";": "semicolons", "\t": "tabs", ",": "commas", "|": "bars", " ": "spaces"}
# pyarrow trims numbers, but not these.
NULLS = [*MISSING, *(f" {text}" for text in MISSING)]


def arrow_copy(text: bytes) -> pa.Buffer:
    """Arrow's threads may be the last to hold their input, and freeing a Python object during exit aborts."""
    copy = pa.BufferOutputStream()
    copy.write(text)
    return copy.getvalue()


class TextScan(TableScan):
    takes_columns = True

    def read_header(self) -> Units | None:
        self.layout = layout = read_layout(self.path, self.hints.columns)
        self.columns, self.decimal = layout.names, layout.decimal
        self.format = f"text: {', '.join(self.columns)}, between {NAME_OF_DELIMITER[layout.delimiter]}"
        self._count_rows()
        fields = find_fields(self.columns)
        labels = self.chosen_label_field(self.columns) or fields.get(LABELS)
        needed = (labels, *(fields[axis] for axis in XYZ))
        self.set_properties([name for name in self.columns if name in layout.numeric or name in needed])
        self.words = [name for name in self.columns if name not in layout.numeric]
        self.has_class_names = labels in self.words or plain(CLASS_NAME) in map(plain, self.words)
        self.in_degrees = plain(fields["x"]) in LONGITUDES
        return None if self.hints.units else units_in_names(self.path, self.columns)

    def batches(self, wanted: Sequence[str]) -> Iterator[Array]:
        labels = self.property_of.get(LABELS)
        has_legend = labels == LABELS and labels in wanted and CLASS_NAME in self.words
        numbers = [name for name in dict.fromkeys(wanted) if name != labels]
        texts = [labels] if labels and labels in wanted else []
        for table in self.tables(numbers, [*texts, CLASS_NAME] if has_legend else texts):
            columns = {name: table[name].to_numpy() for name in numbers}
            if labels and labels in wanted:
                columns[labels] = self._labels(table[labels])
            if has_legend:
                self._note_legend(codes_of(columns[LABELS]), table[CLASS_NAME])
            yield records(columns)

    def tables(self, numbers: Sequence[str], texts: Sequence[str]) -> Iterator[pa.Table]:
        """These columns of each block: some as doubles, and some as they are written."""
        types = dict.fromkeys(numbers, pa.float64()) | dict.fromkeys(texts, pa.string())
        options = (
            csv.ReadOptions(column_names=self.columns, use_threads=False, block_size=4 * BLOCK),
            csv.ParseOptions(delimiter=self.layout.delimiter),
            csv.ConvertOptions(
                column_types=types, include_columns=list(types), decimal_point=self.decimal, null_values=NULLS
            ),
        )
        with self.reading():
            for first_line, block in self._blocks():
                if not (rows := self._single_spaced(self._rows_in(block)).lstrip("\n")):
                    continue
                try:
                    table = csv.read_csv(arrow_copy(rows.encode()), *options)
                except pa.ArrowInvalid:
                    table = None
                if table is None or len(table) != rows.count("\n") or "\ufffd" in rows:
                    raise self._fault_in(block, first_line, numbers)
                yield table

    def _blocks(self) -> Iterator[tuple[int, str]]:
        """Whole lines with a line break before and after each, and the number of the first."""
        with open_text(self.path) as stream:
            for _ in range(self.layout.start):
                stream.readline()
            number = self.layout.start + 1
            while block := stream.read(BLOCK) + stream.readline(BLOCK):
                yield number, f"\n{block}" if block.endswith("\n") else f"\n{block}\n"
                number += block.count("\n")

    def _rows_in(self, block: str) -> str:
        return NO_ROWS.sub("", PTS_COUNTS.sub("", block) if is_pts(self.path) else block)

    def _single_spaced(self, rows: str) -> str:
        if self.layout.delimiter != " ":
            return rows
        rows = rows.replace("\t", " ")
        while "  " in rows:
            rows = rows.replace("  ", " ")
        return rows.replace("\n ", "\n").replace(" \n", "\n")

    def _count_rows(self) -> None:
        # A PTS file has a count before each of its scans.
        self.count, claimed = 0, self.layout.claimed
        for _, block in self._blocks():
            self.count += self._rows_in(block).count("\n") - 1
            claimed += sum(map(int, PTS_COUNTS.findall(block))) if is_pts(self.path) else 0
        if self.count < claimed:
            raise self.damaged(f"it ends after {self.count:,} of its {claimed:,} points")

    def _labels(self, cells: pa.ChunkedArray) -> Array:
        distinct = cells.combine_chunks().dictionary_encode()
        values = np.array([self._label(cell.strip(' \t"\0')) for cell in distinct.dictionary.to_pylist()], np.float64)
        labels: Array = values[distinct.indices.to_numpy()]
        return labels

    def _label(self, cell: str) -> float:
        """A number as it is, unless it could be taken for the code of a name."""
        if cell in MISSING:
            return math.nan
        if (number := number_in(cell, self.decimal)) is not None:
            return max(number, UNLABELLED)
        code = code_of_name(cell)
        self.names.setdefault(code, cell)
        if len(self.names) > MAX_NAMES:
            raise InputError(
                f"{self.path} has over {MAX_NAMES:,} different names in {self.property_of[LABELS]!r}. "
                "If they are not classes, give that column as _ in --columns."
            )
        return code

    def _codes(self, labels: Array) -> Array:
        return np.where(labels < UNLABELLED, labels, codes_of(labels)).astype(np.int32)

    def _note_legend(self, codes: Array, names: pa.ChunkedArray) -> None:
        for code, row in zip(*np.unique(codes, return_index=True), strict=True):
            if code >= 0 and (name := names[row].as_py().removeprefix("'")):
                self.names.setdefault(int(code), name)

    def _fault_in(self, block: str, first_line: int, numbers: Sequence[str]) -> InputError:
        for number, line in enumerate(block.split("\n")[1:-1], first_line):
            if self._rows_in(f"\n{line}\n").strip() and (fault := self._fault_of(line, numbers)):
                return InputError(f"{self.path}, line {number:,}: {fault}")
        return self.damaged(f"a row from line {first_line:,} on cannot be read")

    def _fault_of(self, line: str, numbers: Sequence[str]) -> str | None:
        if "\ufffd" in line:
            return "it is not UTF-8. Save the file as UTF-8."
        if line.count('"') % 2:
            return "a quote is not closed. Put each row on one line."
        if len(cells := cells_of(line, self.layout.delimiter)) != len(self.columns):
            return (
                f"{line[:60]!r} has {len(cells)} cells, not {len(self.columns)}. "
                "Give each row every cell, quote names with spaces, and put # before notes."
            )
        for name, cell in zip(self.columns, cells, strict=True):
            if name in numbers and cell not in MISSING and number_in(cell, self.decimal) is None:
                return (
                    f"{name} is {cell[:40]!r}, not a number like 1234{self.decimal}5. "
                    "Correct it, put # before a note, or name the columns with --columns."
                )
        return None
