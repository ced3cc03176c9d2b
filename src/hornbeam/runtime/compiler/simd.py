"""The instructions for `runtime.simd`."""

from collections.abc import Sequence

from llvmlite import ir
from numba import types

from hornbeam.runtime import simd
from hornbeam.runtime.compiler.lanes import LanesType, build_vector, cast, pick_lanes, split_vector
from hornbeam.runtime.compiler.memory import item_address
from hornbeam.runtime.compiler.operations import (
    ADDRESS,
    INT32,
    INT64,
    Context,
    Signature,
    allocate,
    call_external,
    implements,
    items_of,
)
from hornbeam.runtime.compiler.optimiser import processor_has
from hornbeam.runtime.compiler.probe import internals_work

_UNPACKED = [0, 1, 4, 5, 2, 3, 6, 7]  # Its own inverse.


class _Array:
    """The flat array that is an operation's first argument."""

    def __init__(
        self, context: Context, builder: ir.IRBuilder, signature: Signature, arguments: Sequence[ir.Value]
    ) -> None:
        self._context = context
        self._builder = builder
        self._dtype = signature.args[0].dtype
        self._fields = context.make_array(signature.args[0])(context, builder, arguments[0])

    def load(self, start: ir.Value, count: int) -> ir.Value:
        return self._builder.load(self._address(start, count), align=self._dtype.bitwidth // 8)

    def store(self, start: ir.Value, vector: ir.Value) -> None:
        self._builder.store(vector, self._address(start, vector.type.count), align=self._dtype.bitwidth // 8)

    def _address(self, start: ir.Value, count: int) -> ir.Value:
        builder = self._builder
        _check_bounds(self._context, builder, start, INT64(count), self._fields.nitems)
        vector = ir.VectorType(self._context.get_value_type(self._dtype), count)
        return builder.bitcast(builder.gep(self._fields.data, [start]), vector.as_pointer())


def _check_bounds(
    context: Context, builder: ir.IRBuilder, start: ir.Value, count: ir.Value, n_items: ir.Value
) -> None:
    if context.enable_boundscheck:
        for index in (start, builder.add(start, count)):
            with builder.if_then(builder.icmp_unsigned(">", index, n_items), likely=False):
                context.call_conv.return_user_exc(builder, IndexError, ("index is out of bounds",))


@implements(simd.load, lambda array, start: LanesType(array.dtype, 4)(array, types.intp))
@implements(simd.load_octet, lambda array, start: LanesType(array.dtype, 8)(array, types.intp))
@implements(simd.load_window, lambda array, start: LanesType(array.dtype, 64)(array, types.intp))
def _load(
    context: Context, builder: ir.IRBuilder, signature: Signature, arguments: Sequence[ir.Value]
) -> ir.Value:
    return _Array(context, builder, signature, arguments).load(arguments[1], signature.return_type.count)


@implements(simd.store, lambda array, start, value: types.void(array, types.intp, value))
def _store(
    context: Context, builder: ir.IRBuilder, signature: Signature, arguments: Sequence[ir.Value]
) -> None:
    array, _, given = signature.args
    vector = cast(context, builder, arguments[2], given, LanesType(array.dtype, given.count))
    _Array(context, builder, signature, arguments).store(arguments[1], vector)


@implements(
    simd.load_transposed, lambda array, start: types.UniTuple(LanesType(array.dtype, 8), 4)(array, types.intp)
)
def _load_transposed(
    context: Context, builder: ir.IRBuilder, signature: Signature, arguments: Sequence[ir.Value]
) -> ir.Value:
    items = _Array(context, builder, signature, arguments).load(arguments[1], 32)
    octets = [pick_lanes(builder, items, range(lane, 32, 4)) for lane in range(4)]
    return context.make_tuple(builder, signature.return_type, octets)


@implements(simd.store_transposed, lambda array, start, octets: types.void(array, types.intp, octets))
def _store_transposed(
    context: Context, builder: ir.IRBuilder, signature: Signature, arguments: Sequence[ir.Value]
) -> None:
    octets = [split_vector(builder, octet) for octet in items_of(builder, arguments[2])]
    items = build_vector(builder, [item for quad in zip(*octets, strict=True) for item in quad])
    _Array(context, builder, signature, arguments).store(arguments[1], items)


def _take_signature(array: types.Array, start: types.Integer, places: types.Type) -> Signature:
    result = LanesType(array.dtype, places.count) if isinstance(places, LanesType) else array.dtype
    return result(array, types.intp, places)


@implements(simd.take, _take_signature)
def _take(
    context: Context, builder: ir.IRBuilder, signature: Signature, arguments: Sequence[ir.Value]
) -> ir.Value:
    array = _Array(context, builder, signature, arguments)
    _, start, places = arguments

    def item_at(place: ir.Value) -> ir.Value:
        return builder.extract_element(
            array.load(builder.add(start, builder.sext(place, INT64)), 1), INT32(0)
        )

    if isinstance(signature.return_type, LanesType):
        return build_vector(builder, [item_at(place) for place in split_vector(builder, places)])
    return item_at(places)


@implements(simd.take_of_eight, _take_signature)
def _take_of_eight(
    context: Context, builder: ir.IRBuilder, signature: Signature, arguments: Sequence[ir.Value]
) -> ir.Value:
    if not internals_work():  # Then Numba optimises, and would not settle `processor_has`.
        return _take(context, builder, signature, arguments)
    array, _, places = signature.args
    shuffle = _shuffle_narrow if array.dtype.bitwidth == 32 else _shuffle_wide
    result = allocate(builder, context.get_value_type(signature.return_type))
    with builder.if_else(processor_has(builder, "avx2")) as (by_shuffle, one_by_one):
        with by_shuffle:
            items = _Array(context, builder, signature, arguments).load(arguments[1], 8)
            order = cast(context, builder, arguments[2], places, LanesType(types.int32, 8))
            builder.store(builder.bitcast(shuffle(builder, items, order), items.type), result)
        with one_by_one:
            builder.store(_take(context, builder, signature, arguments), result)
    return builder.load(result)


def _shuffle_narrow(builder: ir.IRBuilder, items: ir.Value, order: ir.Value) -> ir.Value:
    return call_external(
        builder, "llvm.x86.avx2.permd", order.type, builder.bitcast(items, order.type), order
    )


def _shuffle_wide(builder: ir.IRBuilder, items: ir.Value, order: ir.Value) -> ir.Value:
    """Items of 64 bits."""
    wide = ir.VectorType(INT64, 8)
    items = builder.bitcast(items, wide)
    result = allocate(builder, wide)
    with builder.if_else(processor_has(builder, "avx512f")) as (at_once, by_halves):
        with at_once:
            name = "llvm.x86.avx512.permvar.di.512"
            builder.store(call_external(builder, name, wide, items, builder.sext(order, wide)), result)
        with by_halves:
            builder.store(builder.bitcast(_shuffle_halves(builder, items, order), wide), result)
    return builder.load(result)


def _shuffle_halves(builder: ir.IRBuilder, items: ir.Value, order: ir.Value) -> ir.Value:
    """AVX2 shuffles only 32 bits freely, so the items' low and high halves go apart and then together again.

    Each of those two steps is one instruction if the halves are kept in the order `_UNPACKED`.
    """
    halves = builder.bitcast(items, ir.VectorType(INT32, 16))
    order = _shuffle_narrow(builder, order.type(_UNPACKED), pick_lanes(builder, order, _UNPACKED))
    low, high = (
        _shuffle_narrow(builder, pick_lanes(builder, halves, [2 * item + half for item in _UNPACKED]), order)
        for half in range(2)
    )
    return builder.shuffle_vector(
        low, high, halves.type([at + 8 * half for at in _UNPACKED for half in range(2)])
    )


@implements(simd.count_below, lambda array, start, limit: types.int64(array, types.intp, array.dtype))
def _count_below(
    context: Context, builder: ir.IRBuilder, signature: Signature, arguments: Sequence[ir.Value]
) -> ir.Value:
    _, start, limit = arguments
    items = _Array(context, builder, signature, arguments).load(start, 8)
    below = builder.icmp_signed("<", items, build_vector(builder, [limit] * 8))
    return builder.ctpop(builder.zext(builder.bitcast(below, ir.IntType(8)), INT64))


@implements(simd.add_pair, lambda array, start, pair: types.void(array, types.intp, pair))
def _add_pair(
    context: Context, builder: ir.IRBuilder, signature: Signature, arguments: Sequence[ir.Value]
) -> None:
    array = _Array(context, builder, signature, arguments)
    _, start, pair = arguments
    array.store(start, builder.add(array.load(start, 2), build_vector(builder, items_of(builder, pair))))


@implements(simd.prefetch, lambda array, index: types.void(array, types.intp))
def _prefetch(
    context: Context, builder: ir.IRBuilder, signature: Signature, arguments: Sequence[ir.Value]
) -> None:
    address = builder.bitcast(item_address(context, builder, signature.args[0], *arguments), ADDRESS)
    for_reading = INT32(0)
    into_every_cache = INT32(3)
    as_data = INT32(1)
    call_external(builder, "llvm.prefetch.p0", ir.VoidType(), address, for_reading, into_every_cache, as_data)


@implements(simd.stretch, lambda array, start, size: array(array, types.intp, types.intp))
def _stretch(
    context: Context, builder: ir.IRBuilder, signature: Signature, arguments: Sequence[ir.Value]
) -> ir.Value:
    array, start, size = arguments
    view = context.make_array(signature.return_type)(context, builder, array)
    _check_bounds(context, builder, start, size, view.nitems)
    view.data = builder.gep(view.data, [start])
    view.nitems = size
    view.shape = context.make_tuple(builder, types.UniTuple(types.intp, 1), [size])
    return view._getvalue()
