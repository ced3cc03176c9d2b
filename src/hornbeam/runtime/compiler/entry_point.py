"""The function by which Python calls a kernel. It does what this would, in a few nanoseconds an argument:

    def entry_point(constants, arguments):
        not_implemented, raise_error, *expected = constants
        if list(classes_and_dtypes(arguments)) != expected or a layout differs:
            return not_implemented
        with the GIL released:
            error, result = kernel(*arguments)
        return raise_error(error) if error else result

Numba's own wrapper would tie the code to one version of Numba, which each process would have to import. This
one uses only what CPython and NumPy keep stable for compiled extensions.
"""

import itertools
from collections.abc import Callable
from typing import NamedTuple

from llvmlite import ir
from numba import from_dtype, types

from hornbeam.runtime.compiler.memory import make_array
from hornbeam.runtime.compiler.operations import ADDRESS, INT32, INT64, Context, call_external, items_of
from hornbeam.runtime.kernels.argument_types import ArgumentType, ArrayType, TupleType

_NOT_IMPLEMENTED, _RAISE_ERROR, _FIRST_EXPECTED = range(3)  # Places among the constants.
_EQUAL = 2  # Py_EQ
_C_CONTIGUOUS = 1
_F_CONTIGUOUS = 2
_LAYOUT_FLAGS = {  # Which flags to look at, and which of them are set. An array with both counts as "C".
    "C": (_C_CONTIGUOUS, _C_CONTIGUOUS),
    "F": (_C_CONTIGUOUS | _F_CONTIGUOUS, _F_CONTIGUOUS),
    "A": (_C_CONTIGUOUS | _F_CONTIGUOUS, 0),
}

# NumPy's PyArrayObject and PyVoidScalarObject, after the header of every Python object.
_ARRAY_FIELDS = {
    "data": ADDRESS,
    "ndim": INT32,
    "shape": INT64.as_pointer(),
    "strides": INT64.as_pointer(),
    "base": ADDRESS,
    "dtype": ADDRESS,
    "flags": INT32,
}
_RECORD_FIELDS = {"size": INT64, "data": ADDRESS, "dtype": ADDRESS}


class Outcome(NamedTuple):
    """Of the call of the kernel itself."""

    failed: ir.Value
    describe_error: Callable[[], tuple[ir.Value, ir.Value]]  # The address and length of some bytes.
    result: ir.Value
    result_type: types.Type


def numba_type(kind: ArgumentType) -> types.Type:
    if isinstance(kind, ArrayType):
        return types.Array(from_dtype(kind.dtype), kind.ndim, kind.layout)
    if isinstance(kind, TupleType):
        return types.BaseTuple.from_types([numba_type(item) for item in kind.items], kind.kind)
    return types.none if kind is None else from_dtype(kind)


def build_entry_point(
    context: Context,
    module: ir.Module,
    symbol: str,
    argument_types: ArgumentType,
    call_kernel: Callable[[ir.IRBuilder, list[ir.Value]], Outcome],
) -> None:
    function = ir.Function(module, ir.FunctionType(ADDRESS, [ADDRESS, ADDRESS]), symbol)
    constants, given = function.args
    builder = ir.IRBuilder(function.append_basic_block("start"))
    arguments = _ArgumentReader(context, builder, constants).read(given, argument_types)
    overflowed = builder.icmp_unsigned("!=", call_external(builder, "PyErr_Occurred", ADDRESS), ADDRESS(None))
    with builder.if_then(overflowed, likely=False):
        builder.ret(ADDRESS(None))

    thread_state = call_external(builder, "PyEval_SaveThread", ADDRESS)
    outcome = call_kernel(builder, items_of(builder, arguments))
    call_external(builder, "PyEval_RestoreThread", ir.VoidType(), thread_state)

    with builder.if_then(outcome.failed, likely=False):
        start, length = outcome.describe_error()
        error = call_external(
            builder, "PyBytes_FromStringAndSize", ADDRESS, start, builder.zext(length, INT64)
        )
        builder.ret(_call_object(context, builder, _item(builder, constants, _RAISE_ERROR), [error]))
    builder.ret(_to_object(context, builder, outcome.result, outcome.result_type))


class _ArgumentReader:
    """Turns Python's objects into Numba's values, and leaves the function at the first unexpected one."""

    def __init__(self, context: Context, builder: ir.IRBuilder, constants: ir.Value) -> None:
        self._context = context
        self._builder = builder
        self._expected = (_item(builder, constants, index) for index in itertools.count(_FIRST_EXPECTED))
        self._mismatch = builder.append_basic_block("mismatch")
        with builder.goto_block(self._mismatch):
            builder.ret(
                call_external(builder, "PySequence_GetItem", ADDRESS, constants, INT64(_NOT_IMPLEMENTED))
            )

    def read(self, given: ir.Value, kind: ArgumentType) -> ir.Value:
        builder = self._builder
        fields = builder.gep(given, [INT64(object.__basicsize__)])
        its_class = builder.load(builder.gep(builder.bitcast(fields, ADDRESS.as_pointer()), [INT64(-1)]))
        self._require_equal(its_class, next(self._expected))
        if isinstance(kind, ArrayType):
            return self._read_array(fields, kind)
        if isinstance(kind, TupleType):
            self._require_equal(call_external(builder, "PyTuple_Size", INT64, given), INT64(len(kind.items)))
            items = [self.read(_item(builder, given, index), item) for index, item in enumerate(kind.items)]
            return self._context.make_tuple(builder, numba_type(kind), items)
        if kind is None:
            return self._context.get_dummy_value()
        if kind.fields:
            data = self._read_fields(fields, _RECORD_FIELDS)["data"]
            return builder.bitcast(data, self._context.get_value_type(numba_type(kind)))
        reader, wide = {
            "b": ("PyObject_IsTrue", types.int32),
            "i": ("PyLong_AsLongLong", types.int64),
            "u": ("PyLong_AsUnsignedLongLongMask", types.uint64),
            "f": ("PyFloat_AsDouble", types.float64),
        }[kind.kind]
        number = call_external(builder, reader, self._context.get_value_type(wide), given)
        return self._context.cast(builder, number, wide, numba_type(kind))

    def _read_fields(self, address: ir.Value, layout: dict[str, ir.Type]) -> dict[str, ir.Value]:
        """Of an array or a record, whose dtype must be the expected one."""
        builder = self._builder
        struct = builder.bitcast(address, ir.LiteralStructType(layout.values()).as_pointer())
        fields = {
            name: builder.load(builder.gep(struct, [INT32(0), INT32(index)]))
            for index, name in enumerate(layout)
        }
        dtypes = (fields["dtype"], next(self._expected))
        equal = call_external(builder, "PyObject_RichCompareBool", INT32, *dtypes, INT32(_EQUAL))
        self._require_equal(equal, INT32(1))
        return fields

    def _read_array(self, address: ir.Value, kind: ArrayType) -> ir.Value:
        builder = self._builder
        array = self._read_fields(address, _ARRAY_FIELDS)
        self._require_equal(array["ndim"], INT32(kind.ndim))
        mask, flags = _LAYOUT_FLAGS[kind.layout]
        self._require_equal(builder.and_(array["flags"], INT32(mask)), INT32(flags))
        shape = [builder.load(builder.gep(array["shape"], [INT64(axis)])) for axis in range(kind.ndim)]
        strides = [builder.load(builder.gep(array["strides"], [INT64(axis)])) for axis in range(kind.ndim)]
        return make_array(self._context, builder, numba_type(kind), array["data"], shape, strides)

    def _require_equal(self, found: ir.Value, expected: ir.Value) -> None:
        go_on = self._builder.append_basic_block()
        self._builder.cbranch(self._builder.icmp_unsigned("==", found, expected), go_on, self._mismatch)
        self._builder.position_at_end(go_on)


def _to_object(context: Context, builder: ir.IRBuilder, value: ir.Value, kind: types.Type) -> ir.Value:
    if kind == types.none:
        return _build(context, builder, "", [])
    if isinstance(kind, types.BaseTuple):
        pairs = zip(items_of(builder, value), kind, strict=True)
        items = [_to_object(context, builder, item, item_type) for item, item_type in pairs]
        if isinstance(kind, types.BaseNamedTuple):
            return _call_object(context, builder, _find_class(context, builder, kind.instance_class), items)
        return _build(context, builder, f"({'N' * len(items)})", items)
    if isinstance(kind, types.Boolean):
        return call_external(builder, "PyBool_FromLong", ADDRESS, builder.zext(value, INT64))
    if isinstance(kind, types.Float):
        return _build(context, builder, "d", [context.cast(builder, value, kind, types.float64)])
    if isinstance(kind, types.Integer | types.IntEnumMember):
        letter = "K" if kind == types.uint64 else "L"
        return _build(context, builder, letter, [context.cast(builder, value, kind, types.int64)])
    raise TypeError(f"A kernel returns numbers, None and tuples of these, not {kind}.")


def _item(builder: ir.IRBuilder, items: ir.Value, index: int) -> ir.Value:
    return call_external(builder, "PyTuple_GetItem", ADDRESS, items, INT64(index))


def _build(context: Context, builder: ir.IRBuilder, form: str, values: list[ir.Value]) -> ir.Value:
    text = context.insert_const_string(builder.module, form)
    return call_external(builder, "Py_BuildValue", ADDRESS, text, *values, n_fixed=1)


def _call_object(
    context: Context, builder: ir.IRBuilder, callee: ir.Value, objects: list[ir.Value]
) -> ir.Value:
    form = context.insert_const_string(builder.module, f"({'N' * len(objects)})")
    return call_external(builder, "PyObject_CallFunction", ADDRESS, callee, form, *objects, n_fixed=2)


def _find_class(context: Context, builder: ir.IRBuilder, kind: type) -> ir.Value:
    module_name = context.insert_const_string(builder.module, kind.__module__)
    module = call_external(builder, "PyImport_AddModule", ADDRESS, module_name)
    members = call_external(builder, "PyModule_GetDict", ADDRESS, module)
    name = context.insert_const_string(builder.module, kind.__name__)
    return call_external(builder, "PyDict_GetItemString", ADDRESS, members, name)
