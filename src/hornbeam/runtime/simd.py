"""Vector arithmetic for kernels, in portable LLVM: each processor gets its own instructions.

A quad is four float64 lanes. `+ - * /` and `maximum` work lane by lane, and a float stands for four
copies of itself, so one formula can serve a single number and four at once.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

Quad = Any
"""A quad, or a float where a function takes either."""

_LANES = ir.VectorType(ir.DoubleType(), 4)
_INDEX = ir.IntType(32)


class _QuadType(types.Type):
    pass


_QUAD = _QuadType("quad")


@register_model(_QuadType)
class _QuadModel(models.PrimitiveModel):
    def __init__(self, manager: Any, quad_type: _QuadType) -> None:
        super().__init__(manager, quad_type, _LANES)


def _vector(builder: Any, values: Any) -> Any:
    vector = ir.VectorType(values[0].type, len(values))(ir.Undefined)
    for lane, value in enumerate(values):
        vector = builder.insert_element(vector, value, _INDEX(lane))
    return vector


def _lanes(builder: Any, vector: Any) -> list[Any]:
    return [builder.extract_element(vector, _INDEX(lane)) for lane in range(4)]


def _address(context: Any, builder: Any, signature: Any, arguments: Any, width: int) -> Any:
    """The address of the `width` items that start at `arguments[1]` in the flat array `arguments[0]`."""
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    start = arguments[1]
    if context.enable_boundscheck:
        for index in (start, builder.add(start, start.type(width - 1))):
            cgutils.do_boundscheck(context, builder, index, array.nitems)
    item = context.get_value_type(signature.args[0].dtype)
    return builder.bitcast(builder.gep(array.data, [start]), ir.VectorType(item, width).as_pointer())


def _lane_wise(function: Any, instruction: Callable[[Any, Any, Any], Any]) -> None:
    @type_callable(function)
    def result_type(_: Any) -> Any:
        return lambda a, b: _QUAD if _QUAD in (a, b) else None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        a, b = (value if value.type == _LANES else _vector(builder, [value] * 4) for value in arguments)
        return instruction(builder, a, b)

    for operands in [(_QUAD, _QUAD), (_QUAD, types.float64), (types.float64, _QUAD)]:
        lower_builtin(function, *operands)(generate)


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
        first, second = arguments
        return _larger(builder, first, second if a == b else _vector(builder, [second] * 4))

    return a(a, b), generate


@intrinsic
def log(_: Any, x: Any) -> Any:
    """The natural logarithm of a float, or of each lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = arguments[0].type
        name = "llvm.log.v4f64" if x == _QUAD else "llvm.log.f64"
        function = cgutils.get_or_insert_function(builder.module, ir.FunctionType(kind, [kind]), name)
        return builder.call(function, arguments)

    return x(x), generate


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
def any_above(_: Any, a: Any, b: Any) -> Any:
    """Whether a lane of `a` exceeds that of `b`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        mask = builder.bitcast(builder.fcmp_ordered(">", *arguments), ir.IntType(4))
        return builder.icmp_unsigned("!=", mask, mask.type(0))

    return types.boolean(_QUAD, _QUAD), generate


@intrinsic
def load(_: Any, array: Any, start: Any) -> Any:
    """`array[start:start + 4]` as a quad."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments, 4), align=8)

    return _QUAD(array, types.intp), generate


@intrinsic
def store(_: Any, array: Any, start: Any, value: Any) -> Any:
    """`array[start:start + 4] = value`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _address(context, builder, signature, arguments, 4), align=8)

    return types.void(array, types.intp, _QUAD), generate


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
