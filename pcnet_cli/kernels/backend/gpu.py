"""Runs a kernel's body as a CUDA kernel on torch's current stream. The only user of numba-cuda."""

import functools
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from cuda.core.utils import StridedMemoryView
from numba import cuda

from pcnet_cli.kernels.backend.cache import cache_name
from pcnet_cli.kernels.backend.functions import LANES

BLOCK = 128

# numba-cuda 0.30 compiles with this alias, which NumPy 2.5 has dropped.
vars(np).setdefault("row_stack", np.vstack)
# The top of an octree is small by nature.
warnings.filterwarnings("ignore", message=".*Grid size .* will likely result in GPU under-utilization")


def launch(body: Callable[..., None], has_lanes: bool, count: int, arguments: list[Any], device: torch.device) -> None:
    # A stream of -1 skips DLPack's synchronisation: the kernel queues behind torch's own work.
    views = tuple(
        StridedMemoryView.from_dlpack(a.detach(), stream_ptr=-1) if isinstance(a, torch.Tensor) else a
        for a in arguments
    )
    with cuda.gpus[device.index]:
        stream = cuda.external_stream(torch.cuda.current_stream(device).cuda_stream)
        driver(body, has_lanes)[block_count(count, has_lanes), BLOCK, stream](count, views)


def block_count(count: int, has_lanes: bool) -> int:
    return -(-count * (LANES if has_lanes else 1) // BLOCK)


@functools.cache
def driver(body: Callable[..., None], has_lanes: bool) -> Any:
    def over_items(count: int, arguments: tuple[Any, ...]) -> None:
        item = cuda.grid(1)
        if item < count:
            body(item, *arguments)

    def over_rows(count: int, arguments: tuple[Any, ...]) -> None:
        row, lane = cuda.grid(1) // LANES, cuda.grid(1) % LANES
        if row < count:
            body(row, lane, *arguments)

    threads = over_rows if has_lanes else over_items
    threads.__qualname__ = cache_name(body, "cuda")
    return cuda.jit(threads, cache=True)
