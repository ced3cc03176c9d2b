"""Telling Numba which types a function takes and gives, and which instructions a call of it stands for."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, type_callable

Context = Any
"""Numba's target context, which knows how each type is laid out."""
Signature = Any
"""Made by calling a result's type with the arguments' types. Numba converts the arguments to these."""
Generator = Callable[[Context, ir.IRBuilder, Signature, Sequence[ir.Value]], ir.Value | None]

INT32 = ir.IntType(32)
INT64 = ir.IntType(64)
ADDRESS = ir.IntType(8).as_pointer()


def register(
    function: Callable[..., Any], signature_for: Callable[..., Signature], generate: Generator
) -> None:
    @functools.wraps(function)
    def typer(*arguments: types.Type) -> Signature:
        return signature_for(*arguments)

    type_callable(function)(lambda _: typer)
    lower_builtin(function, types.VarArg(types.Any))(generate)


def implements(
    function: Callable[..., Any], signature_for: Callable[..., Signature]
) -> Callable[[Generator], Generator]:
    """In compiled code, the decorated generator's instructions take the place of `function`."""

    def decorate(generate: Generator) -> Generator:
        register(function, signature_for, generate)
        return generate

    return decorate


def call_external(
    builder: ir.IRBuilder, name: str, result: ir.Type, *arguments: ir.Value, n_fixed: int | None = None
) -> ir.Value:
    """Call a function of C's or LLVM's. If it takes any number of arguments, `n_fixed` of them are named."""
    if name not in builder.module.globals:
        parameters = [argument.type for argument in arguments[:n_fixed]]
        ir.Function(builder.module, ir.FunctionType(result, parameters, var_arg=n_fixed is not None), name)
    return builder.call(builder.module.globals[name], arguments)


def allocate(builder: ir.IRBuilder, kind: ir.Type) -> ir.Value:
    """A place on the stack: one for the whole function, even from within a loop."""
    with builder.goto_entry_block():
        return builder.alloca(kind)


def items_of(builder: ir.IRBuilder, items: ir.Value) -> list[ir.Value]:
    """Those of a tuple."""
    return [builder.extract_value(items, index) for index in range(len(items.type.elements))]
