"""The decorators that all compiled code uses.

Python allocates and kernels loop: compiled code runs without Numba's memory manager, so it counts no
references and cannot create an array. It also runs without the GIL and checks no bounds, unless
NUMBA_BOUNDSCHECK is set.
"""

import contextlib
import functools
import gc
import hashlib
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import caching, event

from hornbeam.runtime.linking import LeanCompiler, link_into_callers

Function = TypeVar("Function", bound=Callable[..., Any])

Record = Any
"""One element of a structured array. Compiled code reads and writes its fields as attributes."""

signed: Any = np.int64
unsigned: Any = np.uint64
"""Casts for compiled code. An unsigned index skips the test for counting from the end."""

_ROOT = Path(__file__).parents[2]


def kernel(function: Function) -> Function:
    """Compile, on first use, a function that Python calls, and keep the machine code on disk."""
    # Numba checks only the kernel's own file for changes, but names its cache files after the function.
    function.__qualname__ += "_" + _fingerprint(function.__module__)
    compiled = numba.njit(
        nogil=True, error_model="numpy", _nrt=False, no_cfunc_wrapper=True, pipeline_class=LeanCompiler
    )(function)
    with contextlib.suppress(RuntimeError):  # No folder is writable: compile in each process.
        compiled._cache = _Cache(function)
    return cast(Function, compiled)


def kernel_of_one_signature(function: Function) -> Function:
    """A kernel whose arguments always have the same types, which are therefore looked at only once.

    For a workspace of thirty arrays, looking takes as long as growing a small tree. With bounds checks on,
    the promise is checked.
    """
    compiled: Any = kernel(function)
    entry_point = None

    def call(*arguments: Any) -> Any:
        nonlocal entry_point
        if entry_point and not numba.config.BOUNDSCHECK:
            return entry_point(*arguments)
        result = compiled(*arguments)
        (entry_point,) = (overload.entry_point for overload in compiled.overloads.values())
        return result

    return cast(Function, call)


class _Cache(caching.FunctionCache):
    def load_overload(self, signature: Any, context: Any) -> Any:
        """Without first importing all that Numba can compile, which takes longer than a small fit."""
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


def routine(function: Function) -> Function:
    """Let kernels call a function."""
    link_into_callers(function, force_inline=False)
    return function


def inline(function: Function) -> Function:
    """Let kernels call a function that belongs inside their loops."""
    link_into_callers(function, force_inline=True)
    return function


@functools.cache
def _sources(module: str) -> frozenset[bytes]:
    """The text of a module and of each of our modules that it imports, directly or not."""
    path = _ROOT.joinpath(*module.split(".")).with_suffix(".py")
    text = path.read_bytes() if path.exists() else b""  # Kernels import names, never a package's modules.
    imported = re.findall(rb"^from (hornbeam[\w.]*) import", text, re.MULTILINE)
    return frozenset([text]).union(*(_sources(name.decode()) for name in imported))


@functools.cache
def _fingerprint(module: str) -> str:
    parts = [*sorted(_sources(module)), b"checked" if numba.config.BOUNDSCHECK else b""]
    return hashlib.sha256(b"".join(parts)).hexdigest()[:12]


class _Compiling(event.Listener):
    """Tells a person at a terminal, once, why the first run is slow."""

    def __init__(self) -> None:
        self._told = False
        self._was_collecting: list[bool] = []

    def on_start(self, started: Any) -> None:
        self._was_collecting.append(gc.isenabled())
        if not started.data["dispatcher"].py_func.__module__.startswith("hornbeam."):
            return
        gc.disable()  # Collecting would make compiling a fifth slower.
        if not self._told and sys.stderr is not None and sys.stderr.isatty():
            self._told = True
            print("hornbeam: compiling for this machine; later runs start at once.", file=sys.stderr)

    def on_end(self, ended: Any) -> None:
        if self._was_collecting and self._was_collecting.pop():
            gc.enable()


event.register("numba:compile", _Compiling())
