"""The library's errors in the command line's terms.

The library says X and y, names parameters, and counts rows from 0. A person at a shell has a table, a target
and flags, and sees rows numbered as a spreadsheet numbers them.
"""

import contextlib
import shlex
from collections.abc import Iterator
from typing import TYPE_CHECKING

from hornbeam.cli.options import flag_name
from hornbeam.runtime.errors import InputError, Parameter, Phrase, Row, Setting, Term

if TYPE_CHECKING:
    import polars as pl


def in_shell_terms(error: Exception, row_numbers: "pl.Series | None" = None, target: str = "") -> str:
    def word(term: Term) -> str:
        match term:
            case Row(number, in_file=False) if row_numbers is not None:
                return f"row {row_numbers[number]}"
            case Parameter("X"):
                return "the table"
            case Parameter("y"):
                return f"the target {target!r}" if target else "the target"
            case Setting("header_row", 0):
                return "--no-header"
            case Setting("keep_grown", True):
                return "--keep-grown"
            case Setting(name, value) if value is not ...:
                return f"{flag_name(name)} {_typed(value)}"
            case Parameter(name):
                return flag_name(name)
            case Phrase():
                return term.command_line
        return str(term)

    return error.worded(word) if isinstance(error, InputError) else str(error)


@contextlib.contextmanager
def reworded(row_numbers: "pl.Series | None", target: str = "") -> Iterator[None]:
    """For calls to the library on rows that have these numbers in their file."""
    try:
        yield
    except InputError as error:
        raise ValueError(in_shell_terms(error, row_numbers, target)) from error


def _typed(value: object) -> str:
    """A value as it follows its flag."""
    if isinstance(value, list | tuple):
        return shlex.quote(",".join(map(str, value)))
    return str(value).lower() if value is None or isinstance(value, bool) else shlex.quote(str(value))
