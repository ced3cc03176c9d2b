"""Compiling a function only as part of the kernels that call it.

Numba optimises every function and emits its machine code, and then does both again inside each caller.
For the grower, whose calls nest eight deep, that would take most of the first run's time.
"""

import functools
from collections.abc import Callable
from typing import Any

from numba import types
from numba.core import compiler, typing
from numba.core.codegen import JITCodeLibrary
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin

_SKIPPED_PASSES = {"inline_closure_likes", "inline_inlinables", "inline_overloads", "nopython_rewrites"}


class LeanCompiler(compiler.CompilerBase):
    """Numba's usual passes, less those for closures and array expressions, which kernels do not have."""

    def define_pipelines(self) -> list[Any]:
        pipeline = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        pipeline.passes = [step for step in pipeline.passes if step[0].name() not in _SKIPPED_PASSES]
        pipeline.finalize()
        return [pipeline]


class _LinkOnly(JITCodeLibrary):
    """A function's own code, and a list of those that it needs, which only the kernel links in."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.needs: dict[Any, None] = {}

    def add_linking_library(self, library: Any) -> None:
        self.needs[library] = None

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


def link_into_callers(function: Callable[..., Any], force_inline: bool) -> None:
    """Make `function` callable from compiled code, with positional arguments."""

    @functools.cache
    def translate(arguments: tuple[Any, ...]) -> Any:
        flags = compiler.Flags()
        flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
        flags.nrt, flags.error_model, flags.forceinline = False, "numpy", force_inline
        contexts = cpu_target.typing_context, cpu_target.target_context
        library = _LinkOnly(cpu_target.target_context.codegen(), function.__name__)
        return compiler.compile_extra(*contexts, function, arguments, None, flags, {}, library, LeanCompiler)

    class Signature(AbstractTemplate):
        key = function

        def generic(self, arguments: Any, _: Any) -> Any:
            plain = tuple(map(types.unliteral, arguments))
            return typing.signature(translate(plain).signature.return_type, *plain)

    infer_global(function, types.Function(Signature))

    @lower_builtin(function, types.VarArg(types.Any))
    def call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        translated = translate(signature.args)
        context.add_linking_libs([translated.library, *translated.library.needs])
        return context.call_internal(builder, translated.fndesc, signature, arguments)
