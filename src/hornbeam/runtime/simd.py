"""Moving `lanes` between flat arrays and registers."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from hornbeam.runtime.lanes import INDEX, LanesType, build_vector, cast, split_vector


def _address(context: Any, builder: Any, kind: Any, array: Any, start: Any, width: int) -> Any:
    """The address of `array[start:start + width]`, as a vector."""
    array = context.make_array(kind)(context, builder, array)
    if context.enable_boundscheck:
        for index in (start, builder.add(start, start.type(width - 1))):
            cgutils.do_boundscheck(context, builder, index, array.nitems)
    item = context.get_value_type(kind.dtype)
    return builder.bitcast(builder.gep(array.data, [start]), ir.VectorType(item, width).as_pointer())


def _load(context: Any, builder: Any, kind: Any, array: Any, start: Any, width: int) -> Any:
    return builder.load(_address(context, builder, kind, array, start, width), align=kind.dtype.bitwidth // 8)


def _loader(width: int) -> Any:
    """`array[start:start + width]` as lanes."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _load(context, builder, signature.args[0], arguments[0], arguments[1], width)

    return intrinsic(lambda _, array, start: (LanesType(array.dtype, width)(array, types.intp), generate))


load, load_octet = _loader(4), _loader(8)


@intrinsic
def store(_: Any, array: Any, start: Any, value: Any) -> Any:
    """Write the lanes from `array[start]` on, as the array's type."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        items = cast(context, builder, arguments[2], value, LanesType(array.dtype, value.count))
        address = _address(context, builder, array, arguments[0], arguments[1], value.count)
        builder.store(items, address, align=array.dtype.bitwidth // 8)

    return types.void(array, types.intp, value), generate


@intrinsic
def load_transposed(_: Any, array: Any, start: Any) -> Any:
    """Eight quads from `array[start]` on, as four octets: their first lanes, their second lanes, and so on."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        items = _load(context, builder, array, arguments[0], arguments[1], 32)
        orders = (ir.VectorType(INDEX, 8)(list(range(lane, 32, 4))) for lane in range(4))
        octets = [builder.shuffle_vector(items, items, order) for order in orders]
        return context.make_tuple(builder, signature.return_type, octets)

    return types.UniTuple(LanesType(array.dtype, 8), 4)(array, types.intp), generate


@intrinsic
def store_transposed(_: Any, array: Any, start: Any, octets: Any) -> Any:
    """The reverse of `load_transposed`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        parts = [split_vector(builder, octet) for octet in cgutils.unpack_tuple(builder, arguments[2])]
        items = build_vector(builder, [item for quad in zip(*parts, strict=True) for item in quad])
        builder.store(items, _address(context, builder, array, arguments[0], arguments[1], 32), align=8)

    return types.void(array, types.intp, octets), generate


def _take(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    several, items = isinstance(signature.return_type, LanesType), []
    for place in split_vector(builder, arguments[2]) if several else [arguments[2]]:
        index = builder.add(arguments[1], builder.sext(place, ir.IntType(64)))
        items += split_vector(builder, _load(context, builder, signature.args[0], arguments[0], index, 1))
    return build_vector(builder, items) if several else items[0]


@intrinsic
def take(_: Any, array: Any, start: Any, places: Any) -> Any:
    """`array[start + place]` for each lane of `places`, or for one plain place."""
    result = LanesType(array.dtype, places.count) if isinstance(places, LanesType) else array.dtype
    return result(array, types.intp, places), _take


def _taker_among(width: int) -> Any:
    """The same for eight places below `width`: one load and a shuffle, where the processor has one."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array, _, places = signature.args
        bits = array.dtype.bitwidth
        feature, name = ("+avx2", "avx2.permd") if bits == 32 else ("+avx512f", "avx512.permvar.di.512")
        if feature not in context.codegen().magic_tuple()[2].split(","):
            return _take(context, builder, signature, arguments)
        items = _load(context, builder, array, arguments[0], arguments[1], width)
        items = builder.shuffle_vector(
            items, items.type(ir.Undefined), ir.VectorType(INDEX, 8)(list(range(8)))
        )
        order = cast(context, builder, arguments[2], places, LanesType(types.Integer.from_bitwidth(bits), 8))
        kind = ir.FunctionType(order.type, [order.type] * 2)
        shuffle = cgutils.get_or_insert_function(builder.module, kind, f"llvm.x86.{name}")
        return builder.bitcast(builder.call(shuffle, [builder.bitcast(items, order.type), order]), items.type)

    return intrinsic(
        lambda _, array, start, places: (LanesType(array.dtype, 8)(array, types.intp, places), generate)
    )


take_of_four, take_of_eight = _taker_among(4), _taker_among(8)


@intrinsic
def count_below(_: Any, array: Any, start: Any, limit: Any) -> Any:
    """How many of the eight integers `array[start:start + 8]` are less than `limit`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values = _load(context, builder, array, arguments[0], arguments[1], 8)
        below = builder.icmp_signed("<", values, build_vector(builder, [arguments[2]] * 8))
        return builder.ctpop(builder.zext(builder.bitcast(below, ir.IntType(8)), ir.IntType(64)))

    return types.int64(array, types.intp, array.dtype), generate


@intrinsic
def add_pair(_: Any, array: Any, start: Any, pair: Any) -> Any:
    """`array[start:start + 2] += pair`, for a tuple of two integers, in one step."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, array, arguments[0], arguments[1], 2)
        added = build_vector(builder, cgutils.unpack_tuple(builder, arguments[2]))
        builder.store(builder.add(builder.load(address, align=8), added), address, align=8)

    return types.void(array, types.intp, pair), generate


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start loading the cache line of `array[index]`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, INDEX, INDEX, INDEX])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, INDEX(0), INDEX(3), INDEX(1)])

    return types.void(array, types.intp), generate


@intrinsic
def stretch(_: Any, array: Any, start: Any, size: Any) -> Any:
    """`array[start:start + size]` of a flat array, without the clipping that makes a slice slow."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        view, (_, start, size) = context.make_array(array)(context, builder, arguments[0]), arguments
        if context.enable_boundscheck:
            cgutils.do_boundscheck(
                context, builder, builder.add(start, size), builder.add(view.nitems, size.type(1))
            )
        view.data, view.nitems = builder.gep(view.data, [start]), size
        view.shape = cgutils.pack_array(builder, [size])
        return view._getvalue()

    return array(array, types.intp, types.intp), generate
