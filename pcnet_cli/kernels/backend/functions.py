"""Plain functions that kernels call."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import types
from numba.extending import overload, register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

Lane = int
"""A thread's place among those that share a row on a GPU. On a CPU one thread has it all, and this is None."""

LANES = 32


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
