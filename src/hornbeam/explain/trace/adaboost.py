"""The worked solution of AdaBoost, round by round."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from hornbeam.data.table import Table
from hornbeam.data.targets import Targets
from hornbeam.explain.trace.view import View, name_test, title_of, tree_text
from hornbeam.explain.worksheet import Figure, Section, Worksheet
from hornbeam.export.listing import Listing
from hornbeam.export.wording import counted, target_name
from hornbeam.learn.adaboost import Round
from hornbeam.learn.settings import AdaBoostSettings
from hornbeam.model.conditions import printable
from hornbeam.model.model import Model

_LOSSES = {"linear": "d", "square": "d^2", "exponential": "1 - exp(-d)"}


@dataclass
class AdaBoostTrace:
    name: str
    table: Table
    targets: Targets
    settings: AdaBoostSettings
    view: View
    max_rounds: int
    max_rows: int
    row_numbers: np.ndarray

    def __post_init__(self) -> None:
        classes = self.targets.outputs.classes
        self._labels: list[object] = classes[0].tolist() if classes else []
        self._votes = np.zeros((self.table.n_rows, len(self._labels)))

    def worksheet(self, rounds: Iterator[Round]) -> Worksheet:
        """`rounds` may go one beyond the last, to show the weights that the last leaves."""
        # Each round overwrites the weights of the one before.
        kept = itertools.chain((found._replace(weights=found.weights.copy()) for found in rounds), [None])
        pairs = itertools.islice(itertools.pairwise(kept), self.settings.n_estimators)
        summary = Listing()
        details = []
        for number, (found, following) in enumerate(pairs, 1):
            assert found is not None
            model = Model.of_tree(self.table.schema, self.targets.outputs, found.tree)
            values = model.predictor.values(self.table, self.settings.n_jobs)
            predicted = model.choose(values) if self._labels else values[:, 0]
            if self._labels:
                self._votes[np.arange(len(predicted)), predicted] += found.coefficient
            summary.append(self._summary(number, model, found))
            if number <= self.max_rounds:
                details.append(self._detail(number, model, found, following, predicted))
        opening = Section(title_of(self.name, len(self.targets.rows), self.table), list(self._rules()))
        return Worksheet([opening, *details, self._closing(summary)])

    def _rules(self) -> Iterator[str]:
        rate = "" if self.settings.learning_rate == 1 else f"{self.settings.learning_rate:g} * "
        if not self._labels:
            yield (
                "Each tree is grown on rows drawn by weight. A row's loss is "
                f"{_LOSSES[self.settings.loss]}, where d is its absolute error as a share of the largest. The "
                f"tree's error e is the weighted mean loss, and its coefficient is {rate}ln((1 - e) / e). Each "
                "weight is multiplied by exp(coefficient * loss), and all are scaled to sum to 1. The model "
                "predicts the median of the trees, weighted by their coefficients."
            )
            return
        others = f" * {len(self._labels) - 1}" if len(self._labels) > 2 else ""
        yield (
            "A tree's error e is the weight of the rows that it gets wrong, and its coefficient (SAMME's) is "
            f"{rate}ln((1 - e) / e{others}). The weights of those rows are multiplied by exp(coefficient), and "
            "all are scaled to sum to 1. The model predicts the class whose trees' coefficients add up to most."
        )
        if len(self._labels) == 2:
            first, second = map(printable, self._labels)
            yield (
                "Textbooks use alpha, which is half the coefficient and gives the same weights and predictions. "
                f"f(x) adds alpha for each tree so far that says {second}, and subtracts it for {first}."
            )

    def _summary(self, number: int, model: Model, found: Round) -> dict[str, object]:
        figure = self.view.figure
        rows = self.targets.rows
        line: dict[str, object] = {
            "round": number,
            "error": figure(found.error),
            "coefficient": figure(found.coefficient),
        }
        if len(self._labels) == 2:
            line["alpha"] = figure(found.coefficient / 2)
        if self._labels:
            wrong = model.choose(self._votes[rows]) != self.targets.y[rows, 0]
            line["mistakes so far"] = int(wrong.sum())
        return line | {"first test": name_test(model, 0) if found.tree.node_count > 1 else "none"}

    def _detail(
        self, number: int, model: Model, found: Round, following: Round | None, predicted: np.ndarray
    ) -> Section:
        figure = self.view.figure
        rows = self.targets.rows
        verdict = f"Error {figure(found.error)}, coefficient {figure(found.coefficient)}"
        verdict += f", alpha {figure(found.coefficient / 2)}." if len(self._labels) == 2 else "."
        section = Section(f"Round {number}", [tree_text(model, self.view), verdict])
        if len(rows) > self.max_rows:
            weights = (following or found).weights[rows]
            rows = rows[np.argsort(-weights, kind="stable")[: self.max_rows]]
            section.parts.append(
                f"{'After' if following else 'In'} this round the weights run from {weights.min():.3g} to "
                f"{weights.max():.3g}, and are worth {1 / np.square(weights).sum():,.0f} equal rows. "
                f"The heaviest of the {len(weights):,} rows:"
            )

        def shown(value: float) -> str | Figure:
            return str(self._labels[int(value)]) if self._labels else figure(value)

        def line(row: int) -> dict[str, object]:
            cells: dict[str, object] = {
                "row": int(self.row_numbers[row]),
                "weight": figure(found.weights[row]),
            }
            cells[f"true {target_name(model)}"] = shown(self.targets.y[row, 0])
            cells["tree says"] = shown(predicted[row])
            if following:
                cells["next weight"] = figure(following.weights[row])
            if len(self._labels) == 2:
                cells["f(x)"] = figure((self._votes[row, 1] - self._votes[row, 0]) / 2)
            return cells

        section.parts.append(Listing(map(line, rows)))
        return section

    def _closing(self, summary: Listing) -> Section:
        section = Section(f"The model: {counted(len(summary), 'round')}", [summary])
        last = summary[-1]
        if self._labels:
            section.parts.append(
                "Mistakes so far are the rows that the trees up to that round get wrong together."
            )
        if last["error"] == 0:
            section.parts.append("The last tree is perfect, so it gets the coefficient 1 and boosting ends.")
        elif len(summary) < self.settings.n_estimators:
            limit = "was no better than chance" if self._labels else "had an error of a half or more"
            section.parts.append(f"Boosting ended early, at a tree that {limit}.")
        if len(summary) > self.max_rounds:
            section.parts.append(f"Those after round {self.max_rounds:,} are shown only in this table.")
        return section
