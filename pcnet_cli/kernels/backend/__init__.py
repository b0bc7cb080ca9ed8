"""One source per kernel, run as parallel CPU code or as a CUDA kernel on the tensors' own memory.

A kernel's body handles one item. It may not allocate, takes its maths from `math`, and wraps float constants in
`np.float32`, since Numba would otherwise compute in float64.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from torch import Tensor

from pcnet_cli.kernels.backend import cpu
from pcnet_cli.kernels.backend.functions import Lane, Layout, columns, device_function, float_bits, from_bits, product
from pcnet_cli.kernels.backend.memory import empty
from pcnet_cli.kernels.backend.shares import new_scratch, own_scratch, own_share

__all__ = [
    "Kernel",
    "Lane",
    "auction_kernel",
    "columns",
    "device_function",
    "empty",
    "float_bits",
    "from_bits",
    "kernel",
    "new_scratch",
    "own_scratch",
    "own_share",
    "product",
    "row_kernel",
    "share_kernel",
]


WORTH_THREADS = 100_000
"""A simple kernel over tensors with fewer elements is done before a second CPU thread has woken."""


class Kernel:
    """`kernel(count, *arguments)` runs the body for items 0 to count - 1, on the device of its tensors."""

    def __init__(self, body: Callable[..., int | None], layout: Layout, grain: int = WORTH_THREADS) -> None:
        self.body, self.layout, self.grain = device_function(body), layout, grain

    def __call__(self, count: int, *arguments: Tensor | int | float) -> None:
        device, elements, values = None, 0, list[Any]()
        for argument in arguments:
            if isinstance(argument, Tensor):
                device, elements = device or argument.device, elements + argument.numel()
                if argument.device != device or not argument.is_contiguous():
                    raise ValueError(f"{self.body.__name__} needs contiguous tensors on one device")
                values.append(argument.detach() if argument.requires_grad else argument)
            else:
                values.append(np.float32(argument) if isinstance(argument, float) else argument)
        if count and device and device.type == "cuda":
            from pcnet_cli.kernels.backend import gpu

            gpu.launch(self.body, self.layout, count, values, device)
        elif count:
            cpu.launch(self.body, self.layout, count, values, count > 1 and elements >= self.grain)


def kernel(body: Callable[..., None]) -> Kernel:
    """Decorates `body(item, ...)`."""
    return Kernel(body, Layout.ITEMS)


def row_kernel(body: Callable[..., None]) -> Kernel:
    """Decorates `body(row, lane, ...)`, which loops over `columns(lane, width)` of one row."""
    return Kernel(body, Layout.ROWS)


def share_kernel(body: Callable[..., None]) -> Kernel:
    """Decorates `body(row, lane, ...)`, which works through `own_share` of many items."""
    return Kernel(body, Layout.ROWS, grain=0)


def auction_kernel(body: Callable[..., int]) -> Kernel:
    """Decorates `body(item, lane, lanes, turn, winner, ...)`, for work in turns that each depend on the last.

    Each of an item's `lanes` threads returns a bid, and the highest is the next turn's `winner`. Below 0 it is over.
    """
    return Kernel(body, Layout.AUCTIONS, grain=0)
