"""From a kernel's Python to machine code. Nothing else imports Numba, and a kernel on disk does not need this.

Numba translates each routine to LLVM's language (`internals`), with our own operations (`lanes`, `simd`,
`memory`, `bits`, `calls`, `references`). The kernel gets a function that Python can call (`entry_point`).
LLVM then optimises the whole, once for each family of processors (`optimiser`).
"""

import contextlib
import gc
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numba
from numba.extending import overload

from hornbeam.runtime.compiler import bits, calls, lanes, memory, references, simd  # noqa: F401 (They register themselves.)
from hornbeam.runtime.compiler.optimiser import to_machine_code
from hornbeam.runtime.compiler.probe import internals_work as internals_work
from hornbeam.runtime.kernels.argument_types import ArgumentType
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
    """Without Numba's internals, which takes several times as long and keeps nothing on disk."""
    options = {"error_model": "numpy", "_nrt": False}
    for called_as, routine in _new_routines():
        own_options = options | {"forceinline": routine.force_inline}
        overload(called_as, jit_options=own_options, strict=False)(_always(routine.function))
    compiled = numba.njit(function, nogil=True, **options)
    return lambda arguments: compiled(*arguments)


def load_numbas_helpers() -> None:
    """Numba tells LLVM where its C functions are when it first compiles."""
    numba.njit(lambda: None)()


def _new_routines() -> Iterator[tuple[Callable[..., Any], Routine]]:
    for called_as, routine in list(ROUTINES.items()):
        if called_as not in _registered:
            yield called_as, routine
            _registered.add(called_as)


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
