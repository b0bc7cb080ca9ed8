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
from pcnet_cli.kernels.backend.functions import LANES, Layout, product

BLOCK = 128  # a power of two

# numba-cuda 0.30 compiles with this alias, which NumPy 2.5 has dropped.
vars(np).setdefault("row_stack", np.vstack)
# The top of an octree is small by nature.
warnings.filterwarnings("ignore", message=".*Grid size .* will likely result in GPU under-utilization")

if not cuda.config.ENABLE_CUDASIM:
    from numba.cuda.extending import overload

    overload(product, target="cuda")(lambda a, b: lambda a, b: cuda.libdevice.fmul_rn(a, b))


def launch(body: Callable[..., Any], layout: Layout, count: int, arguments: list[Any], device: torch.device) -> None:
    # A stream of -1 skips DLPack's synchronisation: the kernel queues behind torch's own work.
    views = tuple(
        StridedMemoryView.from_dlpack(a.detach(), stream_ptr=-1) if isinstance(a, torch.Tensor) else a
        for a in arguments
    )
    with cuda.gpus[device.index]:
        stream = cuda.external_stream(torch.cuda.current_stream(device).cuda_stream)
        driver(body, layout)[block_count(count, layout), BLOCK, stream](count, views)


def block_count(count: int, layout: Layout) -> int:
    threads = {Layout.ITEMS: 1, Layout.ROWS: LANES, Layout.AUCTIONS: BLOCK}[layout]
    return -(-count * threads // BLOCK)


@functools.cache
def driver(body: Callable[..., Any], layout: Layout) -> Any:
    def over_items(count: int, arguments: tuple[Any, ...]) -> None:
        item = cuda.grid(1)
        if item < count:
            body(item, *arguments)

    def over_rows(count: int, arguments: tuple[Any, ...]) -> None:
        row, lane = cuda.grid(1) // LANES, cuda.grid(1) % LANES
        if row < count:
            body(row, lane, *arguments)

    def over_auctions(count: int, arguments: tuple[Any, ...]) -> None:
        bids = cuda.shared.array(BLOCK, np.int64)
        item, lane = np.int64(cuda.blockIdx.x), np.int64(cuda.threadIdx.x)
        turn = winner = 0
        while winner >= 0:
            bids[lane] = body(item, lane, BLOCK, turn, winner, *arguments)
            half = BLOCK // 2
            while half > 0:
                cuda.syncthreads()
                if lane < half:
                    bids[lane] = max(bids[lane], bids[lane + half])
                half //= 2
            cuda.syncthreads()
            turn, winner = turn + 1, bids[0]
            cuda.syncthreads()  # all have read the winner before a new bid replaces it

    threads = {Layout.ITEMS: over_items, Layout.ROWS: over_rows, Layout.AUCTIONS: over_auctions}[layout]
    threads.__qualname__ = cache_name(body, "cuda")
    return cuda.jit(threads, cache=True)
