"""Reductions over groups of rows, and the gathers that are their gradients."""

import sys
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from pcnet_cli.cloud import Array
from pcnet_cli.kernels.backend import Lane, columns, device_function, empty, kernel, row_kernel
from pcnet_cli.kernels.packing import part_of

LONG = {"cpu": sys.maxsize, "cuda": 128}
"""Segments of so many rows on average are reduced in parts, or a few whole clouds would leave a GPU idle."""
PART = 32


@dataclass(frozen=True)
class Segments:
    """M rows, each in one of S groups. Group s holds the rows `members[splits[s]:splits[s + 1]]`."""

    members: Tensor
    """(M,)"""
    splits: Tensor
    """(S + 1,)"""
    owners: Tensor
    """(M,): each row's group."""

    def __len__(self) -> int:
        return len(self.splits) - 1

    @property
    def parts(self) -> int:
        rows = len(self.members) // max(len(self), 1)
        return rows // PART if rows >= LONG[self.members.device.type] else 1

    @classmethod
    def consecutive(cls, splits: Tensor, rows: int) -> Self:
        members = torch.arange(rows, device=splits.device)
        return cls(members, splits, torch.repeat_interleave(splits.diff(), output_size=rows))


def segment_sum(values: Tensor, segments: Segments, mean: bool = False) -> Tensor:
    """(M, C) to (S, C). An empty segment gives 0."""
    count, parts = len(segments), segments.parts
    sums = empty(values, count * parts, values.shape[1])
    _sum_rows(count * parts, values.contiguous(), segments.members, segments.splits, parts, mean, sums)
    return sums if parts == 1 else sums.unflatten(0, (count, parts)).sum(1)


def spread(values: Tensor, segments: Segments, mean: bool = False) -> Tensor:
    """(S, C) to (M, C): each row gets its segment's value or, with `mean`, an equal share. The transpose of the sum."""
    rows = empty(values, len(segments.owners), values.shape[1])
    _spread_rows(len(rows), values.contiguous(), segments.owners, segments.splits, mean, rows)
    return rows


def segment_max(values: Tensor, segments: Segments) -> tuple[Tensor, Tensor]:
    """(M, C) to the (S, C) maxima and the rows that hold them, the first on a tie. An empty segment gives 0 and -1."""
    count, parts = len(segments), segments.parts
    maxima = empty(values, count * parts, values.shape[1])
    winners = torch.empty_like(maxima, dtype=torch.int32)
    _max_rows(count * parts, values.contiguous(), segments.members, segments.splits, parts, maxima, winners)
    if parts == 1:
        return maxima, winners
    maxima, best = maxima.view(count, parts, values.shape[1]).max(1, keepdim=True)
    return maxima[:, 0], winners.view(count, parts, values.shape[1]).gather(1, best)[:, 0]


def spread_to_winners(values: Tensor, winners: Tensor, segments: Segments) -> Tensor:
    """(S, C) to (M, C): each value goes to the row that held the maximum, and the others get 0."""
    rows = empty(values, len(segments.owners), values.shape[1])
    _spread_to_winners(len(rows), values.contiguous(), winners, segments.owners, rows)
    return rows


def invert(permutation: Tensor) -> Tensor:
    inverse = empty(permutation, len(permutation))
    _invert(len(permutation), permutation, inverse)
    return inverse


@device_function
def _members_of(item: int, parts: int, splits: Array) -> tuple[int, int, int]:
    """The start and stop of a part, and the size of its segment. Whole segments are spared the divisions."""
    if parts == 1:
        return splits[item], splits[item + 1], splits[item + 1] - splits[item]
    segment, start, stop = part_of(item, parts, splits)
    return start, stop, splits[segment + 1] - splits[segment]


@row_kernel
def _sum_rows(
    item: int, lane: Lane, values: Array, members: Array, splits: Array, parts: int, mean: bool, sums: Array
) -> None:
    (start, stop, size), total = _members_of(item, parts, splits), sums[item]
    for column in columns(lane, len(total)):
        total[column] = 0
    for member in range(start, stop):
        row = values[members[member]]
        for column in columns(lane, len(total)):
            total[column] += row[column]
    if mean and size > 1:
        for column in columns(lane, len(total)):
            total[column] /= np.float32(size)


@row_kernel
def _spread_rows(row: int, lane: Lane, values: Array, owners: Array, splits: Array, mean: bool, rows: Array) -> None:
    segment = owners[row]
    shares = np.float32(splits[segment + 1] - splits[segment] if mean else 1)
    for column in columns(lane, rows.shape[1]):
        rows[row, column] = values[segment, column] / shares


@row_kernel
def _max_rows(
    item: int, lane: Lane, values: Array, members: Array, splits: Array, parts: int, maxima: Array, winners: Array
) -> None:
    (start, stop, size), best, winner = _members_of(item, parts, splits), maxima[item], winners[item]
    for column in columns(lane, len(best)):
        best[column], winner[column] = 0, -1
    for member in range(start, max(stop, start + (size > 0))):  # an empty part borrows a row, or its 0 might win
        row = np.int32(members[member])
        for column in columns(lane, len(best)):
            value, so_far, holder = values[row, column], best[column], winner[column]
            wins = (member == start) | (value > so_far)
            best[column], winner[column] = value if wins else so_far, row if wins else holder


@row_kernel
def _spread_to_winners(row: int, lane: Lane, values: Array, winners: Array, owners: Array, rows: Array) -> None:
    value_of, winner_of, own = values[owners[row]], winners[owners[row]], rows[row]
    for column in columns(lane, len(own)):
        own[column] = value_of[column] * np.int8(winner_of[column] == np.int32(row))


@kernel
def _invert(position: int, permutation: Array, inverse: Array) -> None:
    inverse[permutation[position]] = position
