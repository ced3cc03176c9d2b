"""Dates and times as they are written: 2024-01-31, 31/01/2024, 1/31/24, 31 Jan 2024, 3:04 PM."""

import polars as pl

from hornbeam.data.files.text import clean

MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_PARTS = r"^(?<day>.+?)(?:(?:T|,? +)(?<time>\d\d?:\d\d.*?) ?(?<zone>Z|UTC|[+-]\d\d(?::?\d\d)?)?)?$"
_CLOCKS = ("%H:%M:%S%.f", "%H:%M", "%I:%M:%S%.f%p", "%I:%M%p")

# Each pattern, for a day whose parts are joined by dashes, guards a format that would accept too much.
_PLAIN_DAYS = {
    r"\d{4}-\d\d?-\d\d?": "%Y-%m-%d",
    r"\d\d?-\p{L}+-\d{4}": "%d-%B-%Y",
    r"\d\d?-\p{L}+-\d\d": "%d-%B-%y",
    r"\p{L}+-\d\d?-\d{4}": "%B-%d-%Y",
}
_ORDERED_DAYS = {
    "dmy": {r"\d\d?-\d\d?-\d{4}": "%d-%m-%Y", r"\d\d?-\d\d?-\d\d": "%d-%m-%y"},
    "mdy": {r"\d\d?-\d\d?-\d{4}": "%m-%d-%Y", r"\d\d?-\d\d?-\d\d": "%m-%d-%y"},
    "ymd": {r"\d\d-\d\d?-\d\d?": "%y-%m-%d"},
}
_VERSION = r"^(?:\d\.\d+|\d\d\.\d)\.\d\d$"  # 1.2.10 is no date.
_DURATIONS = (
    r"^(?<sign>-?)(?:(?<days>[0-9]+) days?,? )?(?<hours>[0-9]+):(?<minutes>[0-5][0-9])"
    r"(?::(?<seconds>[0-5][0-9](?:\.[0-9]+)?))?$",
    r"^(?<sign>-?)P(?:(?<days>[0-9]+)D)?"
    r"(?:T(?:(?<hours>[0-9]+)H)?(?:(?<minutes>[0-9]+)M)?(?:(?<seconds>[0-9]+(?:\.[0-9]+)?)S)?)?$",
)
_MICROSECONDS = {"days": 86_400e6, "hours": 3_600e6, "minutes": 60e6, "seconds": 1e6}


def read_dates(cells: pl.Series, order: str) -> pl.Series:
    """Dates, or datetimes if any cell has a time, with null for each cell that is neither."""
    distinct = cells.unique()
    parts = clean(distinct).str.extract_groups(_PARTS).struct.unnest()
    dashed = (
        pl.col("day")
        .str.replace(_VERSION, "")
        .str.replace_all("[/., 年月日-]+", "-")
        .str.strip_chars_end("-")
    )
    parts = parts.with_columns(dashed.str.replace(r"(\d)(?:st|nd|rd|th)-", "${1}-"))
    day = pl.col("day")
    values = pl.coalesce(
        pl.when(day.str.contains(f"^{pattern}$")).then(day).str.to_date(spelling, strict=False)
        for pattern, spelling in (_PLAIN_DAYS | _ORDERED_DAYS[order]).items()
    )
    if parts["time"].count():
        values = values.dt.combine(_clock(pl.col("time").fill_null("0:00")), "us")
    if 2 * parts["zone"].count() > parts["day"].count():
        zone = pl.col("zone").str.replace("UTC", "Z")
        stamps = values.dt.to_string("%Y-%m-%d %H:%M:%S%.f") + zone
        values = stamps.str.to_datetime("%Y-%m-%d %H:%M:%S%.f%#z", time_unit="us", strict=False)
    else:  # A time with a zone cannot be ordered among those without.
        values = pl.when(pl.col("zone").is_null()).then(values)
    read = parts.select(values).to_series()
    return cells.replace_strict(distinct, read, return_dtype=read.dtype)


def read_times(cells: pl.Series) -> pl.Series:
    return clean(cells).to_frame().select(_clock(pl.first())).to_series()


def _clock(text: pl.Expr) -> pl.Expr:
    shaped = pl.when(text.str.contains(r"^\d\d?:\d\d")).then(text.str.replace(" ", "", literal=True))
    return pl.coalesce(shaped.str.to_time(spelling, strict=False) for spelling in _CLOCKS)


def read_durations(cells: pl.Series) -> pl.Series:
    """From 36:15 and 36:15:00, as a spreadsheet shows hours, or 1 days 12:15:00, or ISO 8601's P1DT12H15M."""
    text = clean(cells).to_frame("text")

    def read(pattern: str) -> pl.Expr:
        parts = pl.col("text").str.extract_groups(pattern).struct
        amounts = (parts[unit].cast(pl.Float64).fill_null(0) * size for unit, size in _MICROSECONDS.items())
        sign = pl.when(parts["sign"] == "-").then(-1).otherwise(1)
        return pl.when(pl.col("text").str.contains(pattern)).then(sign * pl.sum_horizontal(amounts))

    microseconds = pl.when(pl.col("text").str.contains(r"\d")).then(pl.coalesce(map(read, _DURATIONS)))
    return text.select(microseconds.round().cast(pl.Int64, strict=False).cast(pl.Duration("us"))).to_series()
