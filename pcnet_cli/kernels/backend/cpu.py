"""Runs a kernel's body in a `prange` loop, on as many threads as torch uses."""

import functools
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
import torch

from pcnet_cli.kernels.backend import simd_llvm  # noqa: F401 - teaches Numba the wide values
from pcnet_cli.kernels.backend.cache import cache_name
from pcnet_cli.kernels.backend.functions import Layout


def launch(body: Callable[..., Any], layout: Layout, count: int, arguments: list[Any], is_large: bool) -> None:
    views = tuple(np.from_dlpack(a) if isinstance(a, torch.Tensor) else a for a in arguments)
    threads = torch.get_num_threads() if is_large else 1
    if threads > 1:
        numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))
        if torch.get_num_threads() != threads:  # the two share OpenMP's count, and Numba's start resets it
            torch.set_num_threads(threads)
    driver(body, layout, threads > 1)(count, (None, *views) if layout is Layout.ROWS else views)


@functools.cache
def driver(body: Callable[..., Any], layout: Layout, parallel: bool) -> Any:
    def over_items(count: int, arguments: tuple[Any, ...]) -> None:
        for item in numba.prange(count):
            body(np.int64(item), *arguments)  # a parallel loop counts in uint64

    def over_auctions(count: int, arguments: tuple[Any, ...]) -> None:
        for item in numba.prange(count):
            turn = winner = 0
            while winner >= 0:
                winner = body(np.int64(item), None, 1, turn, winner, *arguments)
                turn += 1

    loop = over_auctions if layout is Layout.AUCTIONS else over_items
    loop.__qualname__ = cache_name(body, "parallel" if parallel else "serial")
    return numba.njit(loop, parallel=parallel, nogil=True, cache=True, error_model="numpy")
