"""For row kernels whose threads each work through a share of the items, with scratch memory of their own."""

from typing import Any

import torch
from numba import types
from numba.extending import overload
from torch import Tensor

from pcnet_cli.kernels.backend.functions import LANES, Lane, device_function

MOST_WARPS = 32_768
MOST_SCRATCH = 2**27
SHARES_PER_THREAD = 8
FEWEST_ITEMS = 200
"""In a share on a CPU."""
SCATTER = 7919
"""A prime above any number of shares."""


def new_scratch(items: int, size: int, device: torch.device) -> Tensor:
    """At least `size` int64 for each element of a thread's wide values. Launch the kernel with as many rows."""
    if device.type == "cuda":
        rows = -(-items // LANES)
    else:
        threads, shares = torch.get_num_threads(), max(1, items // FEWEST_ITEMS)
        rows = min(shares - shares % threads or shares, SHARES_PER_THREAD * threads)
    rows = min(rows, MOST_WARPS, MOST_SCRATCH // (size * LANES))
    return torch.empty(rows, size * LANES, dtype=torch.int64, device=device)


@device_function
def own_share(row: int, lane: Lane | None, rows: int, items: int) -> tuple[int, int]:
    """The start and stop of this thread's items."""
    if lane is None:
        # A CPU thread gets consecutive rows. Scattered, they give it its part of the easy and of the hard regions.
        share = row * SCATTER % rows
        return items * share // rows, items * (share + 1) // rows
    thread, threads = row * LANES + lane, rows * LANES
    return items * thread // threads, items * (thread + 1) // threads


def own_scratch(lane: Lane) -> slice:
    """This thread's part of a row of scratch: on a GPU interleaved with its warp's, so that reads coalesce."""
    return slice(lane, None, LANES)


def _compiled_own_scratch(lane: Any) -> Any:
    return (lambda lane: slice(0, None)) if lane == types.none else own_scratch


overload(own_scratch, inline="always", strict=False)(_compiled_own_scratch)
