"""From a kernel's Python to machine code. Nothing else imports Numba, and a kernel on disk does not need this.

Numba translates each routine to LLVM's language (`internals`), with our own operations (`lanes`, `simd`,
`memory`, `bits`, `references`). The kernel gets a function that Python can call (`entry_point`). LLVM then optimises
the whole, once for each family of processors (`optimiser`).
"""

import contextlib
import functools
import gc
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numba
from numba.extending import overload

from hornbeam.runtime.compiler import bits, lanes, memory, references, simd  # noqa: F401 (They register themselves.)
from hornbeam.runtime.compiler.optimiser import to_machine_code
from hornbeam.runtime.kernels.argument_types import ArgumentType, type_of
from hornbeam.runtime.kernels.cache import MachineCode
from hornbeam.runtime.kernels.processors import Family
from hornbeam.runtime.kernels.registry import ROUTINES, Routine

_registered: set[Callable[..., Any]] = set()


def compile_kernel(
    function: Callable[..., Any], argument_types: ArgumentType, symbol: str, families: Sequence[Family]
) -> dict[Family, MachineCode]:
    """Machine code that stands alone: `symbol`, its entry point, is the only name that it shows."""
    from hornbeam.runtime.compiler import internals

    with _without_garbage_collection():
        for called_as, routine in _new_routines():
            internals.register_routine(called_as, routine)
        module = internals.translate_kernel(function, argument_types, symbol)
        return {family: to_machine_code(module, symbol, family) for family in families}


def compile_plainly(function: Callable[..., Any]) -> Callable[[tuple[Any, ...]], Any]:
    """By Numba's public interface alone, which takes several times as long and keeps nothing on disk."""
    for called_as, routine in _new_routines():
        options = {"error_model": "numpy", "forceinline": routine.force_inline}
        overload(called_as, jit_options=options, strict=False)(_always(routine.function))
    compiled = numba.njit(function, nogil=True, error_model="numpy")
    return lambda arguments: compiled(*arguments)


@functools.cache
def internals_work() -> bool:
    """Whether this version of Numba has its internals where we expect them."""

    def callee(number: int) -> int:
        return number

    def caller(number: int) -> int:
        return callee(number)

    try:
        from hornbeam.runtime.compiler import internals

        with _without_garbage_collection():
            internals.register_routine(callee, Routine(callee, force_inline=True, module_lines=[]))
            internals.translate_kernel(caller, type_of((1,)), "trial")
    except Exception as error:
        warnings.warn(
            f"Hornbeam compiles slowly with Numba {numba.__version__} ({error!r}). Upgrade Hornbeam if you can.",
            stacklevel=2,
        )
        return False
    return True


def load_numbas_helpers() -> None:
    """Numba tells LLVM where its C functions are when it first compiles."""
    numba.njit(lambda: None)()


def _new_routines() -> Iterator[tuple[Callable[..., Any], Routine]]:
    for called_as, routine in list(ROUTINES.items()):
        if called_as not in _registered:
            _registered.add(called_as)
            yield called_as, routine


def _always(function: Callable[..., Any]) -> Callable[..., Callable[..., Any]]:
    return lambda *_: function


@contextlib.contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """Collecting would make compiling a fifth slower."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
