"""From a kernel and its arguments to a built-in function that runs its machine code."""

import contextlib
import ctypes
import functools
import pickle
import re
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NoReturn

from hornbeam.runtime.kernels import cache
from hornbeam.runtime.kernels.argument_types import ArgumentType, classes_and_dtypes, type_of
from hornbeam.runtime.kernels.fingerprint import fingerprint
from hornbeam.runtime.kernels.processors import Family, usable_families
from hornbeam.runtime.progress import announce_compiling

if TYPE_CHECKING:
    from llvmlite.binding import ExecutionEngine

EntryPoint = Callable[[tuple[Any, ...]], Any]
"""Runs a kernel on a tuple of arguments, or returns NotImplemented if they are of other types than its own."""


class _MethodDefinition(ctypes.Structure):
    """CPython's PyMethodDef."""

    _fields_ = (
        ("name", ctypes.c_char_p),
        ("address", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )


_ONE_ARGUMENT = 8  # METH_O
_new_builtin = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p)(
    ("PyCFunction_NewEx", ctypes.pythonapi)
)
_lock = threading.RLock()
_loaded: dict[str, _MethodDefinition] = {}
_required_families: list[Family] = []


def load_entry_point(function: Callable[..., Any], arguments: tuple[Any, ...]) -> EntryPoint:
    argument_types = type_of(arguments)
    symbol = re.sub(r"\W", "", function.__name__) + "_" + fingerprint(function, argument_types)
    with _lock:
        if symbol not in _loaded:
            code = _read_or_compile(function, argument_types, symbol)
            if not isinstance(code, cache.MachineCode):
                return code
            _loaded[symbol] = _MethodDefinition(b"kernel", _link(code, symbol), _ONE_ARGUMENT, None)
    constants = (NotImplemented, _raise, *classes_and_dtypes(arguments))  # See `compiler.entry_point`.
    return _new_builtin(ctypes.addressof(_loaded[symbol]), constants, None)


@contextlib.contextmanager
def compiling_for(families: Sequence[Family]) -> Iterator[None]:
    """Within the block, each kernel that is loaded also gets machine code on disk for all these families."""
    _required_families[:] = families
    try:
        yield
    finally:
        _required_families.clear()


def _read_or_compile(
    function: Callable[..., Any], argument_types: ArgumentType, symbol: str
) -> cache.MachineCode | EntryPoint:
    """The fastest code on disk that this processor runs, unless it must be compiled first."""
    on_disk = (cache.read(_file_name(symbol, family)) for family in usable_families())
    found = next(filter(None, on_disk), None)
    missing = [family for family in _required_families if not cache.read(_file_name(symbol, family))]
    if not found and not set(missing) & set(usable_families()):
        missing.append(usable_families()[0])
    if found and not missing:
        return found
    announce_compiling()
    from hornbeam.runtime import compiler

    if not compiler.internals_work():
        return found or compiler.compile_plainly(function)
    compiled = compiler.compile_kernel(function, argument_types, symbol, missing)
    for family, code in compiled.items():
        if not cache.write(_file_name(symbol, family), code) and _required_families:
            raise OSError("No folder for compiled kernels is writable. Set NUMBA_CACHE_DIR to one that is.")
    return found or next(compiled[family] for family in usable_families() if family in compiled)


def _file_name(symbol: str, family: Family) -> str:
    return f"{symbol.lstrip('_')}.{family.name}.gz"


def _link(code: cache.MachineCode, symbol: str) -> int:
    """Put machine code in memory, and return the address of its entry point."""
    import llvmlite.binding as llvm

    engine = _engine()
    if not all(map(llvm.address_of_symbol, code.imports)):  # Some of `math` is in Numba's C helpers.
        from hornbeam.runtime import compiler

        compiler.load_numbas_helpers()
    engine.add_object_file(llvm.ObjectFileRef.from_data(code.object_file))
    engine.finalize_object()
    return engine.get_function_address(symbol)


@functools.cache
def _engine() -> "ExecutionEngine":
    """Our own, so that our names never meet those of the user's Numba functions."""
    import llvmlite.binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(jit=True)
    return llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)


def _raise(pickled: bytes) -> NoReturn:
    """Numba compiles a `raise` into a constant that describes it."""
    kind, arguments, _ = pickle.loads(pickled)
    raise kind(*arguments or ())
