"""A tree's leaves as segments, ranked by their rate, and checked on new rows."""

from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from hornbeam.explain.intervals import Means, Rates, Sample, Shares, beyond_chance
from hornbeam.explain.rules import one_line, premises
from hornbeam.export.listing import Listing
from hornbeam.export.walk import stops
from hornbeam.export.wording import amount, number, percent
from hornbeam.learn.scoring import poisson_deviances
from hornbeam.model.conditions import printable
from hornbeam.model.figures import NodeFigures, ranking_slot, ratio
from hornbeam.model.given_rows import GivenRows
from hornbeam.model.model import Model
from hornbeam.runtime.errors import InputError

_MOST_SHOWN = 100

Columns = dict[str, np.ndarray]


class Segments(pl.DataFrame):
    """A Polars table that shows all its columns and whole rules, where Polars would cut them short."""

    def rounded(self, most: int | None = None) -> Listing:
        """Its first rows for reading: shares as percentages, and the rule last."""
        names = sorted(self.columns, key=lambda name: name == "rule")
        is_share = "events" in names and "exposure" not in names
        formats = {name: _format(name, is_share) for name in names if self.schema[name].is_float()}
        formats |= {
            name: amount for name in names if name.endswith(("rows", "events")) and name not in formats
        }
        return Listing(self.select(names).head(most or self.height).to_dicts()).formatted(formats)

    def __str__(self) -> str:
        return "\n".join([repr(self.rounded(_MOST_SHOWN)), self._left_out()]).rstrip() or super().__str__()

    __repr__ = __str__

    def _repr_html_(self, **_: Any) -> str:
        return self.rounded(_MOST_SHOWN)._repr_html_() + self._left_out()

    def _left_out(self) -> str:
        if self.height <= _MOST_SHOWN:
            return ""
        return f"These are the first {_MOST_SHOWN} of {self.height:,} rows."


def _format(name: str, is_share: bool) -> Callable[[float], str]:
    if "share_of" in name or (is_share and name.endswith(("rate", "low", "high"))):
        return lambda share: percent(share) if 0 <= share <= 1 + 1e-9 else amount(share)
    return (lambda lift: number(lift, 3)) if name.endswith("lift") else amount


def find_segments(model: Model, given: GivenRows | None) -> Segments:
    """For a one-tree model with one output."""
    table = segment_figures(model, given)
    rules = _rules(model, table["segment"].to_numpy())
    return Segments(table.insert_column(1, pl.Series("rule", rules, pl.String)))


def segment_figures(model: Model, given: GivenRows | None) -> pl.DataFrame:
    """The table without its rules."""
    if len(model.outputs.names) > 1:
        raise ValueError(f"Segments are ranked by one target, but this tree has {len(model.outputs.names)}.")
    (tree,) = model.ensemble.trees
    figures = model.figures
    if not figures.rows[0] and given is None:
        raise InputError("This model holds no counts of its training rows, so its segments need {X} and {y}.")
    slot = ranking_slot(model)
    rows, old = _training_sample(model, figures, slot)
    new_rows, new = _new_sample(model, given, slot) if given else (np.zeros(tree.node_count), None)

    # ID3 stops a row at a split that has no branch for it.
    is_segment = tree.is_leaf | (rows > 0) | (new_rows > 0)
    rates = ratio(old.totals, old.sizes)
    merits = np.where(np.isnan(rates) & ((rows > 0) | (figures.rows[0] == 0)), tree.values[:, slot], rates)
    order = np.lexsort((tree.ids, -rows, -merits))
    nodes = order[is_segment[order]]

    old = _take(old, nodes)
    columns = _describe(rows[nodes], old, tree.exposure is not None)
    if figures.adjustment:
        columns[adjusted_name(figures, "rate")] = tree.values[nodes, slot]
    if given:
        new = None if new is None else _take(new, nodes)
        found = _describe(new_rows[nodes], new, tree.exposure is not None)
        columns |= {f"new_{name}": column for name, column in found.items()}
        if new is not None:
            columns["shifted"] = _shifted(old, new)
        sizes = (Shares(part, np.full(len(part), part.sum())) for part in (rows[nodes], new_rows[nodes]))
        columns["size_shifted"] = _shifted(*sizes)
    if not model.outputs.classes and tree.exposure is None:
        columns = {_name_for_means(name): column for name, column in columns.items()}

    table = pl.DataFrame({"segment": tree.ids[nodes].astype(np.int64)} | columns, nan_to_null=True)
    if not tree.spreads:
        counts = ["rows", "new_rows", *(["events", "new_events"] if model.outputs.classes else [])]
        table = table.with_columns(pl.col(name).round().cast(pl.Int64) for name in counts if name in columns)
    return table


def adjusted_name(figures: NodeFigures, rate: str) -> str:
    """The column of what the leaves predict, such as `weighted_rate`, `shrunk_mean` or `median`."""
    adjustment = figures.adjustment.replace(" ", "_")
    return adjustment if "median" in adjustment else f"{adjustment}_{rate}"


def _training_sample(model: Model, figures: NodeFigures, slot: int) -> tuple[np.ndarray, Sample]:
    """For each node, the training rows that end in it."""
    (tree,) = model.ensemble.trees

    def ending_here(amounts: np.ndarray) -> np.ndarray:
        passed_on = np.bincount(tree.parents[1:], amounts[1:], tree.node_count)
        return np.where(tree.is_leaf | stops(tree), amounts - passed_on, 0.0)

    rows = ending_here(figures.rows)
    totals = ending_here(figures.totals[:, slot])
    if model.outputs.classes:
        return rows, Shares(totals if tree.spreads else totals.round(), rows)
    impurities = tree.nodes["impurity"].clip(0)
    if model.criterion == "poisson":  # Its impurity is half the deviance of each unit of exposure.
        sizes = ending_here(figures.sizes)
        return rows, Rates(totals, sizes, _dispersion(2 * impurities * sizes, rows))
    variances = impurities if model.criterion == "squared_error" else np.full(tree.node_count, np.nan)
    return rows, Means(totals, rows, variances)


def _new_sample(model: Model, given: GivenRows, slot: int) -> tuple[np.ndarray, Sample | None]:
    (tree,) = model.ensemble.trees
    places, ends, shares = model.predictor.arrivals(given.table)

    def add_up(amounts: np.ndarray | float) -> np.ndarray:
        return np.bincount(ends, shares * amounts, tree.node_count)

    rows = add_up(1.0)
    if given.y is None:
        return rows, None
    y = given.y[places, 0]
    if model.outputs.classes:
        return rows, Shares(add_up(y == slot), rows)
    totals = add_up(y)
    if model.criterion == "poisson":
        exposure = np.ones(len(y)) if given.exposure is None else given.exposure[places]
        sizes = add_up(exposure)
        deviances = poisson_deviances(y, ratio(totals, sizes)[ends] * exposure)
        return rows, Rates(totals, sizes, _dispersion(add_up(deviances), rows))
    return rows, Means(totals, rows, ratio(add_up((y - ratio(totals, rows)[ends]) ** 2), rows))


def _dispersion(deviances: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return np.fmax(ratio(deviances, rows - 1), 1)


def _take(sample: Sample, nodes: np.ndarray) -> Sample:
    return type(sample)(*(field[nodes] for field in sample))


def _describe(rows: np.ndarray, sample: Sample | None, has_exposure: bool) -> Columns:
    """The columns for segments that are in their final order."""
    share_of_rows = _running_share(rows)
    if sample is None:
        return {"rows": rows, "share_of_rows": share_of_rows}
    rates = ratio(sample.totals, sample.sizes)
    low, high = sample.interval()
    # Shares and lift mean nothing where some totals are negative.
    amounts = np.full(len(rows), np.nan) if (sample.totals < 0).any() else sample.totals
    columns = {
        "rows": rows,
        "exposure": sample.sizes,
        "events": sample.totals,
        "rate": rates,
        "low": low,
        "high": high,
        "lift": ratio(rates, ratio(amounts.sum(), sample.sizes.sum())),
        "share_of_rows": share_of_rows,
        "share_of_exposure": _running_share(sample.sizes),
        "share_of_events": _running_share(amounts),
    }
    return {name: column for name, column in columns.items() if has_exposure or "exposure" not in name}


def _running_share(amounts: np.ndarray) -> np.ndarray:
    running = np.cumsum(amounts)
    return ratio(running, running[-1])


def _shifted(old: Any, new: Any) -> np.ndarray:
    """Both samples are of one kind."""
    return beyond_chance(np.where((old.sizes > 0) & (new.sizes > 0), old.p_values(new), np.nan))


def _name_for_means(name: str) -> str:
    return name.replace("events", "total").replace("rate", "mean")


def _rules(model: Model, ids: np.ndarray) -> list[str]:
    (tree,) = model.ensemble.trees
    rules = {}
    for node, conditions in premises(model, np.isin(tree.ids, ids)):
        if tree.children(node):
            column = printable(model.schema.names[tree.nodes["column"][node]])
            conditions = (*conditions, f"{column} has no branch")
        rules[node] = one_line(conditions)
    return [rules[node] for node in tree.preorder[ids].tolist()]
