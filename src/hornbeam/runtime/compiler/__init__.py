"""From a kernel's Python to machine code. Nothing else imports Numba, and a kernel on disk does not need this.

Numba translates each routine to LLVM's language (`internals`), with our own operations (`lanes`, `simd`,
`memory`, `bits`, `calls`, `references`). The kernel gets a function that Python can call (`entry_point`).
LLVM then optimises the whole, once for each family of processors (`optimiser`).
"""

import contextlib
import functools
import gc
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numba
from numba.extending import overload

from hornbeam.runtime.compiler import bits, calls, lanes, memory, simd  # noqa: F401 (They register themselves.)
from hornbeam.runtime.compiler.optimiser import to_machine_code
from hornbeam.runtime.compiler.probe import internals_work as internals_work
from hornbeam.runtime.kernels.argument_types import ArgumentType
from hornbeam.runtime.kernels.cache import MachineCode
from hornbeam.runtime.kernels.processors import Family
from hornbeam.runtime.kernels.registry import ROUTINES, Routine
from hornbeam.runtime.reference import by_reference

_PLAIN_OPTIONS = {"error_model": "numpy", "_nrt": False}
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
    _overload(by_reference, by_reference, True)  # Tuples then go by value.
    for called_as, routine in _new_routines():
        _overload(called_as, routine.function, routine.force_inline)
    compiled = numba.njit(function, nogil=True, **_PLAIN_OPTIONS)
    return lambda arguments: compiled(*arguments)


def load_numbas_helpers() -> None:
    """Numba tells LLVM where its C functions are when it first compiles."""
    numba.njit(lambda: None)()


def _new_routines() -> Iterator[tuple[Callable[..., Any], Routine]]:
    for called_as, routine in list(ROUTINES.items()):
        if called_as not in _registered:
            yield called_as, routine
            _registered.add(called_as)


@functools.cache
def _overload(called_as: Callable[..., Any], function: Callable[..., Any], force_inline: bool) -> None:
    options = _PLAIN_OPTIONS | {"forceinline": force_inline}
    overload(called_as, jit_options=options, strict=False)(lambda *_: function)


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
