"""Vector arithmetic for kernels, in portable LLVM: each processor gets its own instructions.

A quad has four lanes and an octet eight, of floats, integers or truth values. Operators and the functions
here work lane by lane, and a plain number stands for copies of itself. So one formula can serve a single
number and several at once.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from hornbeam.runtime.jit import inline

Lanes = Any
"""A quad or an octet, or a plain number where a function takes either."""

INDEX = ir.IntType(32)


class LanesType(types.Type):
    def __init__(self, item: Any, count: int) -> None:
        self.item, self.count = item, count
        super().__init__(f"{item}x{count}")


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: LanesType) -> None:
        super().__init__(manager, kind, ir.VectorType(manager.lookup(kind.item).get_value_type(), kind.count))


def build_vector(builder: Any, values: Any) -> Any:
    vector = ir.VectorType(values[0].type, len(values))(ir.Undefined)
    for lane, value in enumerate(values):
        vector = builder.insert_element(vector, value, INDEX(lane))
    return vector


def split_vector(builder: Any, vector: Any) -> list[Any]:
    return [builder.extract_element(vector, INDEX(lane)) for lane in range(vector.type.count)]


def _item(kind: Any) -> Any:
    return kind.item if isinstance(kind, LanesType) else types.unliteral(kind)


def _like(kind: Any, item: Any) -> Any:
    return LanesType(item, kind.count) if isinstance(kind, LanesType) else item


def _common(*kinds: Any) -> Any:
    """The widest of the vectors. A plain number takes their type, unless it is a float among integers."""
    vectors = [kind for kind in kinds if isinstance(kind, LanesType)]
    floats = [item for item in map(_item, kinds) if isinstance(item, types.Float)]
    items = [_item(kind) for kind in vectors or kinds]
    items = [item for item in items if item in floats] or floats or items
    return _like((vectors or kinds)[0], max(items, key=lambda item: getattr(item, "bitwidth", 1)))


def cast(context: Any, builder: Any, value: Any, kind: Any, wanted: Any) -> Any:
    if not isinstance(kind, LanesType):
        value = context.cast(builder, value, kind, _item(wanted))
        return build_vector(builder, [value] * wanted.count) if isinstance(wanted, LanesType) else value
    if kind == wanted:
        return value
    from_float, to_float = isinstance(kind.item, types.Float), isinstance(wanted.item, types.Float)
    if from_float != to_float:
        instruction = builder.fptosi if from_float else builder.sitofp
    elif kind.item.bitwidth < wanted.item.bitwidth:
        instruction = builder.fpext if to_float else builder.sext
    else:
        instruction = builder.fptrunc if to_float else builder.trunc
    return instruction(value, context.get_value_type(wanted))


def _alike(context: Any, builder: Any, kinds: Any, values: Any) -> list[Any]:
    wanted = _common(*kinds)
    return [cast(context, builder, value, kind, wanted) for value, kind in zip(values, kinds, strict=True)]


def _is_float(value: Any) -> bool:
    return not isinstance(getattr(value.type, "element", value.type), ir.IntType)


def _compare(builder: Any, symbol: str, a: Any, b: Any) -> Any:
    return (builder.fcmp_ordered if _is_float(a) else builder.icmp_signed)(symbol, a, b)


def _lane_wise(function: Any, instruction: Callable[[Any, Any, Any], Any], truth: bool = False) -> None:
    def result(a: Any, b: Any) -> Any:
        if not (isinstance(a, LanesType) or isinstance(b, LanesType)):
            return None
        return _like(_common(a, b), types.boolean) if truth else _common(a, b)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return instruction(builder, *_alike(context, builder, signature.args, values))

    type_callable(function)(lambda _: result)
    for operands in [(LanesType, LanesType), (LanesType, types.Any), (types.Any, LanesType)]:
        lower_builtin(function, *operands)(generate)


def _arithmetic(on_floats: str, on_integers: str) -> Callable[[Any, Any, Any], Any]:
    return lambda builder, a, b: getattr(builder, on_floats if _is_float(a) else on_integers)(a, b)


def _comparison(symbol: str) -> Callable[[Any, Any, Any], Any]:
    return lambda builder, a, b: _compare(builder, symbol, a, b)


for _functions, _instruction in [
    ((operator.add, operator.iadd), _arithmetic("fadd", "add")),
    ((operator.sub,), _arithmetic("fsub", "sub")),
    ((operator.mul,), _arithmetic("fmul", "mul")),
    ((operator.truediv,), ir.IRBuilder.fdiv),
    ((operator.and_, operator.iand), ir.IRBuilder.and_),
    ((operator.or_, operator.ior), ir.IRBuilder.or_),
    ((operator.rshift,), ir.IRBuilder.ashr),
]:
    for _function in _functions:
        _lane_wise(_function, _instruction)
for _symbol, _name in {"<": "lt", "<=": "le", "==": "eq", ">": "gt", ">=": "ge"}.items():
    _lane_wise(getattr(operator, _name), _comparison(_symbol), truth=True)


def _choice(symbol: str) -> Callable[[Any, Any, Any], Any]:
    return lambda builder, a, b: builder.select(_compare(builder, symbol, a, b), a, b)


def _extreme(symbol: str) -> Any:
    """`a` where `a symbol b`, and else `b`, as where `a` is NaN. One instruction, unlike `max` and `min`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _choice(symbol)(builder, *_alike(context, builder, signature.args, arguments))

    return intrinsic(lambda _, a, b: (_common(a, b)(a, b), generate))


maximum, minimum = _extreme(">"), _extreme("<")


@intrinsic
def where(_: Any, condition: Any, a: Any, b: Any) -> Any:
    """`a if condition else b`, without a branch."""
    result = _common(a, b)
    result = _like(condition, _item(result)) if isinstance(condition, LanesType) else result

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        a, b = (cast(context, builder, arguments[i], signature.args[i], result) for i in (1, 2))
        return builder.select(arguments[0], a, b)

    return result(condition, a, b), generate


@intrinsic
def convert(_: Any, value: Any, item: Any) -> Any:
    """The lanes as another NumPy type."""
    result = _like(value, item.instance_type)
    return result(value, item), lambda context, builder, _, given: cast(
        context, builder, given[0], value, result
    )


@intrinsic
def sqrt(_: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind, name = arguments[0].type, f"llvm.sqrt.v{value.count}f{value.item.bitwidth}"
        return builder.call(
            cgutils.get_or_insert_function(builder.module, ir.FunctionType(kind, [kind]), name), arguments
        )

    return value(value), generate


@intrinsic
def _split_exponent(_: Any, x: Any) -> Any:
    """For positive x, the m between sqrt(1/2) and sqrt(2) and the e for which x = m * 2**e."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        floats, integers = arguments[0].type, _like(x, types.int64)

        def constant(number: int) -> Any:
            return cast(context, builder, ir.IntType(64)(number), types.int64, integers)

        bits = builder.bitcast(arguments[0], context.get_value_type(integers))
        exponent = builder.ashr(builder.sub(bits, constant(0x3FE6A09E667F3BCD)), constant(52))
        mantissa = builder.bitcast(builder.sub(bits, builder.shl(exponent, constant(52))), floats)
        narrowed = builder.trunc(exponent, context.get_value_type(_like(x, types.int32)))
        return context.make_tuple(
            builder, signature.return_type, (mantissa, builder.sitofp(narrowed, floats))
        )

    return types.UniTuple(x, 2)(x), generate


@inline
def log(x: Lanes) -> Lanes:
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
    return LanesType(types.float64, 4)(*[types.float64] * 4), lambda _, builder, __, given: build_vector(
        builder, given
    )


@intrinsic
def octet(_: Any, value: Any) -> Any:
    """Eight copies of a float, or of an integer in 32 bits."""
    result = LanesType(types.int32 if isinstance(value, types.Integer) else types.unliteral(value), 8)
    return result(value), lambda context, builder, _, given: cast(context, builder, given[0], value, result)


@intrinsic
def lane_numbers(_: Any) -> Any:
    """The octet 0, 1, ..., 7."""
    return LanesType(types.int32, 8)(), lambda *_: ir.VectorType(INDEX, 8)(list(range(8)))


@intrinsic
def lanes(_: Any, value: Any) -> Any:
    """The lanes as a tuple."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return context.make_tuple(builder, signature.return_type, split_vector(builder, arguments[0]))

    return types.UniTuple(value.item, value.count)(value), generate


def _across_lanes(combine: Callable[[Any, Any, Any], Any]) -> Any:
    """Combines the two halves of a vector, and so on down to one number."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        (vector,) = arguments
        while (half := vector.type.count // 2) > 0:
            orders = (ir.VectorType(INDEX, half)(list(range(start, start + half))) for start in (0, half))
            vector = combine(builder, *(builder.shuffle_vector(vector, vector, order) for order in orders))
        return builder.extract_element(vector, INDEX(0))

    return intrinsic(lambda _, value: (value.item(value), generate))


lane_sum = _across_lanes(_arithmetic("fadd", "add"))
lane_max, lane_min = _across_lanes(_choice(">")), _across_lanes(_choice("<"))


@intrinsic
def bits_of(_: Any, truths: Any) -> Any:
    """An integer with a bit for each lane, set where it is true."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.zext(
            builder.bitcast(arguments[0], ir.IntType(getattr(truths, "count", 1))), ir.IntType(64)
        )

    return types.int64(truths), generate


@intrinsic
def lanes_in(_: Any, bits: Any) -> Any:
    """The reverse of `bits_of`, for an octet."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(builder.trunc(arguments[0], ir.IntType(8)), ir.VectorType(ir.IntType(1), 8))

    return LanesType(types.boolean, 8)(types.int64), generate
