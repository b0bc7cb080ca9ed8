"""One source per kernel, run as parallel CPU code or as a CUDA kernel on the tensors' own memory.

A kernel's body handles one item. It may not allocate, takes its maths from `math`, and wraps float constants in
`np.float32`, since Numba would otherwise compute in float64.
"""

from collections.abc import Callable

import numpy as np
from torch import Tensor

from pcnet_cli.kernels.backend import cpu
from pcnet_cli.kernels.backend.functions import Lane, Layout, columns, device_function, float_bits, from_bits, product
from pcnet_cli.kernels.backend.shares import new_scratch, own_scratch, own_share

__all__ = [
    "Kernel",
    "Lane",
    "auction_kernel",
    "columns",
    "device_function",
    "float_bits",
    "from_bits",
    "kernel",
    "new_scratch",
    "own_scratch",
    "own_share",
    "product",
    "row_kernel",
]


class Kernel:
    """`kernel(count, *arguments)` runs the body for items 0 to count - 1, on the device of its tensors."""

    def __init__(self, body: Callable[..., int | None], layout: Layout) -> None:
        self.body = device_function(body)
        self.layout = layout

    def __call__(self, count: int, *arguments: Tensor | int | float) -> None:
        tensors = [argument for argument in arguments if isinstance(argument, Tensor)]
        device = tensors[0].device
        if any(tensor.device != device or not tensor.is_contiguous() for tensor in tensors):
            raise ValueError(f"{self.body.__name__} needs contiguous tensors on one device")
        if count == 0:
            return
        values = [np.float32(argument) if isinstance(argument, float) else argument for argument in arguments]
        if device.type == "cuda":
            from pcnet_cli.kernels.backend import gpu

            gpu.launch(self.body, self.layout, count, values, device)
        else:
            cpu.launch(self.body, self.layout, count, values)


def kernel(body: Callable[..., None]) -> Kernel:
    """Decorates `body(item, ...)`."""
    return Kernel(body, Layout.ITEMS)


def row_kernel(body: Callable[..., None]) -> Kernel:
    """Decorates `body(row, lane, ...)`, which loops over `columns(lane, width)` of one row."""
    return Kernel(body, Layout.ROWS)


def auction_kernel(body: Callable[..., int]) -> Kernel:
    """Decorates `body(item, lane, lanes, turn, winner, ...)`, for work in turns that each depend on the last.

    Each of an item's `lanes` threads returns a bid, and the highest is the next turn's `winner`. Below 0 it is over.
    """
    return Kernel(body, Layout.AUCTIONS)
