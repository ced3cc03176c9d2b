"""Raw columns as comparable values, and conditions on those values, in SQL."""

import math
import re
import sys
from collections import Counter
from collections.abc import Iterable

from hornbeam.data.schema import Column, Kind, Level
from hornbeam.export.columns import Held, fit_doubles, held_as
from hornbeam.export.sql.dialects import Dialect, writable
from hornbeam.model.conditions import Condition
from hornbeam.model.model import Model


class Inputs:
    """The columns that a model tests. Each is read once, as a value that is NULL if it is missing."""

    def __init__(self, model: Model, dialect: Dialect, offset_columns: list[str]) -> None:
        self._dialect = dialect
        self._aliases: dict[str, str] = {}
        self._levels: dict[str, list[str]] = {}
        self.readings: dict[str, str] = {}
        self.recodings: dict[str, str] = {}
        """A second step, if the tests need one."""
        self.faults: list[str] = []
        """Each is 1 for a row that has a cell which `predict` would refuse, and otherwise 0."""
        for position in model.used_columns:
            column = model.schema.columns[position]
            alias = self._aliases[column.name] = self._alias(position, column)
            self.readings[alias] = self._tidy_and_read(column)
            self._watch_for_stray_text(column)
        self.offsets = [self._read_offset(score, name) for score, name in enumerate(offset_columns)]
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

    def _alias(self, position: int, column: Column) -> str:
        return "_".join([f"x{position}", *re.findall("[a-z0-9]+", column.name.lower()[:40])])

    def _comparison(self, alias: str, condition: Condition) -> str | None:
        """None if no value passes. Not every database can write infinity, so it is never written."""
        left = condition.above is None
        threshold = condition.threshold
        if threshold == math.inf:
            return f"{alias} IS NOT NULL" if left else None
        if threshold == -math.inf:
            return f"{alias} {'<' if left else '>='} {self._dialect.exact_double(-sys.float_info.max)}"
        return f"{alias} {'<=' if left else '>'} {self._dialect.exact_double(threshold)}"

    def _read_offset(self, score: int, name: str) -> str:
        """Returns its alias. A row must have one."""
        column = Column(name, Kind.NUMBER)
        alias = f"offset_{score}"
        self.readings[alias] = self._tidy_and_read(column)
        self._watch_for_stray_text(column)
        self.faults.append(f"CASE WHEN {self.readings[alias]} IS NULL THEN 1 ELSE 0 END")
        return alias

    def _watch_for_stray_text(self, column: Column) -> None:
        dialect = self._dialect
        if not (is_readable := dialect.is_readable_as.get(self._kind_read(column))):
            return
        source = source_column(column.name, dialect)
        cell = self._unless_marked_missing(column, dialect.as_text.format(source))
        self.faults.append(
            f"CASE WHEN {is_readable.format(source)} THEN 0 WHEN {cell} <> '' THEN 1 ELSE 0 END"
        )

    def _kind_read(self, column: Column) -> Kind:
        """A kind of time, a number, or else a category, which is any text."""
        kind = column.level_kind if column.has_levels else column.kind
        if kind in self._dialect.as_microseconds:
            return kind
        return Kind.CATEGORY if column.is_text else Kind.NUMBER

    def _tidy_and_read(self, column: Column) -> str:
        """With the `--missing` and `--lower` of the fit."""
        dialect = self._dialect
        source = source_column(column.name, dialect)
        if column.ignores_case:
            source = dialect.lower(self._word(column), list(map(str, column.levels)))
        value = self._read(column).format(source)
        value = _unless_among(value, map(dialect.exact_double, column.missing_numbers), value)
        return self._unless_marked_missing(column, value)

    def _unless_marked_missing(self, column: Column, value: str) -> str:
        texts = [literal(text, Held.TEXT, self._dialect) for text in column.missing_texts]
        return _unless_among(self._dialect.as_text.format(self._word(column)), texts, value)

    def _word(self, column: Column) -> str:
        return f"TRIM({self._dialect.as_words.format(source_column(column.name, self._dialect))})"

    def _read(self, column: Column) -> str:
        dialect = self._dialect
        if column.has_levels:
            return self._read_categories(column)
        if column.kind.scale is Kind.NUMBER:
            number = dialect.as_boolean if column.kind is Kind.BOOLEAN else dialect.as_double
            if not column.missing_range:
                return number
            low, high = map(dialect.exact_double, column.missing_range)
            return f"CASE WHEN {number} NOT BETWEEN {low} AND {high} THEN {number} END"
        if column.kind not in dialect.as_microseconds:
            raise ValueError(
                f"Column {column.name!r} is a {column.kind}, which cannot be read exactly in {dialect.title}. "
                "Make it a number before fitting."
            )
        return dialect.as_microseconds[column.kind]

    def _read_categories(self, column: Column) -> str:
        dialect = self._dialect
        if column.level_kind in dialect.as_microseconds:  # A database has its own way to write a time.
            self._levels[column.name] = list(map(dialect.exact_double, column.level_times))
            return dialect.as_microseconds[column.level_kind]
        levels = column.levels
        held = held_as(levels, f"the categories of column {column.name!r}", "SQL")
        if held is Held.TEXT:
            self._levels[column.name] = [literal(level, held, dialect) for level in levels]
            return f"NULLIF({dialect.as_text}, '')"
        if held is not Held.BOOLEAN and fit_doubles(levels):  # Then 7 is found in a column of floats too.
            self._levels[column.name] = [dialect.exact_double(float(level)) for level in levels]
            return dialect.as_double
        self._levels[column.name] = [str(int(level)) for level in levels]
        return dialect.as_boolean if held is Held.BOOLEAN else dialect.as_integer


class CompactInputs(Inputs):
    """For the shortest tests. A category becomes its code, and -1 if it is missing. A number comes three times:
    as it is, with missing as the lowest value, and with missing as the highest."""

    def __init__(self, model: Model, dialect: Dialect, offset_columns: list[str]) -> None:
        super().__init__(model, dialect, offset_columns)
        self.recodings = {alias: alias for alias in self.offsets}
        for name, alias in self._aliases.items():
            if name in self._levels:
                whens = "".join(f" WHEN {level} THEN {code}" for code, level in enumerate(self._levels[name]))
                coded = f"CASE {alias}{whens} ELSE {len(self._levels[name])} END"
                self.recodings[alias] = f"{dialect.conditional}({alias} IS NULL, -1, {coded})"
            else:
                self.recodings[alias] = alias
                self.recodings[f"l{alias}"] = f"COALESCE({alias}, {dialect.infinity('-')})"
                self.recodings[f"h{alias}"] = f"COALESCE({alias}, {dialect.infinity('')})"

    def test(self, condition: Condition) -> str:
        alias = self._aliases[condition.column.name]
        if condition.codes is not None:
            codes = [-1, *condition.codes] if condition.missing != condition.negated else condition.codes
            if not codes:
                return "1=1" if condition.negated else "1=0"
            return self._dialect.among(alias, list(map(str, codes)), condition.negated).replace(", ", ",")
        left = condition.above is None
        threshold = condition.threshold
        if math.isinf(threshold):
            return super().test(condition)
        if condition.missing:
            alias = f"l{alias}" if left else f"h{alias}"
        return f"{alias}{'<=' if left else '>'}{self._dialect.exact_double(threshold)}"

    def _alias(self, position: int, column: Column) -> str:
        return f"x{position}"


def literal(value: Level, held: Held, dialect: Dialect) -> str:
    if held is Held.TEXT:
        return dialect.text(writable(str(value)))
    return dialect.exact_double(float(value)) if held is Held.DOUBLE else str(value).upper()


def source_column(name: str, dialect: Dialect) -> str:
    """With its table, or SQLite would take the name of an absent column for text."""
    return f"src.{dialect.column(name)}"


def _unless_among(tested: str, markers: Iterable[str], value: str) -> str:
    listed = ", ".join(markers)
    return f"CASE WHEN {tested} NOT IN ({listed}) THEN {value} END" if listed else value


def _refuse_lookalikes(used: Iterable[str], names: list[str], dialect: Dialect) -> None:
    key = dialect.name_key if dialect.names_have_case else str.lower
    counts = Counter(map(key, names))
    for name in used:
        if counts[key(name)] > 1:
            raise ValueError(
                f"{dialect.title} cannot tell column {name!r} from another that differs only in case. Rename one."
            )
