"""The dialects of warehouses. sqlglot spells their names, text and casts; their rules and limits are here."""

import math
import re
import unicodedata
from typing import ClassVar

from hornbeam.data.schema import Kind
from hornbeam.export.sql.dialects import Dialect
from hornbeam.runtime.extras import import_extra

_MICROSECONDS_A_DAY = "864e8"


class Warehouse(Dialect):
    """Each compares text case by case and blank by blank, unless a column says otherwise."""

    spelling: str
    """sqlglot's name for it."""
    compact_above = 1_000_000

    def __init__(self) -> None:
        self._sqlglot = import_extra("sqlglot", "sql", f"The {self.spelling} dialect")
        self.as_integer = self._translate(self.as_integer)
        self.as_boolean = self._translate(self.as_boolean)
        self.as_text = self.as_words = self._translate("CAST({0} AS TEXT)")
        # NaN fails this test both where it is unordered and where it is the greatest number.
        double = self._translate("CAST({0} AS DOUBLE)")
        self.as_double = f"CASE WHEN {double} <= {self.infinity('')} THEN {double} END"

    def name_key(self, name: str) -> str:
        return name.lower()

    def text(self, text: str) -> str:
        return self._sqlglot.exp.Literal.string(text).sql(self.spelling)

    def infinity(self, sign: str) -> str:
        return self._translate(super().infinity(sign))

    def _quote(self, name: str) -> str:
        if "\\" in name or "`" in name:  # Engines, and their versions, disagree on what escapes them.
            raise ValueError(f"The name {name!r} cannot be quoted safely for {self.title}.")
        return self._sqlglot.exp.to_identifier(name, quoted=True).sql(self.spelling)

    def _translate(self, template: str) -> str:
        (sql,) = self._sqlglot.transpile(template.format("the_column"), read="duckdb", write=self.spelling)
        return sql.replace("the_column", "{0}")


class QuotedSnowflake(Warehouse):
    """For a table whose names were quoted when it was made, and so kept their case."""

    title = "Snowflake"
    spelling = "snowflake"
    names_have_case = True
    conditional = "IFF"
    as_microseconds: ClassVar = {
        **dict.fromkeys(
            (Kind.DATE, Kind.DATETIME),
            "CAST(DATE_PART(EPOCH_MICROSECOND, CAST({0} AS TIMESTAMP_NTZ)) AS DOUBLE)",
        ),
        Kind.INSTANT: "CAST(DATE_PART(EPOCH_MICROSECOND, {0}) AS DOUBLE)",
    }
    _LONGEST_LIST = 16_384

    def name_key(self, name: str) -> str:
        return name

    def double(self, number: float) -> str:
        """Even a number with an exponent is a decimal, of at most 37 places. Text has no such limit."""
        return f"'{number!r}'::DOUBLE"

    def infinity(self, sign: str) -> str:
        return self.double(-math.inf if sign else math.inf)

    def among(self, value: str, literals: list[str], negated: bool) -> str:
        if len(literals) <= self._LONGEST_LIST:
            return super().among(value, literals, negated)
        half = len(literals) // 2
        tests = [self.among(value, some, negated) for some in (literals[:half], literals[half:])]
        return "(" + (" AND " if negated else " OR ").join(tests) + ")"

    def _quote(self, name: str) -> str:
        if len(name) > 255:
            self._refuse(name, "it is longer than 255 characters")
        return super()._quote(name)


class Snowflake(QuotedSnowflake):
    """A name that needs no quotes is stored in upper case, however it was typed."""

    def name_key(self, name: str) -> str:
        return name.upper() if re.fullmatch("[A-Za-z_][A-Za-z0-9_$]*", name) else name

    def _quote(self, name: str) -> str:
        return super()._quote(self.name_key(name))


class BigQuery(Warehouse):
    title = "BigQuery"
    spelling = "bigquery"
    most_columns = 10_000
    longest_name = 1024
    longest_query = 1_000_000
    as_microseconds: ClassVar = dict.fromkeys(
        (Kind.DATE, Kind.DATETIME, Kind.INSTANT), "CAST(UNIX_MICROS(CAST({0} AS TIMESTAMP)) AS FLOAT64)"
    )
    _RESERVED = re.compile(
        "_TABLE_|_FILE_|_PARTITION|_ROW_TIMESTAMP|__ROOT__|_COLIDENTIFIER|_CHANGE_(SEQUENCE_NUMBER|TYPE|TIMESTAMP)",
        re.IGNORECASE,
    )

    def column(self, name: str) -> str:
        quoted = super().column(name)
        if len(name) > 300:
            self._refuse(name, "it is longer than 300 characters")
        if reserved := self._RESERVED.match(name):
            self._refuse(name, f"a column's name must not begin with {reserved[0]}")
        if barred := [character for character in name if not self._allows(character)]:
            self._refuse(name, f"a column's name must not hold {barred[0]!r}. Rename it before fitting")
        return quoted

    def result_name(self, name: str) -> str:
        return "".join(character if self._allows(character) else "_" for character in name)

    @staticmethod
    def _allows(character: str) -> bool:
        """Letters, digits, accents, dashes and underscores of any script, and a few signs."""
        general = unicodedata.category(character)
        return general[0] in "LNM" or general in ("Pc", "Pd") or character in "&%=+:'<>#| "


class Trino(Warehouse):
    title = "Trino"
    spelling = "trino"
    longest_query = 1_000_000  # The default of query.max-length.
    longest_expression = 10_000  # Each is compiled to one Java method, which has at most 64 kB of code.
    as_microseconds: ClassVar = {
        Kind.DATE: f"DATE_DIFF('day', DATE '1970-01-01', CAST({{0}} AS DATE)) * {_MICROSECONDS_A_DAY}"
    }

    def part(self, name: str) -> str:
        """The planner pastes a column that is named only once back into the expression that names it."""
        return f"{self.least}({name}, {name})"


class Presto(Trino):
    title = "Presto"
    spelling = "presto"


class Athena(Trino):
    title = "Athena"
    longest_name = 255
    longest_query = compact_above = 262_144


class Spark(Warehouse):
    title = "Spark"
    spelling = "spark"
    as_microseconds: ClassVar = {
        Kind.DATE: f"UNIX_DATE(CAST({{0}} AS DATE)) * {_MICROSECONDS_A_DAY}",
        Kind.INSTANT: "CAST(UNIX_MICROS({0}) AS DOUBLE)",
    }
    is_readable_as: ClassVar = {  # Outside ANSI mode, a cast that fails gives NULL.
        Kind.NUMBER: "CAST({0} AS DOUBLE) IS NOT NULL",
        Kind.DATE: "CAST({0} AS DATE) IS NOT NULL",
    }

    def text(self, text: str) -> str:
        """Spark puts a setting's value in place of `${name}`, even in text."""
        return super().text(text).replace("${", "\\u0024{")

    def _quote(self, name: str) -> str:
        if "${" in name:
            self._refuse(name, "it would take '${' for the start of a variable")
        return super()._quote(name)


class Databricks(Spark):
    title = "Databricks"
    spelling = "databricks"
    longest_query = 16 * 2**20
