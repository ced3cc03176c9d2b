"""The library's errors in the command line's terms.

The library says X and y, names parameters, and counts rows from 0. A person at a shell has a table, a target
and flags, and sees rows numbered as a spreadsheet numbers them.
"""

import contextlib
import re
from collections.abc import Iterator

import polars as pl

from hornbeam.cli.options import flag_name
from hornbeam.parameters.catalogue import ESTIMATORS
from hornbeam.parameters.declare import declarations

_PARAMETERS = {name for _, group in ESTIMATORS.values() for name in declarations(group)}
_PHRASES = {
    "X": "the table",
    "use a regressor": "use --task regression",
    "a deeper estimator": "a greater --max-depth",
    "Unknown label type: continuous. ": "",
}
_TERMS = re.compile(
    r"""(?<!\w)(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""  # Quoted text is the person's own, and stays.
    rf"|(?P<word>\b[Rr]ow )(?P<row>\d+)|\b(?:{'|'.join(map(re.escape, _PHRASES))}|y)\b"
    r"|(?P<name>\b[a-z][a-z\d]*(?:(?:_[a-z]+)+|(?==)))(?:=(?P<value>True|False|[\d.]*\d))?"
)


@contextlib.contextmanager
def reworded(row_numbers: pl.Series, target: str = "") -> Iterator[None]:
    """For calls to the library on rows that have these numbers in their file."""

    def reword(term: re.Match[str]) -> str:
        if term["row"] and int(term["row"]) < len(row_numbers):
            return f"{term['word']}{row_numbers[int(term['row'])]}"
        if term["name"] in _PARAMETERS:
            return f"{flag_name(term['name'])} {(term['value'] or '').lower()}".rstrip()
        return f"the target {target!r}" if term[0] == "y" else _PHRASES.get(term[0], term[0])

    try:
        yield
    except ValueError as error:
        message = _TERMS.sub(reword, str(error))
        raise ValueError(message[:1].upper() + message[1:]) from error
