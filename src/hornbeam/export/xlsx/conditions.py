"""A condition as a spreadsheet formula.

A spreadsheet's `=`, MATCH and COUNTIF ignore letter case, and the last two take * and ? for wildcards. So text is
only ever compared by EXACT. An empty cell equals both "" and 0, so a test of numbers asks about it first.
"""

import datetime as dt
import math
import re
from collections.abc import Sequence

from xlsxwriter.utility import xl_col_to_name

from hornbeam.data.schema import Column, Kind, Level
from hornbeam.model.conditions import Condition

ROW = "\0"
"""Stands for the row's number, in a formula that every row has."""

_DAY = 86_400e6  # In microseconds.
_DAYS_TO_1970 = 25_569
_FIRST_TRUE_DAY = 61  # Before March 1900, spreadsheets disagree on the date.
_MOST_WRITTEN_OUT = 4
_PLAIN_TEXT = re.compile(r"(?:[^\W_]|[ .,:+/&'<>=*?%-]){1,40}")


class Lists:
    """The columns of the sheet "Lists", for formulas to refer to."""

    def __init__(self) -> None:
        self.columns: dict[tuple[str, tuple[Level, ...]], int] = {}

    def range_of(self, title: str, values: Sequence[Level]) -> str:
        letters = xl_col_to_name(self.columns.setdefault((title, tuple(values)), len(self.columns)))
        return f"Lists!${letters}$2:${letters}${len(values) + 1}"


def cell_values(column: Column, codes: Sequence[int]) -> list[Level]:
    """Categories as a cell holds them: a date is a number of days."""
    if column.level_kind:
        return [column.level_times[code] / _DAY + _DAYS_TO_1970 for code in codes]
    return [column.levels[code] for code in codes]


def holds_text(column: Column) -> bool:
    return column.has_text and not column.level_kind


def formula_of(condition: Condition, cell: str, lists: Lists) -> str:
    """For a condition of `export.walk.splits_upward`, on the value in this cell."""
    is_missing = f'{cell}=""'
    is_present = f'{cell}<>""'
    if condition.only_missing:
        return is_missing if condition.missing else "FALSE"
    if condition.codes is None and condition.up_to != math.inf:
        test = _comparison(condition, cell)
    elif not condition.codes:
        return "TRUE" if condition.missing else is_present
    else:
        column = condition.column
        test = is_among(cell, column.name, cell_values(column, condition.codes), lists)
        test = f"NOT({test})" if condition.negated else test
        if holds_text(column) and condition.missing == condition.negated:  # An empty cell equals no text.
            return test
    return f"OR({is_missing},{test})" if condition.missing else f"AND({is_present},{test})"


def is_among(cell: str, title: str, values: Sequence[Level], lists: Lists) -> str:
    """A few plain values are written out. Any other text stays out of the formula, in a cell of its own."""
    is_text = any(isinstance(value, str) for value in values)
    is_plain = all(not isinstance(value, str) or _PLAIN_TEXT.fullmatch(value) for value in values)
    if len(values) > _MOST_WRITTEN_OUT or not is_plain:
        listed = lists.range_of(title, values)
        return f"SUMPRODUCT(--EXACT({cell},{listed}))>0" if is_text else f"SUMPRODUCT(--({cell}={listed}))>0"
    tests = [
        f'EXACT({cell},"{value}")' if isinstance(value, str) else f"{cell}={literal(value)}"
        for value in values
    ]
    return tests[0] if len(tests) == 1 else f"OR({','.join(tests)})"


def literal(number: float) -> str:
    if math.isinf(number):
        return "9.9E+307" if number > 0 else "-9.9E+307"
    return repr(number).removesuffix(".0").upper()


def _comparison(condition: Condition, cell: str) -> str:
    sign = "<=" if condition.above is None else ">"
    threshold = condition.threshold
    kind = condition.column.kind
    if kind is Kind.BOOLEAN:  # Or TRUE and FALSE would both be greater than any number.
        return f"N({cell}){sign}{literal(threshold)}"
    if kind.scale is Kind.NUMBER:
        return f"{cell}{sign}{literal(threshold)}"
    return f"{cell}{sign}{_time_limit(kind, threshold)}"


def _time_limit(kind: Kind, microseconds: float) -> str:
    """A cell's time is a rounded fraction of a day, good to a millisecond. So the limit lies between two of those."""
    if microseconds % (_DAY / 2) or kind is not Kind.DATE:
        microseconds = math.floor(microseconds / 1000) * 1000 + 500
    if kind in (Kind.TIME, Kind.DURATION):
        return literal(microseconds / _DAY)
    days, rest = divmod(microseconds, _DAY)
    if days + _DAYS_TO_1970 < _FIRST_TRUE_DAY:
        return literal(microseconds / _DAY + _DAYS_TO_1970)
    day = dt.date(1970, 1, 1) + dt.timedelta(days)
    return f"DATE({day.year},{day.month},{day.day})" + (f"+{literal(rest / _DAY)}" if rest else "")
