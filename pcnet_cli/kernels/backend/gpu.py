"""Runs a kernel's body as a CUDA kernel on torch's current stream. The only user of numba-cuda."""

import functools
import threading
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
import torch
from cuda.core import Stream
from cuda.core.utils import StridedMemoryView
from numba import cuda

from pcnet_cli.kernels.backend.cache import cache_name, say_compiling
from pcnet_cli.kernels.backend.functions import LANES, Layout, product

BLOCK = 128
BIDDERS, HEAT = 512, 8
"""An auction's threads are a power of the bids that one of them compares in a round."""

# numba-cuda 0.30 compiles with this alias, which NumPy 2.5 has dropped.
vars(np).setdefault("row_stack", np.vstack)

if not cuda.config.ENABLE_CUDASIM:
    from numba.cuda.extending import overload

    overload(product, target="cuda")(lambda a, b: lambda a, b: cuda.libdevice.fmul_rn(a, b))


# Two threads that load one kernel at the same time corrupt numba-cuda's table of modules.
_LAUNCHING = threading.Lock()


def launch(body: Callable[..., Any], layout: Layout, count: int, arguments: list[Any], device: torch.device) -> None:
    # A stream of -1 skips DLPack's synchronisation: the kernel queues behind torch's own work.
    views = tuple(
        StridedMemoryView.from_dlpack(a, stream_ptr=-1) if isinstance(a, torch.Tensor) else a for a in arguments
    )
    with _LAUNCHING, torch.cuda.device(device):
        stream = _stream(torch.cuda.current_stream(device).cuda_stream)
        kernel = _compiled(body, layout, tuple(map(kind_of, arguments)))
        blocks, threads = grid_of(count, layout)
        kernel.launch((count, views), (blocks, 1, 1), (threads, 1, 1), stream)


def kind_of(argument: Any) -> Any:
    """What decides an argument's type in a kernel. Unlike a Numba type, it is quick to find and to hash."""
    return (argument.dtype, argument.ndim) if isinstance(argument, torch.Tensor) else type(argument)


def signature(kinds: tuple[Any, ...]) -> tuple[Any, Any]:
    def example(kind: Any) -> Any:
        return torch.empty((0,) * kind[1], dtype=kind[0], device="cpu").numpy() if isinstance(kind, tuple) else kind()

    return numba.int64, numba.typeof(tuple(map(example, kinds)))


@functools.cache
def _compiled(body: Callable[..., Any], layout: Layout, kinds: tuple[Any, ...]) -> Any:
    kernel = driver(body, layout).compile(signature(kinds))
    if driver(body, layout).stats.cache_misses:
        say_compiling()
    return kernel


@functools.cache
def _stream(handle: int) -> Any:
    return Stream.from_handle(handle)


def grid_of(count: int, layout: Layout) -> tuple[int, int]:
    """The blocks, and the threads in each."""
    if layout is Layout.AUCTIONS:
        return count, BIDDERS
    return -(-count * (LANES if layout is Layout.ROWS else 1) // BLOCK), BLOCK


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
        bids = cuda.shared.array(BIDDERS, np.int64)
        item, lane = np.int64(cuda.blockIdx.x), np.int64(cuda.threadIdx.x)
        turn = winner = 0
        while winner >= 0:
            bids[lane] = body(item, lane, BIDDERS, turn, winner, *arguments)
            heats = BIDDERS // HEAT
            while heats > 0:
                cuda.syncthreads()
                if lane < heats:
                    highest = bids[lane]
                    for rival in range(1, HEAT):
                        highest = max(highest, bids[lane + rival * heats])
                    bids[lane] = highest
                heats //= HEAT
            cuda.syncthreads()
            turn, winner = turn + 1, bids[0]
            cuda.syncthreads()  # all have read the winner before a new bid replaces it

    threads = {Layout.ITEMS: over_items, Layout.ROWS: over_rows, Layout.AUCTIONS: over_auctions}[layout]
    threads.__qualname__ = cache_name(body, "cuda")
    return cuda.jit(threads, cache=True)
