"""Passing a named tuple to compiled routines by address.

Numba passes a tuple of arrays by value, seven words or more an array. For a workspace of twenty arrays
that makes each call slow to run and very slow to compile.

A subclass of the tuple may have a dict `fixed`, of values that some fields are known to hold, such as
`{"n_outputs": 1, "rules.l2": 0.0}`. A kernel that is given one is compiled apart, without the code for other values.
"""

import functools
import operator
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

Fields = TypeVar("Fields", bound=tuple)


def by_reference(fields: Fields) -> Fields:
    """A handle that reads like the named tuple, valid until the calling kernel returns."""
    return fields


def fixed_fields(kind: type) -> Mapping[str, object]:
    return getattr(kind, "fixed", {})


def specialise(fields: Fields, kind: type[Fields]) -> Fields:
    """The tuple as that subclass, if it holds the fixed values. Otherwise as it is."""
    read, values = _fixed_reader(kind)
    return tuple.__new__(kind, fields) if read(fields) == values else fields


@functools.cache
def _fixed_reader(kind: type) -> tuple[Callable[[Any], object], object]:
    fixed = fixed_fields(kind)
    return operator.attrgetter(*fixed), tuple(fixed.values())
