"""Plain functions that kernels call."""

from collections.abc import Callable
from enum import Enum, auto
from typing import Any, TypeVar, cast

import numpy as np
from numba import types
from numba.extending import overload, register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

Lane = int
"""A thread's place among those that share a row on a GPU. On a CPU one thread has it all, and this is None."""

LANES = 32


class Layout(Enum):
    """What a GPU gives each item of a kernel: a thread, a warp or a block."""

    ITEMS = auto()
    ROWS = auto()
    AUCTIONS = auto()


def device_function(function: Function) -> Function:
    """Let kernels call this function. It stays callable from Python."""
    # Counting references to arrays (_nrt) would cost more than most bodies do.
    return cast(Function, register_jitable(forceinline=True, error_model="numpy", _nrt=False)(function))


def columns(lane: Lane, width: int) -> range:
    """This thread's columns of a row: on a GPU reads coalesce, and on a CPU the loop vectorises."""
    return range(lane, width, LANES)


def _compiled_columns(lane: Any, width: Any) -> Any:
    return (lambda lane, width: range(width)) if lane == types.none else columns


# LLVM vectorises the loop only if Numba has already put the plain range in its place.
overload(columns, inline="always", strict=False)(_compiled_columns)


def product(a: Any, b: Any) -> Any:
    """a * b, rounded. A GPU would fuse a plain product with the next sum, and so break ties unlike a CPU."""
    return a * b


overload(product, strict=False, target="cpu")(lambda a, b: product)


@device_function
def float_bits(value: float) -> Any:
    """The bits of a float32 as an int64. For values that are not negative, they sort as the values do."""
    return np.int64(np.float32(value).view(np.int32))


@device_function
def from_bits(bits: int) -> Any:
    return np.int32(bits).view(np.float32)
