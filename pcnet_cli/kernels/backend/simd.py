"""Wide values: 16 numbers in vector registers on a CPU, and one plain number on a GPU, whose threads are its vector.

Each function is written here for one number, and in `simd_llvm` for a vector. Arithmetic, comparisons, `abs`, `min`
and `max` work on every element, and a plain operand is repeated.
"""

import math
from typing import Any

import numpy as np

from pcnet_cli.cloud import Array
from pcnet_cli.kernels.backend.functions import LANES, Lane, device_function

WIDEST = 16


@device_function
def width() -> int:
    return 1


@device_function
def wide_columns(lane: Lane | None, size: int) -> range:
    """Where this thread's wide values start in a row."""
    return range(0, size, width()) if lane is None else range(lane, size, LANES)


@device_function
def repeated(value: Any) -> Any:
    return value


@device_function
def counting(start: int) -> Any:
    """start, start + 1 and so on."""
    return start


@device_function
def element(values: Any, place: int) -> Any:
    return values


@device_function
def where(condition: Any, a: Any, b: Any) -> Any:
    return a if condition else b


@device_function
def multiply_add(values: Any, factor: Any, addend: Any) -> Any:
    """In one instruction where there is one, so the last bit may differ between processors."""
    return values * factor + addend


@device_function
def square_root(values: Any) -> Any:
    return np.float32(math.sqrt(values))


@device_function
def as_bits(condition: Any) -> int:
    """Bit i says whether it holds for element i."""
    return 1 if condition else 0


@device_function
def how_many(condition: Any) -> int:
    return as_bits(condition)


@device_function
def greatest(values: Any) -> Any:
    return values


@device_function
def in_order(values: Any) -> Any:
    return values


@device_function
def backwards(values: Any) -> Any:
    return values


@device_function
def unfolded(values: Any) -> Any:
    """`in_order` for values that only rise and then fall, which takes fewer steps."""
    return values


@device_function
def first_place(bits: int) -> int:
    """The first element that `as_bits` has marked."""
    return 0


@device_function
def load(array: Array, start: int, stop: int, padding: Any) -> Any:
    """Consecutive values from `start`, which lies before `stop`. From there on they are `padding`."""
    return array[start]


@device_function
def prefetch(array: Array, start: int) -> None:
    """Ask a CPU's cache for a wide value, which may lie beyond the array. A GPU has other threads to run instead."""


@device_function
def take(array: Array, indices: Any) -> Any:
    return array[indices]


@device_function
def rows_of(points: Array, rows: Any) -> Any:
    """The x, y and z of these rows of a float32 (N, 3) array."""
    return points[rows, 0], points[rows, 1], points[rows, 2]


@device_function
def store(array: Array, start: int, values: Any) -> None:
    array[start] = values


@device_function
def store_until(array: Array, start: int, stop: int, values: Any) -> None:
    """Integers may be of another size than the array's."""
    array[start] = values


@device_function
def append_exactly(array: Array, count: int, values: Any, is_kept: Any) -> int:
    """`append`, but it leaves alone what follows, which may be another thread's."""
    if is_kept:
        array[count] = values
    return count + as_bits(is_kept)


@device_function
def append(array: Array, count: int, values: Any, is_kept: Any) -> int:
    """Put the kept values after the first `count`, and return the new count. It needs room for them all."""
    array[count] = values
    return count + as_bits(is_kept)
