"""Allocation for a kernel's results."""

import math

import numpy as np
import torch
from torch import Tensor

HUGE = 2**22
CACHE_LINE = 64
"""A wide value that straddles two takes twice as long to read."""


def empty(like: Tensor, *shape: int, dtype: torch.dtype | None = None) -> Tensor:
    """`like.new_empty`. NumPy asks Linux for huge pages and torch does not, which makes first use 7 times faster."""
    dtype = dtype or like.dtype
    if (size := math.prod(shape) * dtype.itemsize) < HUGE or like.is_cuda:
        return like.new_empty(shape, dtype=dtype)
    room, kind = np.empty(size + CACHE_LINE, np.uint8), like.new_empty(0, dtype=dtype).numpy().dtype
    return torch.from_numpy(np.ndarray(shape, kind, room, -room.ctypes.data % CACHE_LINE))
