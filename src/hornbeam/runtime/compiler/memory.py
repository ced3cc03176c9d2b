"""The instructions for `runtime.memory`."""

import sys
from collections.abc import Sequence

from llvmlite import ir
from numba import from_dtype, types
from numba.extending import lower_builtin, models, register_model, typeof_impl

from hornbeam.runtime import memory
from hornbeam.runtime.compiler.operations import (
    ADDRESS,
    INT32,
    INT64,
    Context,
    Generator,
    Signature,
    call_external,
    implements,
    register,
)


def make_array(
    context: Context,
    builder: ir.IRBuilder,
    kind: types.Array,
    address: ir.Value,
    shape: list[ir.Value],
    strides: list[ir.Value],
) -> ir.Value:
    array = context.make_array(kind)(context, builder)
    data = builder.bitcast(address, array.data.type)
    size = _item_size(context, kind)
    context.populate_array(array, data=data, shape=shape, strides=strides, itemsize=size, meminfo=None)
    return array._getvalue()


def item_address(
    context: Context, builder: ir.IRBuilder, kind: types.Array, array: ir.Value, index: ir.Value
) -> ir.Value:
    """In a contiguous array, whatever its shape."""
    return builder.gep(context.make_array(kind)(context, builder, array).data, [index])


def _item_size(context: Context, kind: types.Array) -> ir.Value:
    return INT64(context.get_abi_sizeof(context.get_data_type(kind.dtype)))


class _ArrayAtType(types.Callable, types.Dummy):
    def __init__(self, fields: memory.ArrayAt) -> None:
        self.fields = fields
        super().__init__(repr(fields))

    def get_call_type(self, context: Context, arguments: Sequence[types.Type], keywords: object) -> Signature:
        array = types.Array(from_dtype(self.fields.dtype), len(self.fields.shape), "C")
        return array(*arguments).replace(recvr=self)

    def get_call_signatures(self) -> tuple[tuple[()], bool]:
        return (), True

    def get_impl_key(self, signature: Signature) -> type:
        return memory.ArrayAt


register_model(_ArrayAtType)(models.OpaqueModel)
typeof_impl.register(memory.ArrayAt)(lambda fields, _: _ArrayAtType(fields))


@lower_builtin(memory.ArrayAt, _ArrayAtType, types.Record)
def _array_at(
    context: Context, builder: ir.IRBuilder, signature: Signature, arguments: Sequence[ir.Value]
) -> ir.Value:
    function, entry = signature.args

    def read(field: str) -> ir.Value:
        return context.get_getattr(entry, field)(context, builder, entry, arguments[1], field)

    shape = [read(field) for field in function.fields.shape]
    strides = [_item_size(context, signature.return_type)]
    for size in reversed(shape[1:]):
        strides.insert(0, builder.mul(size, strides[0]))
    address = builder.inttoptr(read(function.fields.address), ADDRESS)
    return make_array(context, builder, signature.return_type, address, shape, strides)


@implements(memory.atomic_read, lambda array, index: types.int64(array, types.intp))
def _atomic_read(
    context: Context, builder: ir.IRBuilder, signature: Signature, arguments: Sequence[ir.Value]
) -> ir.Value:
    return builder.load_atomic(item_address(context, builder, signature.args[0], *arguments), "acquire", 8)


def _atomic_update(operation: str) -> Generator:
    def generate(
        context: Context, builder: ir.IRBuilder, signature: Signature, arguments: Sequence[ir.Value]
    ) -> ir.Value:
        array, index, value = arguments
        address = item_address(context, builder, signature.args[0], array, index)
        return builder.atomic_rmw(operation, address, value, "acq_rel")

    return generate


def _update_signature(array: types.Array, index: types.Integer, value: types.Integer) -> Signature:
    return types.int64(array, types.intp, types.int64)


register(memory.atomic_add, _update_signature, _atomic_update("add"))
register(memory.atomic_max, _update_signature, _atomic_update("max"))


@implements(memory.yield_core, lambda: types.void())
def _yield_core(context: Context, builder: ir.IRBuilder, *_: object) -> None:
    call_external(builder, "SwitchToThread" if sys.platform == "win32" else "sched_yield", INT32)
