"""Stable sorts of int64 keys. On a CPU each key's row rides in its low bits, so that no argsort is needed."""

import numpy as np
import torch
from torch import Tensor

from pcnet_cli.cloud import Array
from pcnet_cli.kernels.backend import empty, kernel

KEY_BITS = 63
DIGIT_BITS = 12
FEWEST_FOR_COUNTING = 150_000


def sort_keys(keys: Tensor, bits: int) -> tuple[Tensor, Tensor]:
    """The sorted keys, which are below 2**bits, and the order."""
    if row_bits := room_for_rows(keys, bits):
        keys = torch.arange(len(keys), device=keys.device).add_(keys, alpha=1 << row_bits)
    return sort_tagged(keys, bits, row_bits)


def room_for_rows(keys: Tensor, bits: int) -> int:
    """The bits that a row takes, or 0 if it is not to ride along."""
    return 0 if keys.is_cuda or bits + len(keys).bit_length() > KEY_BITS else len(keys).bit_length()


def sort_tagged(tagged: Tensor, bits: int, row_bits: int) -> tuple[Tensor, Tensor]:
    """The keys and the rows. With rows in it, `tagged` is used up."""
    if not row_bits:
        keys, order = tagged.sort(stable=True)
        return keys, order
    if bits <= 2 * DIGIT_BITS and len(tagged) >= FEWEST_FOR_COUNTING:
        return _by_counting(tagged, bits, row_bits)
    values = tagged.numpy()
    values.sort()  # with SIMD, but on one thread
    rows = values & ((1 << row_bits) - 1)
    values >>= row_bits
    return tagged, torch.from_numpy(rows)


def _by_counting(tagged: Tensor, bits: int, row_bits: int) -> tuple[Tensor, Tensor]:
    """A radix sort of one or two digits, on all threads."""
    parts, low_bits = torch.get_num_threads(), bits // 2 if bits > DIGIT_BITS else 0
    spare, order = empty(tagged, len(tagged)), empty(tagged, len(tagged))
    for shift, size, rows in ((0, low_bits, order[:0]), (low_bits, bits - low_bits, order))[not low_bits :]:
        counts = tagged.new_zeros(parts, 1 << size)
        _count_digits(parts, tagged, row_bits + shift, counts)
        starts = (counts.T.flatten().cumsum(0).view(-1, parts).T - counts).contiguous()
        _deal(parts, tagged, row_bits + shift, row_bits, starts, spare, rows)
        tagged, spare = spare, tagged
    return tagged, order


@kernel
def _count_digits(part: int, tagged: Array, shift: int, counts: Array) -> None:
    own, mask = counts[part], counts.shape[1] - 1
    for value in tagged[len(tagged) * part // len(counts) : len(tagged) * (part + 1) // len(counts)]:
        own[np.uint64(value >> shift & mask)] += 1


@kernel
def _deal(part: int, tagged: Array, shift: int, row_bits: int, starts: Array, dealt: Array, rows: Array) -> None:
    """Each value goes to the next place of its digit. Given `rows`, this is the last round, and they get off."""
    own, mask = starts[part], starts.shape[1] - 1
    for value in tagged[len(tagged) * part // len(starts) : len(tagged) * (part + 1) // len(starts)]:
        digit = np.uint64(value >> shift & mask)
        place = np.uint64(own[digit])
        own[digit] += 1
        if len(rows):
            dealt[place], rows[place] = value >> row_bits, value & (1 << row_bits) - 1
        else:
            dealt[place] = value
