"""A scan's scratch copy during a prediction, and the labels that gather beside it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import BaseModel

from pcnet_cli.cloud import UNLABELLED, Array, Cloud, Prediction
from pcnet_cli.datasets.columns import Column
from pcnet_cli.datasets.store import Entry, StoredScan, StoreWriter, open_columns
from pcnet_cli.engine.scored import Scored

CONTENTS_FILE, GIVEN_FILE = "contents.json", "given.bin"
CODE = np.dtype(np.int32)
VERDICT = np.dtype([("label", CODE), ("confidence", np.float32)])


class Contents(BaseModel):
    entry: Entry
    edges: list[tuple[int, int]]
    """Between the chunks: a point of the source, and a row of the store."""


@dataclass(frozen=True)
class Spill:
    """A scan after the first pass."""

    name: str
    folder: Path
    scan: StoredScan
    edges: list[tuple[int, int]]

    @classmethod
    def of(cls, chunks: Iterable[Cloud], count: int, name: str, folder: Path) -> Self:
        writer = StoreWriter(folder)
        with (folder / GIVEN_FILE).open("wb") as given:

            def noting_codes() -> Iterator[Cloud]:
                for chunk in chunks:
                    codes = UNLABELLED if chunk.codes is None else chunk.codes
                    given.write(np.where(chunk.placed(), codes, UNLABELLED).astype(CODE, copy=False).data)
                    yield chunk

            entry = writer.add(noting_codes(), count, name)
        unfinished = (folder / CONTENTS_FILE).with_suffix(".partial")
        unfinished.write_bytes(Contents(entry=entry, edges=[(0, 0), *writer.chunk_ends]).model_dump_json().encode())
        unfinished.replace(folder / CONTENTS_FILE)
        return cls.open(name, folder)

    @classmethod
    def open(cls, name: str, folder: Path) -> Self:
        contents = Contents.model_validate_json((folder / CONTENTS_FILE).read_bytes())
        return cls(name, folder, StoredScan(open_columns(folder), contents.entry), contents.edges)

    @staticmethod
    def is_in(folder: Path) -> bool:
        return (folder / CONTENTS_FILE).exists()


@dataclass(frozen=True)
class Labels:
    """Kept in the store's order, where a block's points lie together, and read in the source's."""

    spill: Spill
    verdicts: Column
    keep: tuple[int, ...] = ()
    """Points that the source gives one of these codes retain it."""

    @classmethod
    def of(cls, spill: Spill, blocks: Iterable[Scored], codes: Array) -> Self:
        """`codes` are those of the classes."""
        verdicts = Column.zeros(spill.folder / "verdicts.bin", VERDICT, spill.scan.entry.rows[1])
        for scored in blocks:
            some = verdicts.read(scored.excerpt.spans)
            some["label"][scored.rows], some["confidence"][scored.rows] = scored.best(codes)
            verdicts.write(scored.excerpt.spans, some)
        return cls(spill, verdicts)

    def __len__(self) -> int:
        return self.spill.scan.survey.points

    def __getitem__(self, points: slice) -> Prediction:
        start, stop, _ = points.indices(len(self))
        chunks = [(low, high) for low, high in pairwise(self.spill.edges) if low[0] < stop and high[0] > start]
        (first, first_row), (last, last_row) = chunks[0][0], chunks[-1][1]
        given = Column(self.spill.folder / GIVEN_FILE, CODE)[first:last]
        verdicts = np.zeros(last - first, VERDICT)
        verdicts[self.spill.scan.columns["index"][first_row:last_row] - first] = self.verdicts[first_row:last_row]
        is_new = (verdicts["confidence"] > 0) & ~np.isin(given, self.keep)
        prediction = Prediction(np.where(is_new, verdicts["label"], given), verdicts["confidence"] * is_new)
        return prediction[start - first : stop - first]
