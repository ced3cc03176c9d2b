"""A tree as if-then rules that are the model itself."""

import functools
import html
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from hornbeam.export.listing import Listing
from hornbeam.export.outcomes import adjusted_share, events_in_exposure
from hornbeam.export.walk import stops
from hornbeam.export.wording import (
    counted_rows,
    default_branch,
    number,
    percent,
    prediction_speller,
    slot_names,
    target_name,
)
from hornbeam.model.conditions import branch_tests, printable
from hornbeam.model.figures import ratio
from hornbeam.model.model import Model
from hornbeam.model.nodes import Branches, Route, extend

_MOST_IN_A_NOTEBOOK = 200
_STOPPING = "A row that meets none of those rules takes the first of these that it meets:"
_STOPPING_IN_SHORT = "A row that meets no rule gets the prediction of the last node that it reaches."
_SPREADING = (
    "A row with a missing value or an unseen category may meet no rule. It then gets a blend of the rules "
    "that its other values allow, in proportion to their support."
)


@dataclass(frozen=True)
class Rule:
    """One leaf. Its figures count rows, whatever their weights. One that it does not have is None.

    Attributes
    ----------
    node : int
        The leaf's id, as `apply` gives it.
    conditions : tuple of str
        One for each column on the way. A row must meet them all.
    prediction
    n_rows, support : int, float
        The training rows that meet the conditions, and their share of all.
    confidence : float
        The share of those rows that have the predicted class.
    rate : float
        With two classes, the share that have the event. For regression, their mean, or their events for each
        unit of exposure.
    lift : float
        The rate over that of all rows, unless some mean is negative. With more classes, the confidence over the
        predicted class's share of all rows.
    probability : float
        What the leaf predicts for the event, or with more classes for its own, after any weights and shrinkage.
    events, exposure : float
        In a tree of rates.
    """

    node: int
    conditions: tuple[str, ...]
    prediction: Any
    n_rows: int
    support: float | None = None
    confidence: float | None = None
    rate: float | None = None
    lift: float | None = None
    probability: float | None = None
    events: float | None = None
    exposure: float | None = None

    @property
    def premise(self) -> str:
        """The conditions on one line."""
        return one_line(self.conditions)


class Rules(Sequence[Rule]):
    """One rule for each leaf, in the tree's order. It prints as text, and is a table in a notebook."""

    def __init__(self, model: Model, complete: bool = False, most: int | None = None) -> None:
        (tree,) = model.ensemble.trees
        self._model = model
        self._figures = model.figures
        self._target = printable(target_name(model))
        self._spell = prediction_speller(model)
        event = self._figures.event
        self._event = None if event is None else printable(slot_names(model)[event])
        self._rules: list[Rule] = []
        self.fallbacks: list[Rule] = []
        """Where rows can stop short of a leaf (ID3): a rule for each such node, to be tried in order."""
        self.note = _SPREADING if tree.spreads else "" if complete else unsaid_values_note(model)
        leaves = np.flatnonzero(tree.is_leaf)
        wanted = stops(tree)
        wanted[leaves[np.argsort(-self._figures.rows[leaves], kind="stable")[:most]]] = True
        found = dict(premises(model, wanted, complete))
        nodes = np.array(list(found))
        rules = map(Rule, tree.ids[nodes].tolist(), found.values(), *_conclusions(model, nodes))
        for rule, is_leaf in zip(rules, tree.is_leaf[nodes].tolist(), strict=True):
            (self._rules if is_leaf else self.fallbacks).append(rule)
        self.fallbacks.reverse()  # Each node then comes after all that lie below it.

    def __len__(self) -> int:
        return len(self._rules)

    def __getitem__(self, place: Any) -> Any:
        return self._rules[place]

    def __iter__(self) -> Iterator[Rule]:
        return iter(self._rules)

    def table(self) -> Listing:
        """A list of dicts, which `pandas.DataFrame` and `polars.DataFrame` take."""
        names = ["support", "confidence", "events", "exposure", "rate", "lift", "probability"]
        if not self._figures.adjustment:  # Then the prediction is the rate.
            names.remove("probability" if self._model.outputs.classes else "rate")
        names = [name for name in names if any(getattr(rule, name) is not None for rule in self)]
        return Listing(
            {"node": rule.node, "rule": rule.premise, "prediction": rule.prediction}
            | ({"rows": rule.n_rows} if self._figures.rows[0] else {})  # XGBoost counts none.
            | {name: getattr(rule, name) for name in names}
            for rule in self
        )

    def __repr__(self) -> str:
        parts = [self._paragraph(f"Rule for leaf {rule.node}", rule) for rule in self]
        if self.fallbacks:
            parts.append(_STOPPING)
        parts += [self._paragraph(f"Fallback for node {rule.node}", rule) for rule in self.fallbacks]
        return "\n\n".join(filter(None, [*parts, self.note]))

    def _repr_html_(self) -> str:
        notes = self.table_notes()
        if len(self) > _MOST_IN_A_NOTEBOOK:
            notes.append(f"These are the first {_MOST_IN_A_NOTEBOOK} of {len(self):,} rules.")
        paragraphs = "".join(f"<p>{html.escape(note)}</p>" for note in notes if note)
        return self.rounded_table(_MOST_IN_A_NOTEBOOK)._repr_html_() + paragraphs

    def table_notes(self) -> list[str]:
        """What a table of the rules does not show."""
        return [self.note, _STOPPING_IN_SHORT] if self.fallbacks else [self.note]

    def rounded_table(self, most: int | None = None) -> Listing:
        """`table()` in words and rounded figures."""
        classes = bool(self._model.outputs.classes)
        of_event = f" of {self._event}" if self._event else ""
        titles = {
            "node": "leaf",
            "rate": f"rate{of_event}" if classes or self._figures.exposure is not None else "mean",
            "probability": self._figures.adjustment,
        }
        formats: dict[str, Callable[[Any], str]] = {
            "lift": functools.partial(number, digits=3),
            "prediction": self._spell,
        }
        for name in ("support", "confidence", "probability", "rate") if classes else ("support",):
            formats[name] = percent
        return self.table().formatted(formats, titles, most)

    def _paragraph(self, title: str, rule: Rule) -> str:
        heading = ", ".join(self._grounds(rule))
        premise = "if   " + "\n  and  ".join(rule.conditions) if rule.conditions else "always"
        result = f"{self._target} = {self._spell(rule.prediction)}"
        if self._figures.adjustment and not self._model.outputs.classes:
            result += f" ({self._figures.adjustment})"
        return f"{title}{heading and ': '}{heading}\n  {premise}\n  then {result}"

    def _grounds(self, rule: Rule) -> Iterator[str]:
        figures = self._figures
        if rule.support is not None:
            yield counted_rows(rule.n_rows, figures.row_name)
            yield f"support {percent(rule.support)}"
        if rule.exposure is not None:
            yield events_in_exposure(math.nan if rule.events is None else rule.events, rule.exposure)
        if rule.probability is not None and (rule.n_rows or rule.support is None):
            name = "confidence" if self._event is None else f"rate of {self._event}"
            share = rule.confidence if self._event is None else rule.rate
            adjusted = adjusted_share(figures, math.nan if share is None else share, rule.probability)
            if share is None:
                yield f"{name}: {adjusted}"
            else:
                yield f"{name} {percent(share)}" + (f" ({adjusted})" if adjusted else "")
        elif figures.adjustment and rule.rate is not None:
            yield f"{'mean' if rule.exposure is None else 'rate'} {self._spell(rule.rate)}"
        if rule.lift is not None:
            yield f"lift {number(rule.lift, 3)}"


def one_line(conditions: Sequence[str]) -> str:
    several = len(conditions) > 1
    parts = (f"({part})" if several and " or " in part else part for part in conditions)
    return " and ".join(parts) or "always"


def unsaid_values_note(model: Model) -> str:
    """Where the values go that the short form of the rules is silent on."""
    (tree,) = model.ensemble.trees
    nodes = tree.nodes
    had_missing = np.isin(nodes["column"], list(Branches(model).had_missing))
    unsaid = {}
    if len(splits := np.flatnonzero(~tree.is_leaf & ~had_missing & (nodes["missing_branch"] >= 0))):
        unsaid["a missing value that no condition mentions"] = splits, nodes["missing_branch"][splits]
    if len(splits := np.flatnonzero(tree.splits_categories & (nodes["unlisted_branch"] >= 0))):
        tests = (branch_tests(model.schema, tree, split) for split in splits.tolist())
        branches = np.array([[test.unseen for test in sides].index(True) for sides in tests])
        unsaid["a category that training never saw"] = splits, branches
    if not unsaid:
        return ""
    branch = default_branch(tree, *map(np.concatenate, zip(*unsaid.values(), strict=True)))
    return f"A row follows {branch} if it has {', or '.join(unsaid)}. The complete rules spell this out."


def premises(
    model: Model, wanted: np.ndarray, complete: bool = False
) -> Iterator[tuple[int, tuple[str, ...]]]:
    """Each wanted node in preorder, with its conditions. A branch rewords only that of its own column."""
    (tree,) = model.ensemble.trees
    branches = Branches(model, complete)
    on_the_way = tree.count_below(wanted).tolist()
    is_wanted = wanted.tolist()
    waiting: list[tuple[int, Route, dict[str, str]]] = [(0, {}, {})]
    while waiting:
        index, route, phrases = waiting.pop()
        if is_wanted[index]:
            yield index, tuple(phrases.values())
        if on_the_way[index] == is_wanted[index]:
            continue
        for child, condition in reversed(list(zip(tree.children(index), branches.of(index), strict=True))):
            if on_the_way[child]:
                name = condition.column.name
                longer = extend(route, condition)
                waiting.append((child, longer, phrases | {name: longer[name].phrase(complete)}))


def _conclusions(model: Model, nodes: np.ndarray) -> list[list[Any]]:
    """For these nodes, each field of `Rule` that follows the conditions."""
    figures = model.figures
    columns = {"support": ratio(figures.rows[nodes], figures.rows[0])}
    if len(model.outputs.names) == 1 and model.outputs.classes:
        predicted = model.choose(figures.values[nodes])
        shown = predicted if figures.event is None else figures.event
        columns["confidence"] = figures.rates[nodes, predicted]
        columns["probability"] = figures.values[nodes, shown]
        columns["lift"] = ratio(figures.rates[nodes, shown], figures.rates[0, shown])
        if figures.event is not None:
            columns["rate"] = figures.rates[nodes, figures.event]
    elif len(model.outputs.names) == 1 and model.objective:
        columns["rate"] = figures.rates[nodes, 0]
        if not (figures.rates < 0).any():
            columns["lift"] = ratio(columns["rate"], figures.rates[0, 0])
        if figures.exposure is not None:
            columns["events"] = figures.totals[nodes, 0]
            columns["exposure"] = figures.exposure[nodes]
    absent = np.full(len(nodes), np.nan)
    optional = [columns.get(field.name, absent) for field in fields(Rule) if field.default is None]
    return [
        model.decide(figures.values[nodes]).tolist(),
        figures.rows[nodes].round().astype(int).tolist(),
        *(np.where(np.isnan(column), np.array(None), column).tolist() for column in optional),
    ]
