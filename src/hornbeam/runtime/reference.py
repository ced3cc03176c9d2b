"""Passing a named tuple to compiled routines by address.

Numba passes a tuple of arrays by value, seven words or more an array. For a workspace of twenty arrays
that makes each call slow to run and very slow to compile.
"""

from typing import TypeVar

Fields = TypeVar("Fields", bound=tuple)


def by_reference(fields: Fields) -> Fields:
    """A handle that reads like the named tuple, valid until the calling kernel returns."""
    return fields
