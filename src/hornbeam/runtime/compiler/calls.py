"""The instructions for `runtime.calls`."""

from collections.abc import Sequence

from llvmlite import ir
from numba import types

from hornbeam.runtime import calls
from hornbeam.runtime.compiler.operations import INT64, Context, Signature, allocate, implements, items_of

_ADDRESS_AND_TASK = (types.int64, types.int64)


def _adapter_type(context: Context) -> ir.FunctionType:
    return context.call_conv.get_function_type(types.none, _ADDRESS_AND_TASK)


def _is_one_address(arguments: ir.Aggregate) -> bool:
    """That is passed as it is, which spares the other thread a read from this one's cache."""
    return len(arguments.elements) == 1 and isinstance(arguments.elements[0], ir.PointerType)


def _build_adapter(
    context: Context, module: ir.Module, function: types.Function, arguments: types.BaseTuple
) -> ir.Function:
    """A function of the arguments' address and a task. All have one type, so one kernel can call any."""
    adapter = ir.Function(module, _adapter_type(context), module.get_unique_name("adapter"))
    adapter.linkage = "internal"
    builder = ir.IRBuilder(adapter.append_basic_block())
    address, task = context.call_conv.decode_arguments(builder, _ADDRESS_AND_TASK, adapter)
    kind = context.get_value_type(arguments)
    if _is_one_address(kind):
        values = [builder.inttoptr(address, kind.elements[0])]
    else:
        values = items_of(builder, builder.load(builder.inttoptr(address, kind.as_pointer())))
    signature = function.get_call_type(context.typing_context, (*arguments, types.int64), {})
    context.get_function(function, signature)(builder, [*values, task])
    context.call_conv.return_native_none(builder)
    return adapter


@implements(
    calls.prepare_call, lambda function, arguments: types.UniTuple(types.int64, 2)(function, arguments)
)
def _prepare_call(
    context: Context, builder: ir.IRBuilder, signature: Signature, arguments: Sequence[ir.Value]
) -> ir.Value:
    adapter = _build_adapter(context, builder.module, *signature.args)
    if _is_one_address(arguments[1].type):
        (stored,) = items_of(builder, arguments[1])
    else:
        stored = allocate(builder, arguments[1].type)
        builder.store(arguments[1], stored)
    addresses = [builder.ptrtoint(adapter, INT64), builder.ptrtoint(stored, INT64)]
    return context.make_tuple(builder, signature.return_type, addresses)


@implements(calls.make_call, lambda code, arguments, task: types.void(types.int64, *_ADDRESS_AND_TASK))
def _make_call(
    context: Context, builder: ir.IRBuilder, signature: Signature, arguments: Sequence[ir.Value]
) -> None:
    adapter = builder.inttoptr(arguments[0], _adapter_type(context).as_pointer())
    status, _ = context.call_conv.call_function(
        builder, adapter, types.none, _ADDRESS_AND_TASK, arguments[1:]
    )
    with builder.if_then(status.is_error, likely=False):
        context.call_conv.return_status_propagate(builder, status)
