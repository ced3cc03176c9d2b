"""The instructions for `runtime.lanes`, in portable LLVM: each family of processors gets its own."""

import operator
from collections.abc import Callable, Iterable, Sequence

from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, models, register_model, type_callable

from hornbeam.runtime import lanes
from hornbeam.runtime.compiler.operations import (
    INT32,
    INT64,
    Context,
    Generator,
    Signature,
    call_external,
    implements,
    register,
)

Instruction = Callable[[ir.IRBuilder, ir.Value, ir.Value], ir.Value]
_BITS_OF_SQRT_HALF = 0x3FE6A09E667F3BCD
_MANTISSA_BITS = 52


class LanesType(types.Type):
    def __init__(self, item: types.Type, count: int) -> None:
        self.item = item
        self.count = count
        super().__init__(f"{item}x{count}")


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Context, kind: LanesType) -> None:
        super().__init__(manager, kind, ir.VectorType(manager.lookup(kind.item).get_value_type(), kind.count))


def build_vector(builder: ir.IRBuilder, values: Sequence[ir.Value]) -> ir.Value:
    vector = ir.VectorType(values[0].type, len(values))(ir.Undefined)
    for lane, value in enumerate(values):
        vector = builder.insert_element(vector, value, INT32(lane))
    return vector


def split_vector(builder: ir.IRBuilder, vector: ir.Value) -> list[ir.Value]:
    return [builder.extract_element(vector, INT32(lane)) for lane in range(vector.type.count)]


def pick_lanes(builder: ir.IRBuilder, vector: ir.Value, picked: Iterable[int]) -> ir.Value:
    order = list(picked)
    return builder.shuffle_vector(vector, vector, ir.VectorType(INT32, len(order))(order))


def cast(
    context: Context, builder: ir.IRBuilder, value: ir.Value, kind: types.Type, wanted: types.Type
) -> ir.Value:
    if not isinstance(kind, LanesType):
        value = context.cast(builder, value, kind, _item(wanted))
        return build_vector(builder, [value] * wanted.count) if isinstance(wanted, LanesType) else value
    if kind == wanted:
        return value
    from_float = isinstance(kind.item, types.Float)
    to_float = isinstance(wanted.item, types.Float)
    if kind.item == types.boolean:
        instruction = builder.uitofp if to_float else builder.zext
    elif from_float != to_float:
        instruction = builder.fptosi if from_float else builder.sitofp
    elif kind.item.bitwidth < wanted.item.bitwidth:
        instruction = builder.fpext if to_float else builder.sext
    else:
        instruction = builder.fptrunc if to_float else builder.trunc
    return instruction(value, context.get_value_type(wanted))


def _item(kind: types.Type) -> types.Type:
    return kind.item if isinstance(kind, LanesType) else types.unliteral(kind)


def _like(kind: types.Type, item: types.Type) -> types.Type:
    """As many lanes as `kind` has, of another type."""
    return LanesType(item, kind.count) if isinstance(kind, LanesType) else item


def _common(*kinds: types.Type) -> types.Type:
    """The widest of the vectors. A plain number takes their type, unless it is a float among integers."""
    vectors = [kind for kind in kinds if isinstance(kind, LanesType)]
    floats = [item for item in map(_item, kinds) if isinstance(item, types.Float)]
    items = [_item(kind) for kind in vectors or kinds]
    items = [item for item in items if item in floats] or floats or items
    return _like((vectors or kinds)[0], max(items, key=lambda item: getattr(item, "bitwidth", 1)))


def _is_float(value: ir.Value) -> bool:
    return not isinstance(getattr(value.type, "element", value.type), ir.IntType)


def _arithmetic(on_floats: Instruction, on_integers: Instruction) -> Instruction:
    return lambda builder, a, b: (on_floats if _is_float(a) else on_integers)(builder, a, b)


def _comparison(symbol: str) -> Instruction:
    on_floats = ir.IRBuilder.fcmp_unordered if symbol == "!=" else ir.IRBuilder.fcmp_ordered
    return _arithmetic(
        lambda builder, a, b: on_floats(builder, symbol, a, b),
        lambda builder, a, b: builder.icmp_signed(symbol, a, b),
    )


def _choice(symbol: str) -> Instruction:
    return lambda builder, a, b: builder.select(_comparison(symbol)(builder, a, b), a, b)


def _lane_wise(instruction: Instruction) -> Generator:
    def generate(
        context: Context, builder: ir.IRBuilder, signature: Signature, arguments: Sequence[ir.Value]
    ) -> ir.Value:
        wanted = _common(*signature.args)
        operands = zip(arguments, signature.args, strict=True)
        return instruction(
            builder, *(cast(context, builder, value, kind, wanted) for value, kind in operands)
        )

    return generate


def _register_operator(name: str, instruction: Instruction, compares: bool = False) -> None:
    def result(a: types.Type, b: types.Type) -> types.Type | None:
        if not (isinstance(a, LanesType) or isinstance(b, LanesType)):
            return None
        return _like(_common(a, b), types.boolean) if compares else _common(a, b)

    function = getattr(operator, f"__{name}__")
    type_callable(function)(lambda _: result)
    for operands in [(LanesType, LanesType), (LanesType, types.Any), (types.Any, LanesType)]:
        lower_builtin(function, *operands)(_lane_wise(instruction))


_ARITHMETIC = {
    "add": _arithmetic(ir.IRBuilder.fadd, ir.IRBuilder.add),
    "sub": _arithmetic(ir.IRBuilder.fsub, ir.IRBuilder.sub),
    "mul": _arithmetic(ir.IRBuilder.fmul, ir.IRBuilder.mul),
    "truediv": ir.IRBuilder.fdiv,
    "and": ir.IRBuilder.and_,
    "or": ir.IRBuilder.or_,
    "xor": ir.IRBuilder.xor,
    "lshift": ir.IRBuilder.shl,
    "rshift": ir.IRBuilder.ashr,
}
for _name, _instruction in _ARITHMETIC.items():
    _register_operator(_name, _instruction)
    _register_operator(f"i{_name}", _instruction)
for _name, _symbol in {"lt": "<", "le": "<=", "eq": "==", "ne": "!=", "gt": ">", "ge": ">="}.items():
    _register_operator(_name, _comparison(_symbol), compares=True)

register(lanes.maximum, lambda a, b: _common(a, b)(a, b), _lane_wise(_choice(">")))
register(lanes.minimum, lambda a, b: _common(a, b)(a, b), _lane_wise(_choice("<")))


def _across_lanes(combine: Instruction) -> Generator:
    def generate(
        context: Context, builder: ir.IRBuilder, signature: Signature, arguments: Sequence[ir.Value]
    ) -> ir.Value:
        (vector,) = arguments
        while (half := vector.type.count // 2) > 0:
            lower = pick_lanes(builder, vector, range(half))
            upper = pick_lanes(builder, vector, range(half, 2 * half))
            vector = combine(builder, lower, upper)
        return builder.extract_element(vector, INT32(0))

    return generate


register(lanes.lane_sum, lambda value: value.item(value), _across_lanes(_ARITHMETIC["add"]))
register(lanes.lane_max, lambda value: value.item(value), _across_lanes(_choice(">")))
register(lanes.lane_min, lambda value: value.item(value), _across_lanes(_choice("<")))


def _where_signature(condition: types.Type, a: types.Type, b: types.Type) -> Signature:
    result = _common(a, b)
    result = _like(condition, _item(result)) if isinstance(condition, LanesType) else result
    return result(condition, a, b)


@implements(lanes.where, _where_signature)
def _where(
    context: Context, builder: ir.IRBuilder, signature: Signature, arguments: Sequence[ir.Value]
) -> ir.Value:
    a = cast(context, builder, arguments[1], signature.args[1], signature.return_type)
    b = cast(context, builder, arguments[2], signature.args[2], signature.return_type)
    return builder.select(arguments[0], a, b)


def _octet_signature(value: types.Type) -> Signature:
    return LanesType(types.int32 if isinstance(value, types.Integer) else types.unliteral(value), 8)(value)


@implements(lanes.octet, _octet_signature)
@implements(lanes.convert, lambda value, item: _like(value, item.instance_type)(value, item))
def _convert(
    context: Context, builder: ir.IRBuilder, signature: Signature, arguments: Sequence[ir.Value]
) -> ir.Value:
    return cast(context, builder, arguments[0], signature.args[0], signature.return_type)


@implements(lanes.quad, lambda *_: LanesType(types.float64, 4)(*[types.float64] * 4))
def _quad(
    context: Context, builder: ir.IRBuilder, signature: Signature, arguments: Sequence[ir.Value]
) -> ir.Value:
    return build_vector(builder, arguments)


@implements(lanes.lane_numbers, lambda: LanesType(types.int32, 8)())
def _lane_numbers(*_: object) -> ir.Value:
    return ir.VectorType(INT32, 8)(list(range(8)))


@implements(lanes.lanes, lambda value: types.UniTuple(value.item, value.count)(value))
def _lanes(
    context: Context, builder: ir.IRBuilder, signature: Signature, arguments: Sequence[ir.Value]
) -> ir.Value:
    return context.make_tuple(builder, signature.return_type, split_vector(builder, arguments[0]))


@implements(lanes.bits_of, lambda truths: types.int64(truths))
def _bits_of(
    context: Context, builder: ir.IRBuilder, signature: Signature, arguments: Sequence[ir.Value]
) -> ir.Value:
    n_lanes = getattr(signature.args[0], "count", 1)
    return builder.zext(builder.bitcast(arguments[0], ir.IntType(n_lanes)), INT64)


@implements(lanes.lanes_in, lambda bits: LanesType(types.boolean, 8)(types.int64))
def _lanes_in(
    context: Context, builder: ir.IRBuilder, signature: Signature, arguments: Sequence[ir.Value]
) -> ir.Value:
    return builder.bitcast(builder.trunc(arguments[0], ir.IntType(8)), ir.VectorType(ir.IntType(1), 8))


@implements(lanes.sqrt, lambda value: value(value))
def _sqrt(
    context: Context, builder: ir.IRBuilder, signature: Signature, arguments: Sequence[ir.Value]
) -> ir.Value:
    kind = signature.return_type
    return call_external(
        builder, f"llvm.sqrt.v{kind.count}f{kind.item.bitwidth}", arguments[0].type, *arguments
    )


@implements(lanes.split_exponent, lambda x: types.UniTuple(x, 2)(x))
def _split_exponent(
    context: Context, builder: ir.IRBuilder, signature: Signature, arguments: Sequence[ir.Value]
) -> ir.Value:
    floats = arguments[0].type
    integers = _like(signature.args[0], types.int64)

    def constant(number: int) -> ir.Value:
        return cast(context, builder, INT64(number), types.int64, integers)

    bits = builder.bitcast(arguments[0], context.get_value_type(integers))
    exponent = builder.ashr(builder.sub(bits, constant(_BITS_OF_SQRT_HALF)), constant(_MANTISSA_BITS))
    mantissa = builder.bitcast(builder.sub(bits, builder.shl(exponent, constant(_MANTISSA_BITS))), floats)
    # AVX2 turns only 32-bit integers into floats.
    narrowed = builder.trunc(exponent, context.get_value_type(_like(integers, types.int32)))
    return context.make_tuple(builder, signature.return_type, (mantissa, builder.sitofp(narrowed, floats)))
