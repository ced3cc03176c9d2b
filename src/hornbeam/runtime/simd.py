"""Vector arithmetic for kernels, in portable LLVM: each processor gets its own instructions.

A quad is four float64 lanes, and an octet eight. `+ - * /` and `maximum` work lane by lane, and a float
stands for copies of itself, so one formula can serve a single number and several at once.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from hornbeam.runtime.jit import inline

Quad = Any
"""A quad, or an octet or a float where a function takes any of them."""

_INDEX = ir.IntType(32)


class _Lanes(types.Type):
    def __init__(self, count: int) -> None:
        self.count = count
        super().__init__(f"lanes{count}")


_QUAD, _OCTET = _Lanes(4), _Lanes(8)


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Lanes) -> None:
        super().__init__(manager, kind, ir.VectorType(ir.DoubleType(), kind.count))


def _vector(builder: Any, values: Any) -> Any:
    vector = ir.VectorType(values[0].type, len(values))(ir.Undefined)
    for lane, value in enumerate(values):
        vector = builder.insert_element(vector, value, _INDEX(lane))
    return vector


def _lanes(builder: Any, vector: Any) -> list[Any]:
    return [builder.extract_element(vector, _INDEX(lane)) for lane in range(vector.type.count)]


def _address(context: Any, builder: Any, signature: Any, arguments: Any, width: int) -> Any:
    """The address of the `width` items that start at `arguments[1]` in the flat array `arguments[0]`."""
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    start = arguments[1]
    if context.enable_boundscheck:
        for index in (start, builder.add(start, start.type(width - 1))):
            cgutils.do_boundscheck(context, builder, index, array.nitems)
    item = context.get_value_type(signature.args[0].dtype)
    return builder.bitcast(builder.gep(array.data, [start]), ir.VectorType(item, width).as_pointer())


def _alike(builder: Any, values: Any) -> list[Any]:
    """The values, with any floats among vectors copied into every lane."""
    count = max(getattr(value.type, "count", 0) for value in values)
    return [
        value if getattr(value.type, "count", 0) == count else _vector(builder, [value] * count)
        for value in values
    ]


def _lane_wise(function: Any, instruction: Callable[[Any, Any, Any], Any]) -> None:
    @type_callable(function)
    def result_type(_: Any) -> Any:
        return lambda a, b: a if isinstance(a, _Lanes) else b if isinstance(b, _Lanes) else None

    for operands in [(_Lanes, _Lanes), (_Lanes, types.float64), (types.float64, _Lanes)]:
        lower_builtin(function, *operands)(
            lambda _, builder, __, values: instruction(builder, *_alike(builder, values))
        )


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


_lane_wise(operator.add, ir.IRBuilder.fadd)
_lane_wise(operator.iadd, ir.IRBuilder.fadd)
_lane_wise(operator.sub, ir.IRBuilder.fsub)
_lane_wise(operator.mul, ir.IRBuilder.fmul)
_lane_wise(operator.truediv, ir.IRBuilder.fdiv)


@intrinsic
def maximum(_: Any, a: Any, b: Any) -> Any:
    """The larger of `a` and `b`, or `b` where `a` is NaN. One instruction, unlike `max`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _larger(builder, *_alike(builder, arguments))

    return a(a, b), generate


@intrinsic
def _split_exponent(_: Any, x: Any) -> Any:
    """For positive x, the m between sqrt(1/2) and sqrt(2) and the e for which x = m * 2**e."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        floats = arguments[0].type

        def integers(width: int) -> Any:
            return ir.VectorType(ir.IntType(width), x.count) if isinstance(x, _Lanes) else ir.IntType(width)

        def constant(number: int) -> Any:
            return integers(64)([number] * x.count if isinstance(x, _Lanes) else number)

        bits = builder.bitcast(arguments[0], integers(64))
        exponent = builder.ashr(builder.sub(bits, constant(0x3FE6A09E667F3BCD)), constant(52))
        mantissa = builder.bitcast(builder.sub(bits, builder.shl(exponent, constant(52))), floats)
        parts = mantissa, builder.sitofp(builder.trunc(exponent, integers(32)), floats)
        return context.make_tuple(builder, signature.return_type, parts)

    return types.UniTuple(x, 2)(x), generate


@inline
def log(x: Quad) -> Quad:
    """The natural logarithm of each lane, by log m = 2 atanh((m - 1) / (m + 1)). The C library does one at a time."""
    mantissa, exponent = _split_exponent(x)
    s = (mantissa - 1.0) / (mantissa + 1.0)
    s2 = s * s
    s4 = s2 * s2
    even = 2.0 + s4 * (2 / 5 + s4 * (2 / 9 + s4 * (2 / 13 + s4 * (2 / 17))))
    odd = 2 / 3 + s4 * (2 / 7 + s4 * (2 / 11 + s4 * (2 / 15 + s4 * (2 / 19))))
    return exponent * 0.6931471805599453 + s * (even + s2 * odd)


@intrinsic
def quad(_: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    return _QUAD(*[types.float64] * 4), lambda _, builder, __, arguments: _vector(builder, arguments)


@intrinsic
def lanes(_: Any, value: Any) -> Any:
    """A quad as a tuple of four floats."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return context.make_tuple(builder, signature.return_type, _lanes(builder, arguments[0]))

    return types.UniTuple(types.float64, 4)(_QUAD), generate


@intrinsic
def lane_sum(_: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        a, b, c, d = _lanes(builder, arguments[0])
        return builder.fadd(builder.fadd(a, c), builder.fadd(b, d))

    return types.float64(_QUAD), generate


@intrinsic
def lanes_above(_: Any, a: Any, b: Any) -> Any:
    """A bit for each lane: set where `a` exceeds `b`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        above = builder.fcmp_ordered(">", *_alike(builder, arguments))
        return builder.zext(
            builder.bitcast(above, ir.IntType(getattr(above.type, "count", 1))), ir.IntType(64)
        )

    return types.int64(a, b), generate


@intrinsic
def add_unless_above(_: Any, total: Any, amount: Any, a: Any, b: Any) -> Any:
    """`total + amount`, but just `total` in the lanes where `a` exceeds `b`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        before, added, first, second = _alike(builder, arguments)
        return builder.select(builder.fcmp_ordered(">", first, second), before, builder.fadd(before, added))

    return total(total, amount, a, b), generate


@intrinsic
def load_octet(_: Any, array: Any, start: Any) -> Any:
    """`array[start:start + 8]` as an octet, from floats or from 32-bit integers below 2**31."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        items = builder.load(_address(context, builder, signature, arguments, 8), align=4)
        return (
            items if array.dtype == types.float64 else builder.sitofp(items, context.get_value_type(_OCTET))
        )

    return _OCTET(array, types.intp), generate


@intrinsic
def load(_: Any, array: Any, start: Any) -> Any:
    """`array[start:start + 4]` as a quad."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments, 4), align=8)

    return _QUAD(array, types.intp), generate


@intrinsic
def store(_: Any, array: Any, start: Any, value: Any) -> Any:
    """Write the lanes from `array[start]` on."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _address(context, builder, signature, arguments, value.count), align=8)

    return types.void(array, types.intp, value), generate


@intrinsic
def count_below(_: Any, array: Any, start: Any, limit: Any) -> Any:
    """How many of the eight integers `array[start:start + 8]` are less than `limit`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values = builder.load(_address(context, builder, signature, arguments, 8), align=8)
        below = builder.icmp_signed("<", values, _vector(builder, [arguments[2]] * 8))
        return builder.ctpop(builder.zext(builder.bitcast(below, ir.IntType(8)), ir.IntType(64)))

    return types.int64(array, types.intp, array.dtype), generate


@intrinsic
def add_pair(_: Any, array: Any, start: Any, pair: Any) -> Any:
    """`array[start:start + 2] += pair`, for a tuple of two integers, in one step."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments, 2)
        added = _vector(builder, cgutils.unpack_tuple(builder, arguments[2]))
        builder.store(builder.add(builder.load(address, align=8), added), address, align=8)

    return types.void(array, types.intp, pair), generate


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start loading the cache line of `array[index]`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INDEX, _INDEX, _INDEX])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, _INDEX(0), _INDEX(3), _INDEX(1)])

    return types.void(array, types.intp), generate
