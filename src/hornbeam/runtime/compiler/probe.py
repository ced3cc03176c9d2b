"""Whether this version of Numba has its internals where we expect them."""

import functools
import warnings

import numba

from hornbeam.runtime.kernels.argument_types import type_of
from hornbeam.runtime.kernels.registry import Routine


def _callee(number: int) -> int:
    return number


def _caller(number: int) -> int:
    while number > 0:
        number -= _callee(number)
    return number


@functools.cache
def internals_work() -> bool:
    try:
        from hornbeam.runtime.compiler import internals

        internals.register_routine(_callee, Routine(_callee, force_inline=True, module_lines=[]))
        internals.translate_kernel(_caller, type_of((1,)), "probe")
    except Exception as error:
        message = f"Hornbeam compiles slowly with Numba {numba.__version__}: {error!r}."
        warnings.warn(f"{message} A newer Hornbeam or an older Numba will be quicker.", stacklevel=2)
        return False
    return True
