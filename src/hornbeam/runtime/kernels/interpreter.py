"""Running kernels as plain Python, with the arithmetic that they have when compiled.

Compiled code widens every integer that it reads to 64 bits, and cuts one to size as it writes it. NumPy would
overflow in 8 bits, or turn a sum of signed and unsigned into a float. So kernels get arrays that hand out
64-bit integers, and records whose fields are attributes.
"""

import functools
import operator
from collections.abc import Callable, Iterator
from typing import Any, Self

import numpy as np

_WORD = 2**64


def _wrapping(operation: Callable[[Any, Any], Any], shifts: bool = False) -> tuple[Callable[..., Any], ...]:
    def apply(a: Any, b: Any) -> Any:
        if not (isinstance(a, int | np.integer) and isinstance(b, int | np.integer)):
            return operation(*(int(item) if isinstance(item, _Integer) else item for item in (a, b)))
        stays_unsigned = isinstance(a, Unsigned) and (shifts or isinstance(b, Unsigned))
        return (Unsigned if stays_unsigned else Signed)(operation(int(a), int(b)))

    return apply, lambda a, b: apply(b, a)


class _Integer(int):
    """Of 64 bits, which wrap around. A signed and an unsigned one give a signed one."""

    least: int

    def __new__(cls, number: float) -> Self:
        return super().__new__(cls, (int(number) - cls.least) % _WORD + cls.least)

    def __invert__(self) -> Self:
        return type(self)(~int(self))

    def view(self, dtype: type) -> Any:
        """The low bits as another type."""
        return np.uint64(Unsigned(self)).astype(f"u{np.dtype(dtype).itemsize}").view(dtype)

    __add__, __radd__ = _wrapping(operator.add)
    __sub__, __rsub__ = _wrapping(operator.sub)
    __mul__, __rmul__ = _wrapping(operator.mul)
    __floordiv__, __rfloordiv__ = _wrapping(operator.floordiv)
    __mod__, __rmod__ = _wrapping(operator.mod)
    __and__, __rand__ = _wrapping(operator.and_)
    __or__, __ror__ = _wrapping(operator.or_)
    __xor__, __rxor__ = _wrapping(operator.xor)
    __lshift__, __rlshift__ = _wrapping(operator.lshift, shifts=True)
    __rshift__, __rrshift__ = _wrapping(operator.rshift, shifts=True)


class Signed(_Integer):
    least = -(2**63)


class Unsigned(_Integer):
    least = 0


def low_half(number: float) -> Unsigned:
    return Unsigned(int(number) % 2**32)


class _Array(np.ndarray):
    def __getitem__(self, index: Any) -> Any:
        return as_kernels_see(super().__getitem__(index))

    def __setitem__(self, index: Any, value: Any) -> None:
        super().__setitem__(index, _cut_to_size(value, self.dtype))

    def __iter__(self) -> Iterator[Any]:
        return (self[index] for index in range(len(self)))


class _Record:
    _item: np.void

    def __init__(self, item: np.void) -> None:
        vars(self)["_item"] = item

    def __getattr__(self, name: str) -> Any:
        return as_kernels_see(self._item[name])

    def __setattr__(self, name: str, value: Any) -> None:
        self._item[name] = _cut_to_size(value, self._item.dtype[name])

    def __repr__(self) -> str:
        return repr(self._item)


def _cut_to_size(value: Any, dtype: np.dtype) -> Any:
    if isinstance(value, _Record):
        return value._item
    if dtype.kind in "iu" and not isinstance(value, np.ndarray):
        return np.asarray(value if isinstance(value, float) else int(Signed(value))).astype(dtype)
    return value


def as_kernels_see(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.view(_Array)
    if isinstance(value, np.void):
        return _Record(value)
    if isinstance(value, np.integer):
        return (Unsigned if isinstance(value, np.unsignedinteger) else Signed)(int(value))
    if isinstance(value, np.bool_):
        return bool(value)
    if isinstance(value, float):
        return np.float64(value)  # Which can be divided by zero.
    return _map_tuple(as_kernels_see, value) if isinstance(value, tuple) else value


def _as_python_sees(value: Any) -> Any:
    if isinstance(value, tuple):
        return _map_tuple(_as_python_sees, value)
    if isinstance(value, np.generic):
        return value.item()
    return int(value) if isinstance(value, _Integer) else value


def _map_tuple(function: Callable[[Any], Any], items: tuple[Any, ...]) -> tuple[Any, ...]:
    return getattr(items, "_make", tuple)(map(function, items))


def interpret(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        named = {name: as_kernels_see(value) for name, value in keywords.items()}
        with np.errstate(all="ignore"):
            return _as_python_sees(function(*as_kernels_see(arguments), **named))

    return call
