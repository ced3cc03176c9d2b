"""How each column was understood, as `fit` prints it."""

from typing import Any

import polars as pl

from hornbeam.cli.identifiers import is_missing
from hornbeam.cli.training import Training
from hornbeam.data.files.text import means_missing
from hornbeam.data.texts import is_text
from hornbeam.export.listing import Listing
from hornbeam.export.wording import counted


def list_columns(training: Training) -> Listing:
    numbered = training.numbered_ids
    rows = Listing()
    for cells in training.X:
        if cells.name in numbered:
            note = "a repeating id; --number makes it a quantity"
            rows.append(_describe(cells, note) | {"kind": kind_in_words(cells.cast(pl.String))})
        else:
            rows.append(_describe(cells, _remark(cells)))
    rows.append(_describe(training.y, "; ".join(filter(None, ["target", _remark(training.y)]))))
    rows += (
        {"column": name, "kind": "left out", "missing": "", "note": why}
        for name, why in training.left_out.items()
    )
    return rows


def _describe(cells: pl.Series, note: str) -> dict[str, Any]:
    return {
        "column": cells.name,
        "kind": kind_in_words(cells),
        "missing": int(is_missing(cells).sum()),
        "note": note,
    }


def kind_in_words(cells: pl.Series) -> str:
    if is_text(cells):
        return counted(cells.drop_nulls().n_unique(), "category", "categories")
    return "number" if cells.dtype.is_numeric() else cells.dtype.base_type().__name__.lower()


def _remark(cells: pl.Series) -> str:
    """Points out categories that the person may have meant otherwise."""
    if not is_text(cells):
        return ""
    levels = cells.unique().drop_nulls().cast(pl.String).sort()
    if len(numbers := levels.filter(levels.cast(pl.Float64, strict=False).is_finite())):
        return f"{numbers[0]} is read as text, not as a number"
    if len(gaps := levels.filter(means_missing(levels) & (levels != ""))):
        return f"{gaps[0]} is a category; --missing makes it missing"
    bare = levels.str.normalize("NFKC").str.to_lowercase().str.strip_chars_end(".")
    if len(repeated := bare.filter(bare.is_duplicated())):
        alike = levels.filter(bare == repeated[0])
        remedy = "; --lower joins them" if alike[0].lower() == alike[1].lower() else ""
        return f"{alike[0]} and {alike[1]} are different categories{remedy}"
    return ""
