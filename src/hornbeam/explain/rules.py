"""A tree as if-then rules that are the model itself."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hornbeam.export.listing import Listing
from hornbeam.export.wording import counted, number, percent, prediction_text, target_name
from hornbeam.model.conditions import printable
from hornbeam.model.ensemble import Model
from hornbeam.model.nodes import walk_routes
from hornbeam.model.tree import STOP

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
        self._model = model
        self._rules: list[Rule] = []
        self.fallbacks: list[Rule] = []
        """Where rows can stop short of a leaf (ID3): a rule for each such node, to be tried in order."""
        self.note = _SPREADING if tree.spreads else ""
        stops = (tree.nodes["missing_slot"] == STOP) | (tree.nodes["unlisted_slot"] == STOP)
        leaves, wanted = np.flatnonzero(tree.is_leaf), stops.copy()
        wanted[leaves[np.argsort(-tree.nodes["weight"][leaves], kind="stable")[:most]]] = True
        for index, rule in _make_rules(model, wanted, complete):
            (self.fallbacks if stops[index] else self._rules).append(rule)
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
        result = f"{printable(target_name(self._model))} = {prediction_text(self._model, rule.prediction)}"
        return "\n".join([f"{title}: {rule.figures}", *(lines or ["  always"]), f"  then {result}"])


def _make_rules(model: Model, wanted: np.ndarray, complete: bool) -> Iterator[tuple[int, Rule]]:
    (tree,) = model.ensemble.trees
    predictions, supports = model.decide(tree.values).tolist(), tree.nodes["weight"] / tree.nodes["weight"][0]
    confidences, lifts = _strengths(model)
    gapped = {model.schema.names[place] for place in tree.nodes["column"][tree.nodes["saw_missing"] > 0]}
    for index, route in walk_routes(model):
        if wanted[index]:
            conditions = tuple(
                replace(condition, saw_missing=complete or name in gapped).whole().phrase(exact=True)
                for name, condition in route.items()
            )
            figures = (
                int(tree.nodes["n_rows"][index]),
                float(supports[index]),
                confidences[index],
                lifts[index],
            )
            yield index, Rule(int(tree.ids[index]), conditions, predictions[index], *figures)


def _strengths(model: Model) -> tuple[list[Any], list[Any]]:
    """Each node's confidence and lift, or None where they have no meaning."""
    values = model.ensemble.trees[0].values
    none = [None] * len(values)
    if len(model.outputs.names) > 1:
        return none, none
    if not model.outputs.classes:
        return none, (values[:, 0] / values[0, 0]).tolist() if values.min() >= 0 < values[0, 0] else none
    chosen = model.choose(values)
    confidences = values[np.arange(len(values)), chosen]
    return confidences.tolist(), (confidences / np.where(confidences > 0, values[0, chosen], 1)).tolist()
