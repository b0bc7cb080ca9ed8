"""Reductions over groups of rows, and the gathers that are their gradients."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from pcnet_cli.cloud import Array
from pcnet_cli.kernels.backend import Lane, columns, empty, kernel, row_kernel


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

    @classmethod
    def consecutive(cls, splits: Tensor, rows: int) -> Self:
        members = torch.arange(rows, device=splits.device)
        return cls(members, splits, torch.repeat_interleave(splits.diff(), output_size=rows))


def segment_sum(values: Tensor, segments: Segments, mean: bool = False) -> Tensor:
    """(M, C) to (S, C). An empty segment gives 0."""
    sums = empty(values, len(segments), values.shape[1])
    _sum_rows(len(segments), values.contiguous(), segments.members, segments.splits, mean, sums)
    return sums


def spread(values: Tensor, segments: Segments, mean: bool = False) -> Tensor:
    """(S, C) to (M, C): each row gets its segment's value or, with `mean`, an equal share. The transpose of the sum."""
    rows = empty(values, len(segments.owners), values.shape[1])
    _spread_rows(len(rows), values.contiguous(), segments.owners, segments.splits, mean, rows)
    return rows


def segment_max(values: Tensor, segments: Segments) -> tuple[Tensor, Tensor]:
    """(M, C) to the (S, C) maxima and the rows that hold them, the first on a tie. An empty segment gives 0 and -1."""
    maxima = empty(values, len(segments), values.shape[1])
    winners = torch.empty_like(maxima, dtype=torch.int32)
    _max_rows(len(segments), values.contiguous(), segments.members, segments.splits, maxima, winners)
    return maxima, winners


def spread_to_winners(values: Tensor, winners: Tensor, segments: Segments) -> Tensor:
    """(S, C) to (M, C): each value goes to the row that held the maximum, and the others get 0."""
    rows = empty(values, len(segments.owners), values.shape[1])
    _spread_to_winners(len(rows), values.contiguous(), winners, segments.owners, rows)
    return rows


def invert(permutation: Tensor) -> Tensor:
    inverse = empty(permutation, len(permutation))
    _invert(len(permutation), permutation, inverse)
    return inverse


@row_kernel
def _sum_rows(segment: int, lane: Lane, values: Array, members: Array, splits: Array, mean: bool, sums: Array) -> None:
    start, stop, total = splits[segment], splits[segment + 1], sums[segment]
    for column in columns(lane, len(total)):
        total[column] = 0
    for member in range(start, stop):
        row = values[members[member]]
        for column in columns(lane, len(total)):
            total[column] += row[column]
    if mean and stop - start > 1:
        for column in columns(lane, len(total)):
            total[column] /= np.float32(stop - start)


@row_kernel
def _spread_rows(row: int, lane: Lane, values: Array, owners: Array, splits: Array, mean: bool, rows: Array) -> None:
    segment = owners[row]
    shares = np.float32(splits[segment + 1] - splits[segment] if mean else 1)
    for column in columns(lane, rows.shape[1]):
        rows[row, column] = values[segment, column] / shares


@row_kernel
def _max_rows(
    segment: int, lane: Lane, values: Array, members: Array, splits: Array, maxima: Array, winners: Array
) -> None:
    start, best, winner = splits[segment], maxima[segment], winners[segment]
    for column in columns(lane, len(best)):
        best[column], winner[column] = 0, -1
    for member in range(start, splits[segment + 1]):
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
