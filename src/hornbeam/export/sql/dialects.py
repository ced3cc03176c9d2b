"""All that differs between databases: quoting, exact numbers, and how a raw column is read."""

import math
import sys
from decimal import Decimal
from typing import ClassVar

from hornbeam.data.schema import Kind
from hornbeam.runtime.extras import import_extra


class Dialect:
    """Standard SQL. In the templates, `{0}` is a column."""

    title: str
    most_columns = sys.maxsize
    longest_name = sys.maxsize
    names_have_case = False
    greatest, least = "GREATEST", "LEAST"
    fence = ""
    """Ends a step, so that the planner does not paste its expressions into every place that uses them."""

    as_double = "NULLIF(CAST({0} AS DOUBLE), CAST('NaN' AS DOUBLE))"
    as_integer = "CAST({0} AS BIGINT)"
    as_boolean = "CAST({0} AS INTEGER)"
    as_text: str
    """Must compare byte for byte, whatever the column's collation."""
    as_microseconds: ClassVar[dict[Kind, str]] = {}

    def name(self, name: str) -> str:
        return '"' + name.replace('"', '""') + '"'

    def text(self, text: str) -> str:
        return "'" + text.replace("'", "''") + "'"

    def double(self, number: float) -> str:
        """Without an exponent, a number would be a decimal, and be compared and added as one."""
        if math.isinf(number):
            return self.infinity("-" if number < 0 else "")
        digits = repr(number)
        return digits if "e" in digits else digits.removesuffix(".0") + "e0"

    def exact_double(self, number: float) -> str:
        """For a threshold or a category, where the last bit counts."""
        return self.double(number)

    def infinity(self, sign: str) -> str:
        return f"CAST('{sign}Infinity' AS DOUBLE)"

    def among(self, value: str, literals: list[str], negated: bool) -> str:
        """Never true for NULL."""
        return f"{value} {'NOT IN' if negated else 'IN'} ({', '.join(literals)})"


_TIMES = (Kind.DATE, Kind.DATETIME, Kind.INSTANT, Kind.TIME, Kind.DURATION)


class DuckDB(Dialect):
    title = "DuckDB"
    as_text = 'CAST({0} AS VARCHAR) COLLATE "binary"'
    as_microseconds: ClassVar = dict.fromkeys(_TIMES, "CAST(epoch_us({0}) AS DOUBLE)") | {
        Kind.DATETIME: "CAST(epoch_us({0}) AS DOUBLE) + nanosecond({0}) % 1000 / 1e3"
    }

    def among(self, value: str, literals: list[str], negated: bool) -> str:
        """DuckDB makes each longer IN a join, and a forest's thousands of joins take it quadratic time."""
        if len(literals) < 5:
            return super().among(value, literals, negated)
        place = f"list_position([{', '.join(literals)}], {value})"
        return f"({value} IS NOT NULL AND {place} IS NULL)" if negated else f"{place} IS NOT NULL"


class PostgreSQL(Dialect):
    title = "PostgreSQL"
    most_columns = 1600
    longest_name = 63
    names_have_case = True
    fence = "OFFSET 0"
    as_double = "NULLIF(CAST({0} AS float8), 'NaN')"
    as_text = 'CAST({0} AS text) COLLATE "C"'
    as_microseconds: ClassVar = dict.fromkeys(_TIMES, "CAST(EXTRACT(EPOCH FROM {0}) * 1000000 AS float8)")

    def text(self, text: str) -> str:
        """What a backslash means in a plain string is a setting of the server."""
        return "E" + super().text(text.replace("\\", "\\\\")) if "\\" in text else super().text(text)

    def double(self, number: float) -> str:
        return f"'{number}'::float8" if math.isinf(number) else f"{number!r}::float8"


# SQLite's date functions round to the millisecond, so the fraction of a second is read apart from the rest.
_ISO_MICROSECONDS = (
    "CAST(strftime('%s', substr({0}, 1, 19) || ltrim(substr({0}, 20), '.0123456789')) * 1000000"
    " + CASE WHEN substr({0}, 20, 1) = '.' THEN round(substr({0}, 20) * 1e9) / 1e3 ELSE 0 END AS REAL)"
)


class SQLite(Dialect):
    title = "SQLite"
    most_columns = 2000
    greatest, least = "max", "min"
    fence = "LIMIT -1 OFFSET 0"
    as_double = "CAST(NULLIF({0}, '') AS REAL)"
    as_integer = as_boolean = "CAST(NULLIF({0}, '') AS INTEGER)"
    as_text = "CAST({0} AS TEXT) COLLATE BINARY"
    as_microseconds: ClassVar = {
        **dict.fromkeys((Kind.DATE, Kind.DATETIME, Kind.INSTANT), _ISO_MICROSECONDS),
        Kind.TIME: _ISO_MICROSECONDS.format("'1970-01-01 ' || {0}"),
    }

    def exact_double(self, number: float) -> str:
        """SQLite can misread a decimal by its last bit, but reads integers exactly and divides correctly."""
        if math.isinf(number):
            return self.double(number)
        if number.is_integer() and abs(number) < 2**63:
            return str(int(number))
        places = -int(Decimal(repr(number)).as_tuple().exponent)
        if 0 < places <= 18 and abs(digits := int(Decimal(repr(number)).scaleb(places))) < 10**15:
            return f"{digits}.0 / {10**places}"
        fraction, exponent = math.frexp(number)
        steps, rest = divmod(abs(exponent - 53), 62)
        factors = [f"CAST({int(fraction * 2**53)} AS REAL)", str(2**rest), *[str(2**62)] * steps]
        return (" * " if exponent > 53 else " / ").join(factors)

    def infinity(self, sign: str) -> str:
        return f"{sign}9e999"


_SINCE_1970 = "CAST(TIMESTAMPDIFF(MICROSECOND, '1970-01-01', {0}) AS DOUBLE)"


class MySQL(Dialect):
    title = "MySQL"
    most_columns = 1000
    longest_name = 255
    fence = "LIMIT 18446744073709551615"
    as_double = "CAST({0} AS DOUBLE)"
    as_integer = as_boolean = "CAST({0} AS SIGNED)"
    as_text = "CAST(CONVERT({0} USING utf8mb4) AS BINARY)"
    as_microseconds: ClassVar = {
        **dict.fromkeys((Kind.DATE, Kind.DATETIME), _SINCE_1970),
        Kind.INSTANT: _SINCE_1970.format("CONVERT_TZ({0}, @@session.time_zone, '+00:00')"),
        **dict.fromkeys(
            (Kind.TIME, Kind.DURATION), _SINCE_1970.format("ADDTIME(CAST('1970-01-01' AS DATETIME(6)), {0})")
        ),
    }

    def name(self, name: str) -> str:
        return "`" + name.replace("`", "``") + "`"

    def text(self, text: str) -> str:
        """In hexadecimal, text depends neither on the SQL mode nor on the connection's character set."""
        plain = text.isascii() and text.isprintable() and "\\" not in text
        return super().text(text) if plain else f"_utf8mb4 X'{text.encode().hex()}'"

    def infinity(self, sign: str) -> str:
        raise ValueError("MySQL has no infinity, which this model has as a category or a label.")


class Translated(Dialect):
    """A dialect in which sqlglot spells the names, the text and the casts. The rest is standard SQL."""

    def __init__(self, dialect: str) -> None:
        self.title = dialect
        self._sqlglot = import_extra("sqlglot", "sql", f"The {dialect} dialect")
        self.as_integer, self.as_boolean = self._translate(self.as_integer), self._translate(self.as_boolean)
        self.as_text = self._translate("CAST({0} AS TEXT)")
        # NaN fails this test both where it is unordered and where it is the greatest number.
        self.as_double = self._translate(
            "CASE WHEN CAST({0} AS DOUBLE) <= CAST('Infinity' AS DOUBLE) THEN CAST({0} AS DOUBLE) END"
        )

    def name(self, name: str) -> str:
        if "\\" in name or "`" in name:  # Dialects disagree on what escapes them.
            raise ValueError(f"The name {name!r} cannot be quoted safely for {self.title}.")
        return self._sqlglot.exp.to_identifier(name, quoted=True).sql(self.title)

    def text(self, text: str) -> str:
        return self._sqlglot.exp.Literal.string(text).sql(self.title)

    def double(self, number: float) -> str:
        # Snowflake reads even a number with an exponent as a decimal.
        digits = super().double(number)
        return f"{digits}::DOUBLE" if self.title == "snowflake" else digits

    def infinity(self, sign: str) -> str:
        return self._translate(super().infinity(sign))

    def _translate(self, template: str) -> str:
        (sql,) = self._sqlglot.transpile(template.format("the_column"), read="duckdb", write=self.title)
        return sql.replace("the_column", "{0}")


_NATIVE = {
    "duckdb": DuckDB,
    "sqlite": SQLite,
    "postgresql": PostgreSQL,
    "postgres": PostgreSQL,
    "mysql": MySQL,
}
# Only those that compare text case by case and blank by blank unless told otherwise.
TRANSLATED = ("athena", "bigquery", "databricks", "presto", "snowflake", "spark", "trino")


def find_dialect(name: str) -> Dialect:
    key = str(name).lower()
    if key in _NATIVE:
        return _NATIVE[key]()
    if key in TRANSLATED:
        return Translated(key)
    raise ValueError(f"There is no SQL dialect {name!r}. Choose from {', '.join([*_NATIVE, *TRANSLATED])}.")
