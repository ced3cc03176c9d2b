"""All that differs between databases: names, limits, exact numbers, and how a raw column is read."""

import math
import re
import sys
from decimal import Decimal
from typing import ClassVar, NoReturn

from hornbeam.data.schema import Kind


class Dialect:
    """Standard SQL. In the templates, `{0}` is a column."""

    title: str
    most_columns = sys.maxsize
    longest_name = sys.maxsize
    longest_query = sys.maxsize
    """In bytes, like a name."""
    compact_above = sys.maxsize
    """The bytes beyond which a query is written to be short, and not to be read."""
    longest_expression = sys.maxsize
    """In characters. A longer one is worked out in parts."""
    names_have_case = False
    greatest = "GREATEST"
    least = "LEAST"
    conditional = "IF"
    fence = ""
    """Ends a step, so that the planner does not paste its expressions into every place that uses them."""

    as_double = "NULLIF(CAST({0} AS DOUBLE), CAST('NaN' AS DOUBLE))"
    as_integer = "CAST({0} AS BIGINT)"
    as_boolean = "CAST({0} AS INTEGER)"
    as_text: str
    """Must compare byte for byte, whatever the column's collation."""
    as_words = "CAST({0} AS VARCHAR)"
    """Text that still knows its letters' cases."""
    as_microseconds: ClassVar[dict[Kind, str]] = {}
    is_readable_as: ClassVar[dict[Kind, str]] = {}
    """Tests that a cell holds a number or a time, for a database whose casts make something of any text."""

    def table(self, name: str) -> str:
        return self._quote(self._checked(name, self.longest_name))

    def column(self, name: str) -> str:
        return self._quote(self._checked(name, self.longest_name))

    def result_name(self, name: str) -> str:
        """A name that we made up for a column of the result, as the database can have it."""
        return name

    def name_key(self, name: str) -> str:
        """A result cannot have two columns whose names have the same key."""
        return name

    def part(self, name: str) -> str:
        """How an expression refers to a part of it that an earlier step worked out."""
        return name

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

    def lower(self, text: str, words: list[str]) -> str:
        """The text in lower case, at least where it is one of these words."""
        return f"LOWER({text})"

    def _quote(self, name: str) -> str:
        return '"' + name.replace('"', '""') + '"'

    def _checked(self, name: str, most_bytes: int) -> str:
        if not 0 < len(writable(name).encode()) <= most_bytes:
            self._refuse(name, f"it is longer than {most_bytes} bytes" if name else "it is empty")
        return name

    def _refuse(self, name: str, reason: str) -> NoReturn:
        raise ValueError(f"{self.title} cannot have the name {name!r}: {reason}.")


def writable(text: str) -> str:
    if re.search("[\0\ud800-\udfff]", text):
        raise ValueError(f"SQL cannot hold the text {text!r}: it has a NUL or is not valid Unicode.")
    return text


_DATES = (Kind.DATE, Kind.DATETIME, Kind.INSTANT)
_CLOCKS = (Kind.TIME, Kind.DURATION)
_TIMES = _DATES + _CLOCKS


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

    def lower(self, text: str, words: list[str]) -> str:
        """Under the C locale, its own function knows only ASCII."""
        if letters := _cased_beyond_ascii("".join(words)):
            text = f"TRANSLATE({text}, {self.text(letters.upper())}, {self.text(letters)})"
        return super().lower(text, words)

    def double(self, number: float) -> str:
        return f"'{number}'::float8" if math.isinf(number) else f"{number!r}::float8"


# SQLite's date functions round to the millisecond, so the fraction of a second is read apart from the rest.
_ISO_MICROSECONDS = (
    "CAST(strftime('%s', substr({0}, 1, 19) || ltrim(substr({0}, 20), '.0123456789')) * 1000000"
    " + CASE WHEN substr({0}, 20, 1) = '.' THEN round(substr({0}, 20) * 1e9) / 1e3 ELSE 0 END AS REAL)"
)
_ISO_CLOCK_MICROSECONDS = _ISO_MICROSECONDS.format("'1970-01-01 ' || NULLIF({0}, '')")
_IS_ISO_DATE = (
    f"date(substr({{0}}, 1, 10), '+0 days') = substr({{0}}, 1, 10) AND {_ISO_MICROSECONDS} IS NOT NULL"
)


class SQLite(Dialect):
    title = "SQLite"
    most_columns = 2000
    greatest = "max"
    least = "min"
    fence = "LIMIT -1 OFFSET 0"
    as_double = "CAST(NULLIF({0}, '') AS REAL)"
    as_integer = as_boolean = "CAST(NULLIF({0}, '') AS INTEGER)"
    as_text = "CAST({0} AS TEXT) COLLATE BINARY"
    as_microseconds: ClassVar = {
        **dict.fromkeys(_DATES, _ISO_MICROSECONDS),
        Kind.TIME: _ISO_CLOCK_MICROSECONDS,
    }
    is_readable_as: ClassVar = {
        Kind.NUMBER: "CAST({0} AS NUMERIC) = {0}",  # A comparison converts text only if all of it is a number.
        **dict.fromkeys(_DATES, _IS_ISO_DATE),
        Kind.TIME: f"{{0}} LIKE '%:%' AND {_ISO_CLOCK_MICROSECONDS} IS NOT NULL",
    }

    def lower(self, text: str, words: list[str]) -> str:
        """SQLite's own function knows only ASCII, so other words are found by a pattern."""
        whens = "".join(
            f" WHEN {text} GLOB {self.text(_in_any_case(word))} THEN {self.text(word)}"
            for word in words
            if _cased_beyond_ascii(word)
        )
        return f"CASE{whens} ELSE LOWER({text}) END" if whens else f"LOWER({text})"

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


def _cased_beyond_ascii(text: str) -> str:
    """Its distinct small letters that have a capital of one character."""
    small = (letter for letter in sorted(set(text)) if letter.islower() and not letter.isascii())
    return "".join(letter for letter in small if len(letter.upper()) == 1)


def _in_any_case(word: str) -> str:
    """As a GLOB pattern, in which brackets hold the choices for one character and also escape wildcards."""
    return "".join(
        f"[{letter}{letter.upper()}]" if letter.islower() or letter in "*?[" else letter for letter in word
    )


_SINCE_1970 = "CAST(TIMESTAMPDIFF(MICROSECOND, '1970-01-01', {0}) AS DOUBLE)"
_SINCE_MIDNIGHT = _SINCE_1970.format("ADDTIME(CAST('1970-01-01' AS DATETIME(6)), {0})")
_MATCHES = "CONVERT({0} USING utf8mb4) REGEXP"
_NUMBER_PATTERN = "'^ *[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]+)? *$'"
_DATE_PATTERN = "'^[0-9]{{4}}-[0-9-]+([ T][0-9:.]+([-+][0-9:]+)?)?$'"
_CLOCK_PATTERN = "'^-?[0-9]+:[0-9:.]+$'"


class MySQL(Dialect):
    title = "MySQL"
    most_columns = 1000
    longest_name = 255
    fence = "LIMIT 18446744073709551615"
    as_double = "IF(LENGTH({0}), CAST({0} AS DOUBLE), NULL)"  # Not NULLIF, since 0 equals empty text.
    as_integer = as_boolean = "IF(LENGTH({0}), CAST({0} AS SIGNED), NULL)"
    as_text = "CAST(CONVERT({0} USING utf8mb4) AS BINARY)"
    as_words = "CONVERT({0} USING utf8mb4)"
    as_microseconds: ClassVar = {
        **dict.fromkeys((Kind.DATE, Kind.DATETIME), _SINCE_1970),
        Kind.INSTANT: _SINCE_1970.format("CONVERT_TZ({0}, @@session.time_zone, '+00:00')"),
        **dict.fromkeys(_CLOCKS, _SINCE_MIDNIGHT),
    }
    is_readable_as: ClassVar = {
        Kind.NUMBER: f"CHARSET({{0}}) = 'binary' OR {_MATCHES} {_NUMBER_PATTERN}",  # As all types of number have.
        **dict.fromkeys(_DATES, f"{_MATCHES} {_DATE_PATTERN} AND {_SINCE_1970} IS NOT NULL"),
        **dict.fromkeys(_CLOCKS, f"{_MATCHES} {_CLOCK_PATTERN} AND {_SINCE_MIDNIGHT} IS NOT NULL"),
    }

    def _quote(self, name: str) -> str:
        return "`" + name.replace("`", "``") + "`"

    def text(self, text: str) -> str:
        """In hexadecimal, text depends neither on the SQL mode nor on the connection's character set."""
        plain = text.isascii() and text.isprintable() and "\\" not in text
        return super().text(text) if plain else f"_utf8mb4 X'{text.encode().hex()}'"

    def infinity(self, sign: str) -> str:
        raise ValueError("MySQL has no infinity, which this model has as a category or a label.")
