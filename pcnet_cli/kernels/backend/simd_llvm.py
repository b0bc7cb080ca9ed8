"""The functions of `simd` for a CPU, as vector instructions that LLVM fits to any processor."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, models, register_model

from pcnet_cli.kernels.backend import simd
from pcnet_cli.kernels.backend.functions import float_bits, from_bits
from pcnet_cli.kernels.backend.simd import WIDEST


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
    return f"v{vector.type.count}{vector.type.element.intrinsic_name}"


def _address(builder: Any, array: Any, start: Any, vector: Any) -> Any:
    return builder.bitcast(builder.gep(array.data, [start]), vector.type.as_pointer())


def _counting(builder: Any, start: Any) -> Any:
    return builder.add(_widen(builder, start), PLACES)


def _where(builder: Any, condition: Any, a: Any, b: Any) -> Any:
    return builder.select(condition, _widen(builder, a), _widen(builder, b))


def _as_bits(builder: Any, condition: Any) -> Any:
    return builder.zext(builder.bitcast(condition, ir.IntType(WIDEST)), INT64)


def _first(builder: Any, count: Any, size: int = WIDEST) -> Any:
    """The mask of the first `count` elements, which must not be negative. From bits, it takes no vector instruction."""
    count = builder.select(builder.icmp_signed("<", count, INT64(size)), count, INT64(size))
    bits = builder.trunc(builder.sub(builder.shl(INT64(1), count), INT64(1)), ir.IntType(size))
    return builder.bitcast(bits, ir.VectorType(ir.IntType(1), size))


def _like_array(builder: Any, array: Any, values: Any) -> Any:
    """Integers, in the size of the array's."""
    stored = ir.VectorType(array.data.type.pointee, WIDEST)
    return (
        values if stored == values.type else (builder.sext if stored == PLACES.type else builder.trunc)(values, stored)
    )


def _load(builder: Any, array: Any, start: Any, stop: Any, padding: Any) -> Any:
    is_inside, padding = (
        _first(builder, builder.sub(stop, start)),
        _like_array(builder, array, _widen(builder, padding)),
    )
    address = _address(builder, array, start, padding)
    return _call(builder, f"masked.load.{_suffix(padding)}.p0", padding.type, address, INT32(1), is_inside, padding)


def _prefetch(builder: Any, array: Any, start: Any) -> None:
    address = builder.bitcast(builder.gep(array.data, [start]), cgutils.voidptr_t)
    _call(builder, "prefetch.p0", ir.VoidType(), address, INT32(0), INT32(3), INT32(1))


def _take(builder: Any, array: Any, indices: Any) -> Any:
    stride, values = builder.extract_value(array.strides, 0), []
    for place in range(WIDEST):
        offset = builder.mul(builder.extract_element(indices, INT32(place)), stride)
        values.append(builder.load(cgutils.pointer_add(builder, array.data, offset)))
    vector = _widen(builder, values[0])
    for place, value in enumerate(values):
        vector = builder.insert_element(vector, value, INT32(place))
    return vector


def _rows_of(builder: Any, points: Any, rows: Any) -> Any:
    """A row is one load, and a few shuffles take the rows apart. A gather per axis would be three times the work."""
    row = ir.VectorType(ir.FloatType(), 4)
    offsets = cgutils.alloca_once(builder, PLACES.type)
    builder.store(builder.mul(rows, _widen(builder, INT64(3))), offsets)
    parts = []
    for place in range(WIDEST):
        offset = builder.load(builder.gep(builder.bitcast(offsets, INT64.as_pointer()), [INT64(place)]))
        address, mask = _address(builder, points, offset, row(None)), _first(builder, INT64(3), 4)
        parts.append(_call(builder, "masked.load.v4f32.p0", row, address, INT32(1), mask, row(None)))
    while len(parts) > 2:
        joined = ir.VectorType(INT32, 2 * parts[0].type.count)(list(range(2 * parts[0].type.count)))
        parts = [builder.shuffle_vector(a, b, joined) for a, b in zip(parts[::2], parts[1::2], strict=True)]
    axes = [builder.shuffle_vector(*parts, FIRST.type(list(range(axis, 4 * WIDEST, 4)))) for axis in range(3)]
    return cgutils.pack_array(builder, axes)


def _store(builder: Any, array: Any, start: Any, values: Any) -> None:
    builder.store(values, _address(builder, array, start, values), align=1)


def _store_first(builder: Any, array: Any, start: Any, count: Any, values: Any) -> None:
    mask, address = _first(builder, count, values.type.count), _address(builder, array, start, values)
    _call(builder, f"masked.store.{_suffix(values)}.p0", ir.VoidType(), values, address, INT32(1), mask)


def _store_until(builder: Any, array: Any, start: Any, stop: Any, values: Any) -> None:
    _store_first(builder, array, start, builder.sub(stop, start), _like_array(builder, array, values))


def _how_many(builder: Any, condition: Any) -> Any:
    return builder.ctpop(builder.zext(builder.bitcast(condition, ir.IntType(condition.type.count)), INT64))


def _greatest(builder: Any, values: Any) -> Any:
    return _call(
        builder, f"vector.reduce.{'f' if _is_float(values) else 's'}max.{_suffix(values)}", values.type.element, values
    )


def _appender(is_exact: bool) -> Callable[..., Any]:
    def emit(builder: Any, array: Any, count: Any, values: Any, is_kept: Any) -> Any:
        # Half at a time: sixteen int64 fill two registers, and LLVM would join their results through memory.
        for start in (0, WIDEST // 2):
            places = ir.VectorType(INT32, WIDEST // 2)(list(range(start, start + WIDEST // 2)))
            half, mask = (builder.shuffle_vector(vector, vector, places) for vector in (values, is_kept))
            kept = _call(
                builder, f"experimental.vector.compress.{_suffix(half)}", half.type, half, mask, half.type(ir.Undefined)
            )
            added = _how_many(builder, mask)
            if is_exact:
                _store_first(builder, array, count, added, kept)
            else:
                _store(builder, array, count, kept)
            count = builder.add(count, added)
        return count

    return emit


def _shuffled(builder: Any, values: Any, flip: int) -> Any:
    return builder.shuffle_vector(values, values, FIRST.type([place ^ flip for place in range(WIDEST)]))


def _network(*flips: int) -> Callable[..., Any]:
    """Batcher's bitonic sort: at each step an element meets the one whose place differs in these bits."""

    def emit(builder: Any, values: Any) -> Any:
        for flip in flips:
            others = _shuffled(builder, values, flip)
            low, high = (_extreme(symbol)(builder, values, others) for symbol in "<>")
            choice = [place if place < place ^ flip else WIDEST + place for place in range(WIDEST)]
            values = builder.shuffle_vector(low, high, FIRST.type(choice))
        return values

    return emit


def _from_bits(builder: Any, values: Any) -> Any:
    return builder.bitcast(builder.trunc(values, FIRST.type), ir.VectorType(ir.FloatType(), WIDEST))


def _float_bits(builder: Any, values: Any) -> Any:
    return builder.zext(builder.bitcast(values, FIRST.type), PLACES.type)


def _unary(name: str) -> Callable[..., Any]:
    return lambda builder, values: _call(builder, f"{name}.{_suffix(values)}", values.type, values)


def _multiply_add(builder: Any, values: Any, factor: Any, addend: Any) -> Any:
    return _call(builder, f"fmuladd.{_suffix(values)}", values.type, values, _widen(builder, factor), addend)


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


_on_cpu(simd.width, lambda: types.int64, lambda _: INT64(WIDEST), always=True)
_on_cpu(simd.repeated, _like, _widen, always=True)
_on_cpu(simd.counting, _like, _counting, always=True)
_on_cpu(
    simd.first_place, lambda _: types.int64, lambda builder, bits: builder.cttz(bits, cgutils.true_bit), always=True
)
_on_cpu(simd.load, _like, _load, always=True)
_on_cpu(simd.prefetch, lambda *_: types.none, _prefetch, always=True)
_on_cpu(simd.element, lambda values, _: values.dtype, ir.IRBuilder.extract_element)
_on_cpu(simd.where, lambda _, a, b: _like(a), _where)
_on_cpu(simd.as_bits, lambda _: types.int64, _as_bits)
_on_cpu(simd.take, _like, _take)
_on_cpu(simd.rows_of, lambda points, _: types.UniTuple(_like(points), 3), _rows_of)
_on_cpu(simd.store, lambda *_: types.none, _store)
_on_cpu(simd.store_until, lambda *_: types.none, _store_until)
_on_cpu(simd.append, lambda *_: types.int64, _appender(is_exact=False))
_on_cpu(simd.append_exactly, lambda *_: types.int64, _appender(is_exact=True))
_on_cpu(simd.how_many, lambda _: types.int64, _how_many)
_on_cpu(simd.greatest, lambda values: values.dtype, _greatest)
_on_cpu(float_bits, lambda _: Wide(types.int64), _float_bits)
_on_cpu(from_bits, lambda _: Wide(types.float32), _from_bits)
_on_cpu(simd.in_order, _like, _network(1, 3, 1, 7, 2, 1, 15, 4, 2, 1))
_on_cpu(simd.unfolded, _like, _network(8, 4, 2, 1))
_on_cpu(simd.backwards, _like, lambda builder, values: _shuffled(builder, values, WIDEST - 1))
_on_cpu(simd.square_root, _like, _unary("sqrt"))
_on_cpu(simd.multiply_add, _like, _multiply_add)
_on_cpu(abs, _like, _unary("fabs"))
_on_cpu(min, _like, _extreme("<"))
_on_cpu(max, _like, _extreme(">"))
_on_cpu(operator.add, _like, _arithmetic("add", "fadd"))
_on_cpu(operator.sub, _like, _arithmetic("sub", "fsub"))
_on_cpu(operator.mul, _like, _arithmetic("mul", "fmul"))
_on_cpu(operator.truediv, _like, _arithmetic("", "fdiv"))
_on_cpu(operator.and_, _like, _arithmetic("and_"))
_on_cpu(operator.or_, _like, _arithmetic("or_"))
_on_cpu(operator.xor, _like, _arithmetic("xor"))
_on_cpu(operator.rshift, _like, _arithmetic("ashr"))
_on_cpu(operator.lshift, _like, _arithmetic("shl"))
for _function, _symbol in ((operator.lt, "<"), (operator.gt, ">"), (operator.ge, ">="), (operator.eq, "==")):
    _on_cpu(_function, lambda *_: Wide(types.boolean), _comparison(_symbol))
