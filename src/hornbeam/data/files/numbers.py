"""Numbers as they are written: 1234.5, 1,234.5, 1.234,5, (12), $12 and 12%."""

from typing import Any

import numpy as np
import polars as pl

from hornbeam.data.files.text import clean

# These describe a cell whose decimal mark is a point. The second grouping is India's.
_WHOLE = r"\d*|[1-9]\d{0,2}(?:[, '’]\d{3})+|[1-9]\d?(?:,\d\d)+,\d{3}"
_NUMBER = rf"^[+-]?(?:{_WHOLE})(?:\.\d*)?(?:[eE][+-]?\d+)?$"
_UNIT = r"\p{Sc}|%"
EXACT_INTEGERS = 2**53


def read_numbers(cells: pl.Series, decimal: str) -> pl.Series:
    """The values under one decimal mark, with null for each cell that is not a number."""
    if decimal == ",":
        cells = cells.str.replace_many([",", "."], [".", ","])
    values = cells.cast(pl.Float64, strict=False)
    if values.null_count() > cells.null_count():
        rows = (values.is_null() & cells.is_not_null()).arg_true()
        plain = _without_formatting(cells.gather(rows), among_plain=bool((values != 0).any()))
        cells = cells.clone().scatter(rows, plain)
        values = cells.cast(pl.Float64, strict=False)
    extremes: list[Any] = [values.min(), values.max()]
    if any(abs(extreme or 0) >= EXACT_INTEGERS for extreme in extremes):
        exact = cells.cast(pl.Int64, strict=False)
        return exact if exact.null_count() == values.null_count() else values
    return values


def narrow(values: pl.Series) -> pl.Series:
    """Whole numbers as integers, whether they were written 12 or 12.0."""
    if not values.dtype.is_float():
        return values
    numbers = values.to_numpy()
    n_whole = np.count_nonzero((numbers == np.floor(numbers)) & (np.abs(numbers) < float(EXACT_INTEGERS)))
    return values.cast(pl.Int64) if 0 < n_whole == len(values) - values.null_count() else values


def _without_formatting(cells: pl.Series, among_plain: bool) -> pl.Series:
    """Plain numbers, as text, from those with signs, groups and units. A column may have only one unit."""
    cells = clean(cells).str.normalize("NFKC").str.replace_all("[−–]", "-")
    units = cells.str.extract(_UNIT, 0)
    usual = units.drop_nulls().mode().min() or ""
    bare = (
        cells.str.replace(rf"^([(+-]?) ?(?:{_UNIT}) ?| ?(?:{_UNIT})(\)?)$", "${1}${2}")
        .str.replace(r"^\((.+)\)$", "-${1}")
        .str.replace(r"^(.+)-$", "-${1}")
    )
    valid = bare.str.contains(_NUMBER) & (units.is_null() | (units == usual))
    bare = bare.str.replace_all("[, '’]", "")
    if usual == "%":  # Beside 12%, a bare 12 could be twelve or twelve hundredths.
        valid = valid & units.is_not_null() & (not among_plain)
        bare = bare + "e-2"
    return pl.select(pl.when(valid).then(bare)).to_series()
