"""For row kernels whose threads each work through a share of the items, with scratch memory of their own."""

from typing import Any

import torch
from numba import types
from numba.extending import overload
from torch import Tensor

from pcnet_cli.kernels.backend.functions import LANES, Lane, device_function

MOST_WARPS = 4096


def new_scratch(items: int, size: int, device: torch.device) -> Tensor:
    """At least `size` int64 for each element of a thread's wide values. Launch the kernel with as many rows."""
    rows = min(-(-items // LANES), MOST_WARPS if device.type == "cuda" else torch.get_num_threads())
    return torch.empty(rows, size * LANES, dtype=torch.int64, device=device)


@device_function
def own_share(row: int, lane: Lane | None, rows: int, items: int) -> tuple[int, int]:
    """The start and stop of this thread's items."""
    if lane is None:
        return items * row // rows, items * (row + 1) // rows
    thread, threads = row * LANES + lane, rows * LANES
    return items * thread // threads, items * (thread + 1) // threads


def own_scratch(lane: Lane) -> slice:
    """This thread's part of a row of scratch: on a GPU interleaved with its warp's, so that reads coalesce."""
    return slice(lane, None, LANES)


def _compiled_own_scratch(lane: Any) -> Any:
    return (lambda lane: slice(0, None)) if lane == types.none else own_scratch


overload(own_scratch, inline="always", strict=False)(_compiled_own_scratch)
