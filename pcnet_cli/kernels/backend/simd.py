"""Wide values: 16 numbers in vector registers on a CPU, and one plain number on a GPU, whose threads are its vector.

Each function is written for one number, and below it for LLVM, which fits the vectors to any processor. Arithmetic,
comparisons, `abs`, `min` and `max` work on every element, and a plain operand is repeated.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, models, register_model

from pcnet_cli.cloud import Array
from pcnet_cli.kernels.backend.functions import device_function, float_bits

WIDEST = 16


@device_function
def width() -> int:
    return 1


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
def square_root(values: Any) -> Any:
    return np.float32(math.sqrt(values))


@device_function
def as_bits(condition: Any) -> int:
    """Bit i says whether it holds for element i."""
    return 1 if condition else 0


@device_function
def first_place(bits: int) -> int:
    """The first element that `as_bits` has marked."""
    return 0


@device_function
def load(array: Array, start: int, stop: int, padding: Any) -> Any:
    """Consecutive values from `start`, which lies before `stop`. From there on they are `padding`."""
    return array[start]


@device_function
def take(array: Array, indices: Any) -> Any:
    return array[indices]


@device_function
def store(array: Array, start: int, values: Any) -> None:
    array[start] = values


@device_function
def append(array: Array, count: int, values: Any, is_kept: Any) -> int:
    """Put the kept values after the first `count`, and return the new count. It needs room for them all."""
    array[count] = values
    return count + as_bits(is_kept)


class Wide(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Wide({dtype})")


@register_model(Wide)
class _WideModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, wide: Wide) -> None:
        super().__init__(manager, wide, ir.VectorType(manager.lookup(wide.dtype).get_value_type(), WIDEST))


INT32, INT64 = ir.IntType(32), ir.IntType(64)
PLACES = ir.VectorType(INT64, WIDEST)(list(range(WIDEST)))
FIRST = ir.VectorType(INT32, WIDEST)(None)


def _on_cpu(function: Any, result: Callable[..., Any], emit: Callable[..., Any], *, always: bool = False) -> None:
    """Compile `function` as `emit(builder, *values)`, of type `result(*types)`: `always`, or if an argument is wide."""

    @lower_builtin(emit, types.VarArg(types.Any))  # type: ignore[untyped-decorator]
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values = [
            context.make_array(kind)(context, builder, value) if isinstance(kind, types.Array) else value
            for kind, value in zip(signature.args, arguments, strict=True)
        ]
        return emit(builder, *values)

    class Template(AbstractTemplate):  # type: ignore[misc]
        key, metadata = function, {"target": "cpu"}

        def generic(self, arguments: Any, _: Any) -> Any:
            if always or any(isinstance(argument, Wide) for argument in arguments):
                return result(*arguments)(*map(types.unliteral, arguments))
            return None

        def get_impl_key(self, _: Any) -> Any:
            return emit

    infer_global(function, types.Function(Template))


def _widen(builder: Any, value: Any) -> Any:
    if isinstance(value.type, ir.VectorType):
        return value
    single = builder.insert_element(ir.VectorType(value.type, WIDEST)(None), value, INT32(0))
    return builder.shuffle_vector(single, single, FIRST)


def _call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    signature = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}"), values)


def _suffix(vector: Any) -> str:
    return f"v{WIDEST}{vector.type.element.intrinsic_name}"


def _address(builder: Any, array: Any, start: Any, vector: Any) -> Any:
    return builder.bitcast(builder.gep(array.data, [start]), vector.type.as_pointer())


def _counting(builder: Any, start: Any) -> Any:
    return builder.add(_widen(builder, start), PLACES)


def _where(builder: Any, condition: Any, a: Any, b: Any) -> Any:
    return builder.select(condition, _widen(builder, a), _widen(builder, b))


def _as_bits(builder: Any, condition: Any) -> Any:
    return builder.zext(builder.bitcast(condition, ir.IntType(WIDEST)), INT64)


def _load(builder: Any, array: Any, start: Any, stop: Any, padding: Any) -> Any:
    is_inside = builder.icmp_signed("<", PLACES, _widen(builder, builder.sub(stop, start)))
    padding = _widen(builder, padding)
    address = _address(builder, array, start, padding)
    return _call(builder, f"masked.load.{_suffix(padding)}.p0", padding.type, address, INT32(1), is_inside, padding)


def _take(builder: Any, array: Any, indices: Any) -> Any:
    stride, values = builder.extract_value(array.strides, 0), []
    for place in range(WIDEST):
        offset = builder.mul(builder.extract_element(indices, INT32(place)), stride)
        values.append(builder.load(cgutils.pointer_add(builder, array.data, offset)))
    vector = _widen(builder, values[0])
    for place, value in enumerate(values):
        vector = builder.insert_element(vector, value, INT32(place))
    return vector


def _store(builder: Any, array: Any, start: Any, values: Any) -> None:
    builder.store(values, _address(builder, array, start, values), align=1)


def _append(builder: Any, array: Any, count: Any, values: Any, is_kept: Any) -> Any:
    # Half at a time: sixteen int64 fill two registers, and LLVM would join their results through memory.
    for start in (0, WIDEST // 2):
        places = ir.VectorType(INT32, WIDEST // 2)(list(range(start, start + WIDEST // 2)))
        half, mask = (builder.shuffle_vector(vector, vector, places) for vector in (values, is_kept))
        name = f"experimental.vector.compress.v{WIDEST // 2}i64"
        _store(builder, array, count, _call(builder, name, half.type, half, mask, half.type(ir.Undefined)))
        bits = builder.zext(builder.bitcast(mask, ir.IntType(WIDEST // 2)), INT64)
        count = builder.add(count, builder.ctpop(bits))
    return count


def _float_bits(builder: Any, values: Any) -> Any:
    return builder.zext(builder.bitcast(values, FIRST.type), PLACES.type)


def _unary(name: str) -> Callable[..., Any]:
    return lambda builder, values: _call(builder, f"{name}.{_suffix(values)}", values.type, values)


def _is_float(vector: Any) -> bool:
    return isinstance(vector.type.element, ir.FloatType)


def _arithmetic(on_integers: str, on_floats: str = "") -> Callable[..., Any]:
    def emit(builder: Any, a: Any, b: Any) -> Any:
        a, b = _widen(builder, a), _widen(builder, b)
        return getattr(builder, on_floats if _is_float(a) else on_integers)(a, b)

    return emit


def _comparison(symbol: str) -> Callable[..., Any]:
    def emit(builder: Any, a: Any, b: Any) -> Any:
        a, b = _widen(builder, a), _widen(builder, b)
        return (builder.fcmp_ordered if _is_float(a) else builder.icmp_signed)(symbol, a, b)

    return emit


def _extreme(symbol: str) -> Callable[..., Any]:
    return lambda builder, a, b: _where(builder, _comparison(symbol)(builder, a, b), a, b)


def _like(value: Any, *_: Any) -> Wide:
    """The wide type with the elements of this number, array or wide value."""
    return Wide(types.unliteral(getattr(value, "dtype", value)))


_on_cpu(width, lambda: types.int64, lambda _: INT64(WIDEST), always=True)
_on_cpu(counting, _like, _counting, always=True)
_on_cpu(first_place, lambda _: types.int64, lambda builder, bits: builder.cttz(bits, cgutils.true_bit), always=True)
_on_cpu(load, _like, _load, always=True)
_on_cpu(element, lambda values, _: values.dtype, ir.IRBuilder.extract_element)
_on_cpu(where, lambda _, a, b: _like(a), _where)
_on_cpu(as_bits, lambda _: types.int64, _as_bits)
_on_cpu(take, _like, _take)
_on_cpu(store, lambda *_: types.none, _store)
_on_cpu(append, lambda *_: types.int64, _append)
_on_cpu(float_bits, lambda _: Wide(types.int64), _float_bits)
_on_cpu(square_root, _like, _unary("sqrt"))
_on_cpu(abs, _like, _unary("fabs"))
_on_cpu(min, _like, _extreme("<"))
_on_cpu(max, _like, _extreme(">"))
_on_cpu(operator.add, _like, _arithmetic("add", "fadd"))
_on_cpu(operator.sub, _like, _arithmetic("sub", "fsub"))
_on_cpu(operator.mul, _like, _arithmetic("mul", "fmul"))
_on_cpu(operator.truediv, _like, _arithmetic("", "fdiv"))
_on_cpu(operator.and_, _like, _arithmetic("and_"))
_on_cpu(operator.or_, _like, _arithmetic("or_"))
_on_cpu(operator.lshift, _like, _arithmetic("shl"))
for _function, _symbol in ((operator.lt, "<"), (operator.gt, ">"), (operator.ge, ">="), (operator.eq, "==")):
    _on_cpu(_function, lambda *_: Wide(types.boolean), _comparison(_symbol))
