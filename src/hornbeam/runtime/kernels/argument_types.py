"""What the compiler must know of a kernel's arguments. Each distinct answer has its own machine code."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hornbeam.runtime.reference import fixed_fields


class ArrayType(NamedTuple):
    dtype: np.dtype
    ndim: int
    layout: str  # Contiguous by rows, "C"; by columns, "F"; or neither, "A".


class TupleType(NamedTuple):
    kind: type
    fields: tuple[str, ...]
    items: tuple["ArgumentType", ...]
    fixed: tuple[tuple[str, object], ...]  # See `runtime.reference`.


ArgumentType = ArrayType | TupleType | np.dtype | None


def type_of(value: object) -> ArgumentType:
    if value is None:
        return None
    if isinstance(value, np.ndarray):
        layout = "C" if value.flags.c_contiguous else "F" if value.flags.f_contiguous else "A"
        return ArrayType(value.dtype, value.ndim, layout)
    if isinstance(value, tuple):
        fixed = tuple(fixed_fields(type(value)).items())
        return TupleType(type(value), getattr(value, "_fields", ()), tuple(map(type_of, value)), fixed)
    if isinstance(value, np.bool_ | np.integer | np.floating | np.void):
        return value.dtype
    for kind, dtype in [(bool, np.bool_), (int, np.int64), (float, np.float64)]:
        if isinstance(value, kind):
            return np.dtype(dtype)
    raise TypeError(f"A kernel takes arrays, records, numbers, None and tuples, not {type(value).__name__}.")


def classes_and_dtypes(value: object) -> Iterator[object]:
    """What an entry point compares with later arguments, in the order in which it reads them."""
    yield type(value)
    if isinstance(value, np.ndarray | np.void):
        yield value.dtype
    elif isinstance(value, tuple):
        for item in value:
            yield from classes_and_dtypes(item)
