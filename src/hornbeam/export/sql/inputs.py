"""Raw columns as comparable values, and conditions on those values, in SQL."""

import math
import re
import sys
from collections import Counter
from collections.abc import Iterable

from hornbeam.data.schema import Column, Kind, Level
from hornbeam.export.columns import Held, fit_doubles, held_as
from hornbeam.export.sql.dialects import Dialect
from hornbeam.model.conditions import Condition
from hornbeam.model.ensemble import Model


class Inputs:
    """The columns that a model tests. Each is read once, as a value that is NULL if it is missing."""

    def __init__(self, model: Model, dialect: Dialect) -> None:
        self._dialect = dialect
        self._aliases: dict[str, str] = {}
        self._levels: dict[str, list[str]] = {}
        self.readings: dict[str, str] = {}
        for position in model.used_columns:
            column = model.schema.columns[position]
            alias = "_".join([f"x{position}", *re.findall("[a-z0-9]+", column.name.lower()[:40])])
            self._aliases[column.name] = alias
            self.readings[alias] = self._read(column).format(source_column(column.name, dialect))
        if not dialect.names_have_case:
            _refuse_lookalikes(self._aliases, model.schema.names, dialect)

    def test(self, condition: Condition) -> str:
        """True for the rows that meet a condition, and false or NULL for the others."""
        alias = self._aliases[condition.column.name]
        test: str | None
        if condition.codes is None:
            test = self._comparison(alias, condition)
        elif condition.codes:
            levels = self._levels[condition.column.name]
            test = self._dialect.among(alias, [levels[code] for code in condition.codes], condition.negated)
        else:
            test = f"{alias} IS NOT NULL" if condition.negated else None
        if not condition.missing:
            return test or "1 = 0"
        return f"({test} OR {alias} IS NULL)" if test else f"{alias} IS NULL"

    def _comparison(self, alias: str, condition: Condition) -> str | None:
        """None if no value passes. Not every database can write infinity, so it is never written."""
        left = condition.above is None
        threshold = condition.up_to if left else condition.above
        assert threshold is not None
        if threshold == math.inf:
            return f"{alias} IS NOT NULL" if left else None
        if threshold == -math.inf:
            return f"{alias} {'<' if left else '>='} {self._dialect.exact_double(-sys.float_info.max)}"
        return f"{alias} {'<=' if left else '>'} {self._dialect.exact_double(threshold)}"

    def _read(self, column: Column) -> str:
        dialect = self._dialect
        if column.kind is Kind.CATEGORY:
            return self._read_categories(column)
        if column.kind.scale is Kind.NUMBER:
            return dialect.as_boolean if column.kind is Kind.BOOLEAN else dialect.as_double
        if column.kind not in dialect.as_microseconds:
            raise ValueError(
                f"Column {column.name!r} is a {column.kind}, which cannot be read exactly in {dialect.title}. "
                "Make it a number before fitting."
            )
        return dialect.as_microseconds[column.kind]

    def _read_categories(self, column: Column) -> str:
        dialect, levels = self._dialect, column.levels
        held = held_as(levels, f"the categories of column {column.name!r}", "SQL")
        if held is Held.TEXT:
            self._levels[column.name] = [literal(level, held, dialect) for level in levels]
            return f"NULLIF({dialect.as_text}, '')"
        if held is not Held.BOOLEAN and fit_doubles(levels):  # Then 7 is found in a column of floats too.
            self._levels[column.name] = [dialect.exact_double(float(level)) for level in levels]
            return dialect.as_double
        self._levels[column.name] = [str(int(level)) for level in levels]
        return dialect.as_boolean if held is Held.BOOLEAN else dialect.as_integer


def literal(value: Level, held: Held, dialect: Dialect) -> str:
    if held is Held.TEXT:
        return dialect.text(_writable(str(value)))
    return dialect.exact_double(float(value)) if held is Held.DOUBLE else str(value).upper()


def identifier(name: str, dialect: Dialect) -> str:
    if not 0 < len(_writable(name).encode()) <= dialect.longest_name:
        fault = f"is longer than {dialect.longest_name} bytes" if name else "is empty"
        raise ValueError(f"{dialect.title} cannot have the name {name!r}: it {fault}.")
    return dialect.name(name)


def source_column(name: str, dialect: Dialect) -> str:
    """With its table, or SQLite would take the name of an absent column for text."""
    return f"src.{identifier(name, dialect)}"


def _writable(text: str) -> str:
    if re.search("[\0\ud800-\udfff]", text):
        raise ValueError(f"SQL cannot hold the text {text!r}: it has a NUL or is not valid Unicode.")
    return text


def _refuse_lookalikes(used: Iterable[str], names: list[str], dialect: Dialect) -> None:
    counts = Counter(name.lower() for name in names)
    for name in used:
        if counts[name.lower()] > 1:
            raise ValueError(
                f"{dialect.title} cannot tell column {name!r} from another that differs only in case. Rename one."
            )
