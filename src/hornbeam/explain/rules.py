"""A tree as if-then rules that are the model itself."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hornbeam.export.listing import Listing
from hornbeam.export.walk import stops
from hornbeam.export.wording import counted, number, percent, prediction_speller, target_name
from hornbeam.model.conditions import branch_conditions, printable
from hornbeam.model.model import Model
from hornbeam.model.nodes import Route, extend, subtree_totals

_STOPPING = "A row that meets none of those rules takes the first of these that it meets:"
_SPREADING = (
    "A row with a missing value or an unseen category may meet no rule. It then gets a blend of the rules "
    "that its other values allow, in proportion to their support."
)


@dataclass(frozen=True)
class Rule:
    """One leaf.

    Attributes
    ----------
    node : int
        The leaf's id, as `apply` gives it.
    conditions : tuple of str
        One for each column on the way. A row must meet them all.
    prediction
    n_rows, support : int, float
        The training rows that meet the conditions, and their share of the total weight.
    confidence : float or None
        The share of their weight that has the predicted class. None for regression.
    lift : float or None
        The confidence over that class's share of all rows. For regression, the prediction over the root's,
        if no prediction is negative.
    """

    node: int
    conditions: tuple[str, ...]
    prediction: Any
    n_rows: int
    support: float
    confidence: float | None
    lift: float | None

    @property
    def premise(self) -> str:
        """The conditions on one line."""
        several = len(self.conditions) > 1
        parts = (f"({part})" if several and " or " in part else part for part in self.conditions)
        return " and ".join(parts) or "always"

    @property
    def figures(self) -> str:
        parts = [counted(self.n_rows, "row"), f"support {percent(self.support)}"]
        parts += [] if self.confidence is None else [f"confidence {percent(self.confidence)}"]
        return ", ".join(parts + ([] if self.lift is None else [f"lift {number(self.lift, 3)}"]))


class Rules(Sequence[Rule]):
    """One rule for each leaf, in the tree's order. It prints as text; `table()` has a row for each rule."""

    def __init__(self, model: Model, complete: bool = True, most: int | None = None) -> None:
        (tree,) = model.ensemble.trees
        self._target = printable(target_name(model))
        self._spell = prediction_speller(model)
        self._rules: list[Rule] = []
        self.fallbacks: list[Rule] = []
        """Where rows can stop short of a leaf (ID3): a rule for each such node, to be tried in order."""
        self.note = _SPREADING if tree.spreads else ""
        leaves = np.flatnonzero(tree.is_leaf)
        wanted = stops(tree)
        wanted[leaves[np.argsort(-tree.nodes["weight"][leaves], kind="stable")[:most]]] = True
        premises = dict(_premises(model, wanted, complete))
        nodes = np.array(list(premises))
        columns = [tree.ids[nodes].tolist(), premises.values(), *_conclusions(model, nodes)]
        for rule, is_leaf in zip(map(Rule, *columns), tree.is_leaf[nodes].tolist(), strict=True):
            (self._rules if is_leaf else self.fallbacks).append(rule)
        self.fallbacks.reverse()  # Each node then comes after all that lie below it.

    def __len__(self) -> int:
        return len(self._rules)

    def __getitem__(self, place: Any) -> Any:
        return self._rules[place]

    def table(self) -> Listing:
        """A list of dicts, which `pandas.DataFrame` and `polars.DataFrame` take."""
        figures = [name for name in ("support", "confidence", "lift") if getattr(self[0], name) is not None]
        return Listing(
            {"node": rule.node, "rule": rule.premise, "prediction": rule.prediction, "rows": rule.n_rows}
            | {name: getattr(rule, name) for name in figures}
            for rule in self
        )

    def __repr__(self) -> str:
        parts = [self._paragraph(f"Rule {place}", rule) for place, rule in enumerate(self, 1)]
        parts += [_STOPPING] * bool(self.fallbacks)
        parts += [self._paragraph(f"Fallback {place}", rule) for place, rule in enumerate(self.fallbacks, 1)]
        return "\n\n".join(filter(None, [*parts, self.note]))

    def _paragraph(self, title: str, rule: Rule) -> str:
        lines = [f"  {'and ' if place else 'if  '} {part}" for place, part in enumerate(rule.conditions)]
        result = f"{self._target} = {self._spell(rule.prediction)}"
        return "\n".join([f"{title}: {rule.figures}", *(lines or ["  always"]), f"  then {result}"])


def _premises(model: Model, wanted: np.ndarray, complete: bool) -> Iterator[tuple[int, tuple[str, ...]]]:
    """Each wanted node in preorder, with its conditions. A branch rewords only that of its own column."""
    (tree,) = model.ensemble.trees
    gapped = {
        model.schema.names[place] for place in np.unique(tree.nodes["column"][tree.nodes["saw_missing"] > 0])
    }
    on_the_way = subtree_totals(tree, wanted.astype(int)).tolist()
    is_wanted = wanted.tolist()
    waiting: list[tuple[int, Route, dict[str, str]]] = [(0, {}, {})]
    while waiting:
        index, route, phrases = waiting.pop()
        if is_wanted[index]:
            yield index, tuple(phrases.values())
        if on_the_way[index] == is_wanted[index]:
            continue
        branches = zip(tree.children(index), branch_conditions(model.schema, tree, index), strict=True)
        for child, condition in reversed(list(branches)):
            if on_the_way[child]:
                name = condition.column.name
                longer = extend(route, condition)
                merged = replace(longer[name], saw_missing=complete or name in gapped)
                waiting.append((child, longer, phrases | {name: merged.whole().phrase(exact=True)}))


def _conclusions(model: Model, nodes: np.ndarray) -> list[list[Any]]:
    """These nodes' predictions, rows, supports, confidences and lifts. The last two may have no meaning."""
    (tree,) = model.ensemble.trees
    values = tree.values[nodes]
    root = tree.values[0]
    weights = tree.nodes["weight"]
    confidences = lifts = np.full(len(nodes), None)
    if len(model.outputs.names) == len(model.outputs.classes) == 1:
        chosen = model.choose(values)
        confidences = values[np.arange(len(values)), chosen]
        lifts = confidences / np.where(confidences > 0, root[chosen], 1)
    elif len(model.outputs.names) == 1 and tree.values.min() >= 0 < root[0]:
        lifts = values[:, 0] / root[0]
    columns = (
        model.decide(values),
        tree.nodes["n_rows"][nodes],
        weights[nodes] / weights[0],
        confidences,
        lifts,
    )
    return [column.tolist() for column in columns]
