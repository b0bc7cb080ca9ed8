"""One source per kernel, run as parallel CPU code or as a CUDA kernel on the tensors' own memory.

A kernel's body handles one item. It may not allocate, takes its maths from `math`, and wraps float constants in
`np.float32`, since Numba would otherwise compute in float64.
"""

from collections.abc import Callable

import numpy as np
from torch import Tensor

from pcnet_cli.kernels.backend import cpu
from pcnet_cli.kernels.backend.functions import Lane, columns, device_function

__all__ = ["Kernel", "Lane", "columns", "device_function", "kernel", "row_kernel"]


class Kernel:
    """`kernel(count, *arguments)` runs the body for items 0 to count - 1, on the device of its tensors."""

    def __init__(self, body: Callable[..., None], has_lanes: bool) -> None:
        self.body = device_function(body)
        self.has_lanes = has_lanes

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

            gpu.launch(self.body, self.has_lanes, count, values, device)
        else:
            cpu.launch(self.body, count, [None, *values] if self.has_lanes else values)


def kernel(body: Callable[..., None]) -> Kernel:
    """Decorates `body(item, ...)`."""
    return Kernel(body, has_lanes=False)


def row_kernel(body: Callable[..., None]) -> Kernel:
    """Decorates `body(row, lane, ...)`, which loops over `columns(lane, width)` of one row."""
    return Kernel(body, has_lanes=True)
