"""The one module that reaches past Numba's interface for extensions, to make its compiler do less.

Left to itself, Numba optimises each function and emits its machine code, and does both again inside each
caller. For the grower, whose calls nest eight deep, that triples the time. Here it only translates, and leaves out
the work of counting references, which saves a quarter of what remains.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import llvmlite.binding as llvm
from llvmlite import ir
from numba import config, types
from numba.core import callconv, compiler, lowering, typed_passes, typing, untyped_passes
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler_lock import global_compiler_lock
from numba.core.compiler_machinery import PassManager, register_pass
from numba.core.registry import cpu_target
from numba.core.typing.templates import AttributeTemplate
from numba.extending import infer_getattr

from hornbeam.runtime.compiler.entry_point import Outcome, build_entry_point, numba_type
from hornbeam.runtime.compiler.operations import Context, Signature, register
from hornbeam.runtime.compiler.optimiser import simplify
from hornbeam.runtime.compiler.references import Reference, take_address
from hornbeam.runtime.kernels.argument_types import ArgumentType
from hornbeam.runtime.kernels.registry import Routine
from hornbeam.runtime.kernels.switches import checks_bounds
from hornbeam.runtime.reference import by_reference, fixed_fields

_NEEDLESS_PASSES = {
    untyped_passes.IRProcessing,  # Later passes repeat it.
    untyped_passes.InlineClosureLikes,  # Kernels have no closures,
    typed_passes.NopythonRewrites,  # no array expressions,
    typed_passes.IRLegalization,  # and nothing to free.
}


@infer_getattr
class _ReferenceFields(AttributeTemplate):
    key = Reference

    def generic_resolve(self, reference: Reference, name: str) -> types.Type | None:
        return reference.field_type(name)


register(
    by_reference, lambda fields: Reference(fields, fixed_fields(fields.instance_class))(fields), take_address
)


class _Typing(typing.Context):
    """Remembers the signature of each call, which inference asks for again in each of its rounds."""

    def init(self) -> None:
        self._signatures: dict[object, Signature] = {}

    def resolve_function_type(
        self, function: object, arguments: Sequence[object], keywords: dict[str, types.Type]
    ) -> Signature:
        if keywords or not all(isinstance(argument, types.Type) for argument in arguments):
            return super().resolve_function_type(function, arguments, keywords)
        call = (function, *arguments)
        if call not in self._signatures:
            self._signatures[call] = super().resolve_function_type(function, arguments, keywords)
        return self._signatures[call]


class _Lowering(lowering.Lower):
    """A variable that is assigned once is just its value. Numba would keep it in memory, for LLVM to undo."""

    def init(self) -> None:
        self._values: dict[str, ir.Value] = {}

    def storevar(self, value: ir.Value, name: str, argidx: int | None = None) -> None:
        if len(self.func_ir._definitions[name]) == 1 and name not in self.varmap:
            self._values[name] = value
        else:
            self.builder.store(value, self.getvar(name))

    def loadvar(self, name: str) -> ir.Value:
        return self._values[name] if name in self._values else self.builder.load(self.getvar(name))

    def getvar(self, name: str) -> ir.Value:
        if name not in self.varmap:
            kind = self.context.get_value_type(self.typeof(name))
            with self.builder.goto_entry_block():
                self.varmap[name] = self.builder.alloca(kind)
                self.builder.store(kind(None), self.varmap[name])
        return self.varmap[name]


@register_pass(mutates_CFG=True, analysis_only=False)
class _LoweringPass(typed_passes.NativeLowering):
    _name = "hornbeam_lowering"
    lowering_class = _Lowering


class _Pipeline(compiler.CompilerBase):
    def define_pipelines(self) -> list[PassManager]:
        manager = PassManager("hornbeam")
        for step, _ in compiler.DefaultPassBuilder.define_nopython_pipeline(self.state).passes:
            if step not in _NEEDLESS_PASSES:
                manager.add_pass(_LoweringPass if step is typed_passes.NativeLowering else step)
        manager.finalize()
        return [manager]


class _Translation(JITCodeLibrary):
    """A function's own code, with no machine code, and a list of all the libraries that it needs."""

    def __init__(self, name: str) -> None:
        super().__init__(cpu_target.target_context.codegen(), name)
        self.needs: dict[JITCodeLibrary, None] = {}

    def add_linking_library(self, library: JITCodeLibrary) -> None:
        """Each goes after all its callers: the linker drops a function that nothing has called so far."""
        for needed in [library, *getattr(library, "needs", ())]:
            self.needs.pop(needed, None)
            self.needs[needed] = None

    def _optimize_functions(self, module: llvm.ModuleRef) -> None:
        simplify(module)

    def finalize(self) -> None:
        self._finalized = True


_CONTEXTS = (_Typing(), cpu_target.target_context)


@functools.cache
def _translate(
    function: Callable[..., Any], arguments: tuple[types.Type, ...], force_inline: bool, boundscheck: bool
) -> compiler.CompileResult:
    flags = compiler.Flags()
    flags.no_compile = True
    flags.no_cpython_wrapper = True
    flags.no_cfunc_wrapper = True
    flags.nrt = False
    flags.error_model = "numpy"
    flags.forceinline = force_inline
    flags.boundscheck = boundscheck
    library = _Translation(function.__name__)
    return compiler.compile_extra(*_CONTEXTS, function, arguments, None, flags, {}, library, _Pipeline)


def register_routine(called_as: Callable[..., Any], routine: Routine) -> None:
    """Make a function callable from compiled code, as a part of each kernel that calls it."""

    def translated(arguments: tuple[types.Type, ...]) -> compiler.CompileResult:
        plain = tuple(map(types.unliteral, arguments))
        return _translate(routine.function, plain, routine.force_inline, checks_bounds())

    def call(
        context: Context, builder: ir.IRBuilder, signature: Signature, arguments: Sequence[ir.Value]
    ) -> ir.Value:
        callee = translated(signature.args)
        context.add_linking_libs([callee.library])
        return context.call_internal(builder, callee.fndesc, signature, arguments)

    register(called_as, lambda *arguments: translated(arguments).signature, call)


@global_compiler_lock
def translate_kernel(
    function: Callable[..., Any], argument_types: ArgumentType, symbol: str
) -> llvm.ModuleRef:
    """One module, to be optimised as a whole, of a kernel, all that it calls, and its entry point."""
    config.reload_config()
    kernel = _translate(function, tuple(numba_type(argument_types)), False, checks_bounds())
    context = kernel.target_context

    def call(builder: ir.IRBuilder, arguments: list[ir.Value]) -> Outcome:
        callee = context.declare_function(builder.module, kernel.fndesc)
        returned = kernel.signature.return_type
        status, value = context.call_conv.call_function(
            builder, callee, returned, kernel.signature.args, arguments, attrs=("noinline",)
        )

        def describe_error() -> tuple[ir.Value, ir.Value]:
            error = builder.load(status.excinfoptr)
            pickled = builder.extract_value(error, callconv.PICKLE_BUF_IDX)
            return pickled, builder.extract_value(error, callconv.PICKLE_BUFSZ_IDX)

        return Outcome(status.is_error, describe_error, value, returned)

    entry_point = context.create_module(symbol)
    with context.push_code_library(kernel.library):
        build_entry_point(context, entry_point, symbol, argument_types, call)
    module = llvm.parse_assembly(str(entry_point))
    for library in [kernel.library, *kernel.library.needs]:
        module.link_in(library._get_module_for_linking(), preserve=True)
    module.verify()
    return module
