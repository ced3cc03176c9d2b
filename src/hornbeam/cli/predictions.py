"""The columns that `predict` adds to its output."""

from collections.abc import Iterator, Mapping

import numpy as np
import polars as pl

from hornbeam.cli.model_rows import Rows
from hornbeam.data.table import Table
from hornbeam.export.columns import output_suffixes
from hornbeam.model.model import Model


def prediction_columns(model: Model, rows: Rows, proba: bool) -> Iterator[pl.Series]:
    """`prediction`, then `probability_<class>` or `expected_count`. Of several outputs, each adds its name."""
    by_output = model.outputs.split(rows.values(model, pl.thread_pool_size()))
    for index, (output, values) in enumerate(zip(output_suffixes(model), by_output, strict=True)):
        if not model.outputs.classes:
            yield pl.Series(f"prediction{output}", values[:, 0])
            if "exposure" in rows.by_role:
                yield _expected_counts(values[:, 0], rows).rename(f"expected_count{output}")
            continue
        labels = pl.Series(model.outputs.classes[index].tolist(), strict=False)
        yield labels.gather(model.choose(values)).rename(f"prediction{output}")
        if proba:
            for label, chances in zip(labels.cast(pl.String), values.T, strict=True):
                yield pl.Series(f"probability{output}_{label}", chances)


def _expected_counts(rates: np.ndarray, rows: Rows) -> pl.Series:
    """A row with no exposure has no expected count."""
    exposure = rows.by_role["exposure"]
    if (is_negative := exposure < 0).any():
        row = rows.numbers.filter(is_negative)[0]
        raise ValueError(f"--exposure cannot be negative, but {exposure.name!r} is in row {row}.")
    return pl.Series(rates) * exposure


def quantile_columns(model: Model, table: Table, levels: Mapping[str, float]) -> Iterator[pl.Series]:
    if levels:
        quantiles = model.predict_quantiles(table, list(levels.values()), n_jobs=pl.thread_pool_size())
        yield from map(pl.Series, levels, quantiles.T)
