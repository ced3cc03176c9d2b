"""Whether a table's first row holds names or data. Each column gives its evidence, and a near tie is left open."""

import itertools
import re
from collections import Counter
from collections.abc import Sequence
from enum import Enum, auto

from hornbeam.data.files.text import MISSING_SPELLINGS

_NUMBER = re.compile(r"\s*[-+−(]?[$€£¥]? ?[.,]?\d[\d.,．' ]*(?:[eE][-+]?\d+)?[%)€]?\s*|-?[iI]nf")
_DATE_OR_TIME = re.compile(r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}\b.*|\d{4}-\d\d-\d\dT.*|\d\d?:\d\d\b.*")
_YEARS = range(1800, 2101)
_COLUMNS_AT_EACH_END = 20
_CELLS_TO_TELL_A_KIND = 20


class Role(Enum):
    NAMES = auto()
    DATA = auto()
    EITHER = auto()


class _Evidence(Enum):
    WORD_OVER_VALUES = auto()  # age, over 31, 45, 27
    NEW_WORD = auto()  # outlook, over sunny, rainy, sunny, rainy
    LIKE_THE_REST = auto()  # sunny, over the same; or a date over dates
    NUMBER = auto()
    NONE = auto()  # Ann, over Bo, Cy, Di


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def role_of_first_row(row: Sequence[str], below: Sequence[Sequence[str]], expect_data: bool = False) -> Role:
    """With `expect_data`, it takes plain evidence to make the row names."""
    others = [other for other in below if other != row]  # Files that were joined repeat their header.
    places = [place for place in range(len(row)) if min(place, len(row) - 1 - place) < _COLUMNS_AT_EACH_END]
    columns = [(row[place].strip(), _values(others, place)) for place in places]
    evidence = list(itertools.starmap(_weigh, columns))
    numbers = [column for column, kind in zip(columns, evidence, strict=True) if kind is _Evidence.NUMBER]
    n_over_values = evidence.count(_Evidence.WORD_OVER_VALUES)
    n_new = evidence.count(_Evidence.NEW_WORD)
    n_alike = evidence.count(_Evidence.LIKE_THE_REST)
    n_names = n_over_values + n_new

    if n_over_values >= max(n_alike, 1) and (n_names >= len(numbers) or _are_labels(numbers)):
        return Role.NAMES
    if expect_data:
        return Role.NAMES if n_new == len(columns) > 1 else Role.DATA
    if not numbers:
        if n_names >= 2 * n_alike:
            return Role.NAMES
        return Role.DATA if n_alike >= 2 * n_names else Role.EITHER
    if n_alike > n_over_values:
        return Role.DATA
    if len(numbers) > 3 and _count_from_zero(row, numbers):
        return Role.NAMES  # As pandas names columns that have none.
    doubtful = n_over_values or _are_labels(numbers) or (n_new and _are_years(numbers))
    return Role.EITHER if doubtful else Role.DATA


_Columns = Sequence[tuple[str, list[str]]]
"""The first cell of each, and the values below it."""


def _values(rows: Sequence[Sequence[str]], place: int) -> list[str]:
    cells = [row[place].strip() for row in rows if place < len(row)]
    return [cell for cell in cells if cell not in MISSING_SPELLINGS]


def _weigh(cell: str, values: list[str]) -> _Evidence:
    if is_number(cell) and not _DATE_OR_TIME.fullmatch(cell):
        return _Evidence.NUMBER
    if cell == "?" or cell in values:
        return _Evidence.LIKE_THE_REST
    if cell in MISSING_SPELLINGS:
        return _Evidence.NONE
    if _mostly(_DATE_OR_TIME, values):
        return _Evidence.LIKE_THE_REST if _DATE_OR_TIME.fullmatch(cell) else _Evidence.WORD_OVER_VALUES
    if _mostly(_NUMBER, values):
        return _Evidence.WORD_OVER_VALUES
    n_single = list(Counter(values).values()).count(1)
    return _Evidence.NEW_WORD if 5 * n_single < len(values) else _Evidence.NONE


def _mostly(pattern: re.Pattern[str], values: list[str]) -> bool:
    some = values[:_CELLS_TO_TELL_A_KIND]
    return 2 * len(list(filter(pattern.fullmatch, some))) > len(some)


def _are_labels(columns: _Columns) -> bool:
    """Whether numbers on top could be names: years, a series, or whole numbers far from those below them."""
    tops = _floats([cell for cell, _ in columns])
    if len(set(tops)) < len(columns):
        return False
    steps = {round(after - before, 9) for before, after in itertools.pairwise(tops)}
    is_series = (len(tops) > 2 and len(steps) == 1) or (len(tops) > 5 and min(steps) * max(steps) > 0)
    if is_series or (len(tops) > 1 and _are_years(columns)):
        return True
    return all(cell.isdigit() and _is_far(float(cell), values) for cell, values in columns)


def _are_years(columns: _Columns) -> bool:
    return all(cell.isdigit() and float(cell) in _YEARS for cell, _ in columns)


def _count_from_zero(row: Sequence[str], columns: _Columns) -> bool:
    digits = [cell for cell in row if cell.isdigit()]
    is_usual = all(cell in values for cell, values in columns)
    return len(digits) >= len(columns) and digits == list(map(str, range(len(digits)))) and not is_usual


def _is_far(top: float, values: list[str]) -> bool:
    numbers = _floats(values)
    if not numbers:
        return bool(values)
    if top in _YEARS and 2 * sum(1 for number in numbers if number in _YEARS) < len(numbers):
        return True
    spread = max(numbers) - min(numbers) if len(numbers) > 2 else max(map(abs, numbers))
    return not min(numbers) - spread <= top <= max(numbers) + spread


def _floats(cells: list[str]) -> list[float]:
    plain = (cell.replace(",", ".") for cell in cells)
    return [float(cell) for cell in plain if re.fullmatch(r"[-+]?(?:\d+\.?\d*|\.\d+)", cell)]
