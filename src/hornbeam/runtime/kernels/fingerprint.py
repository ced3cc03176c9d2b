"""A digest of all that a kernel's machine code follows from.

That is its argument types, the compiler's source, and the source and constants of each function that it
reaches. Paths and the versions of Python and Numba are left out, so that one wheel serves them all.
"""

import dataclasses
import enum
import functools
import hashlib
import importlib.resources
import itertools
import marshal
import platform
import sys
from collections.abc import Callable, Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from hornbeam.runtime.kernels.argument_types import ArgumentType
from hornbeam.runtime.kernels.registry import ROUTINES, Routine
from hornbeam.runtime.kernels.switches import checks_bounds


def fingerprint(function: Callable[..., Any], argument_types: ArgumentType) -> str:
    system = (sys.platform, platform.machine(), object.__basicsize__)
    parts = (system, checks_bounds(), _compiler_digest(), _digest(function), argument_types)
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


@functools.cache
def _compiler_digest() -> str:
    folder = importlib.resources.files("hornbeam.runtime") / "compiler"
    sources = sorted(file.read_bytes() for file in folder.iterdir() if file.name.endswith(".py"))
    return hashlib.sha256(b"".join(sources)).hexdigest()


@functools.cache
def _digest(function: Callable[..., Any]) -> str:
    """Of one routine and all that it calls."""
    reached = {ROUTINES[function].function}
    waiting = list(reached)
    while waiting:
        callees = set(_description(waiting.pop())[1])
        waiting += callees - reached
        reached |= callees
    descriptions = sorted(_description(routine)[0] for routine in reached)
    return hashlib.sha256(repr((_name(function), descriptions)).encode()).hexdigest()


@functools.cache
def _description(function: FunctionType) -> tuple[str, list[Callable[..., Any]]]:
    """A digest of a routine's own source and of the values that it names; and the routines among those."""
    callees: list[Callable[..., Any]] = []
    names = sorted(set(_names_in(function.__code__)))

    def describe(value: object) -> object:
        if isinstance(value, FunctionType) and value in ROUTINES:
            callees.append(ROUTINES[value].function)
            return _name(value)
        if isinstance(value, ModuleType) and value.__name__.partition(".")[0] == "hornbeam":
            members = {name: vars(value)[name] for name in names if name in vars(value)}
            return [(name, describe(item)) for name, item in members.items() if type(item) is not ModuleType]
        return [describe(item) for item in value] if type(value) is tuple else _describe_constant(value)

    named = [(name, describe(function.__globals__[name])) for name in names if name in function.__globals__]
    enclosed = [describe(cell.cell_contents) for cell in function.__closure__ or ()]
    parts = (_name(function), _source(ROUTINES[function]), named, enclosed, describe(function.__defaults__))
    return hashlib.sha256(repr(parts).encode()).hexdigest(), callees


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)


def _source(routine: Routine) -> str | bytes:
    """From the decorator to the next line that is not indented."""
    code = routine.function.__code__
    if not routine.module_lines or code.co_name == "<lambda>":  # It has no lines, or may share them.
        return marshal.dumps(code)
    last = max(line or 0 for _, _, line in code.co_lines())
    rest = itertools.takewhile(lambda line: line[0] in " )\n", routine.module_lines[last:])
    return "".join([*routine.module_lines[code.co_firstlineno - 1 : last], *rest]).rstrip()


def _describe_constant(value: Any) -> object:
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, value.tobytes()
    if isinstance(value, enum.EnumMeta):
        return [(name, member.value) for name, member in value.__members__.items()]  # type: ignore[var-annotated]
    if isinstance(value, type) and issubclass(value, tuple):
        return _name(value), getattr(value, "_fields", ()), getattr(value, "_field_defaults", {})
    if isinstance(value, int | float | str | bytes | tuple | enum.Enum | np.generic | np.dtype | None):
        return value
    if dataclasses.is_dataclass(value) and callable(value):  # Such as `memory.ArrayAt`.
        return value
    return _name(value)


def _name(value: object) -> str:
    """NumPy's versions differ in which modules their functions claim, so only our own are named with one."""
    module = getattr(value, "__module__", None) or ""
    name = getattr(value, "__name__", type(value).__name__)
    return f"{module}.{name}" if module.startswith("hornbeam") else name
