"""The columns that `predict` adds to its output."""

from collections.abc import Iterator, Mapping

import numpy as np
import polars as pl

from hornbeam.cli.model_rows import Rows
from hornbeam.data.table import Table
from hornbeam.model.model import Model
from hornbeam.serve.predictor import Predictor


def prediction_columns(model: Model, rows: Rows, proba: bool) -> Iterator[pl.Series]:
    """`prediction`, then `probability_<class>`. With several outputs, each name also has its output's."""
    names = model.outputs.names
    for index, values in enumerate(model.outputs.split(rows.values(model, pl.thread_pool_size()))):
        output = f"_{names[index] or index}" if len(names) > 1 else ""
        if not model.outputs.classes:
            yield pl.Series(f"prediction{output}", values[:, 0])
            continue
        labels = _as_series(model.outputs.classes[index])
        yield labels.gather(model.choose(values)).rename(f"prediction{output}")
        if proba:
            for label, chances in zip(labels.cast(pl.String), values.T, strict=True):
                yield pl.Series(f"probability{output}_{label}", chances)


def expected_counts(rates: pl.Series, rows: Rows) -> pl.Series:
    """A row with no exposure has no expected count."""
    exposure = rows.by_role["exposure"]
    if (is_negative := exposure < 0).any():
        row = rows.numbers.filter(is_negative)[0]
        raise ValueError(f"--exposure cannot be negative, but {exposure.name!r} is in row {row}.")
    return (rates * exposure).rename("expected_count")


def quantile_columns(predictor: Predictor, table: Table, levels: Mapping[str, float]) -> Iterator[pl.Series]:
    if levels:
        quantiles = predictor.model.predict_quantiles(
            table, list(levels.values()), n_jobs=pl.thread_pool_size()
        )
        yield from map(pl.Series, levels, quantiles.T)


def _as_series(labels: np.ndarray) -> pl.Series:
    return pl.Series(labels.tolist(), strict=False)
