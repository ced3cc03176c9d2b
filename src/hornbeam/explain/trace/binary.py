"""The working of CART. A test is scored by having the learner grow a stump that can ask nothing else."""

import functools
import itertools
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hornbeam.data.keys import midpoint
from hornbeam.data.schema import Kind, Schema
from hornbeam.data.table import Table
from hornbeam.explain.trace.nodes import Visit, branches_of
from hornbeam.explain.trace.view import View, tallied, tally
from hornbeam.export.columns import values_of
from hornbeam.export.listing import Listing
from hornbeam.export.wording import brief
from hornbeam.learn.cart.learner import CartLearner, count_features, count_of, read_directions
from hornbeam.learn.editing.search import stump_settings
from hornbeam.learn.learner import Learner
from hornbeam.learn.settings import CartSettings, SmallTreeSettings
from hornbeam.model.conditions import Condition, branch_conditions
from hornbeam.model.tree import Tree

_ENTROPY = ("entropy", "the mean entropy of its two sides, in bits", "")
_CRITERIA = {  # A name, its meaning for a test, and a regression leaf's value.
    "gini": ("Gini index", "the mean over its two sides of 1 - the sum of the squared class shares", ""),
    "entropy": _ENTROPY,
    "log_loss": _ENTROPY,
    "squared_error": ("squared error", "the sum of the squared distances from each side's mean", "mean"),
    "absolute_error": ("absolute error", "the sum of the distances from each side's median", "median"),
    "poisson": ("half deviance", "half the Poisson deviance from each side's mean", "mean"),
}
_ANY_CRITERION = ("loss", "the sum of its two sides' losses", "value")
_NO_LIMIT = {"min_samples_leaf": 1, "min_weight_fraction_leaf": 0, "category_penalty": 0}
_TESTS_A_CANDIDATE = 3  # All tests are listed if they are at most this many times `max_candidates`.


class _Test(NamedTuple):
    column: int
    name: str
    passes: np.ndarray  # By row of the node.
    sides: np.ndarray  # The two children, the one that passes first...
    values: np.ndarray  # ...and their values.

    @property
    def cost(self) -> float:
        return float(self.sides["weight"] @ self.sides["impurity"])

    def repeats(self, other: "_Test") -> bool:
        alike = self.passes == other.passes
        return self.column == other.column and bool(alike.all() or not alike.any())


class BinaryScorer:
    def __init__(
        self, learner: Learner, weights: np.ndarray, tree: Tree, settings: CartSettings, view: View
    ) -> None:
        self._table = learner.table
        self._targets = learner.targets
        self._weights = weights
        self._tree = tree
        self._settings = settings
        self._view = view
        self._name, meaning, self._value = _CRITERIA.get(settings.criterion, _ANY_CRITERION)
        self._n_rows = int(np.count_nonzero(weights))
        self._learner = functools.lru_cache(1)(self._make_learner)  # Keying the table is the slow part.
        self.rule = (
            f"A test's {self._name} is {meaning}. The least wins; its gain is how far it is below the node's."
        )
        if isinstance(settings, SmallTreeSettings):
            self.rule += " But a test that gains less wins if the search finds a better tree below it."
        n_columns = len(self._table.schema.columns)
        if settings.splitter == "random" or count_features(settings.max_features, n_columns) < n_columns:
            self.rule += " Only tests drawn at random were tried, so a better one may have been passed over."
        if settings.category_penalty and self._table.schema.categorical.any():
            self.rule += (
                " A subset of three or more categories must first pay for what it could gain from noise."
            )

    def impurity(self, node: int) -> str:
        weight, impurity = self._tree.nodes[["weight", "impurity"]][node]
        shown = self._view.figure(impurity * weight if self._value else impurity)
        return f"{self._name[0].upper()}{self._name[1:]} {shown}."

    def weigh(self, visit: Visit) -> tuple[list[str | Listing], str]:
        settings = self._settings
        node = self._tree.nodes[visit.node]
        if len(visit.rows) < (least := count_of(settings.min_samples_split, self._n_rows)):
            return [], f"it has fewer rows than min_samples_split={least}"
        # The weight limit is a share of the whole tree's weight, but a stump would take it of the node's.
        fraction = settings.min_weight_fraction_leaf * self._tree.nodes["weight"][0] / node["weight"]
        winners = [self._read_test(self._tree, visit.node, visit.rows)] if node["n_children"] else []
        every = self._every_test(visit.rows, fraction)
        best = self._best_by_column(visit.rows, fraction)
        tests = list(every)
        for test in winners + best:
            if not any(map(test.repeats, tests)):
                tests.append(test)
        if not tests:
            return [], self._why_leaf(tests, node)
        tests.sort(key=lambda test: test.column if every else test.cost)
        parts: list[str | Listing] = [Listing(self._row(test, node, winners) for test in tests)]
        if not every:
            cut_short = len(best) == self._view.max_candidates < len(self._table.schema.columns)
            which = f"of the {len(best)} best columns" if cut_short else "column"
            parts.append(f"Shown: the best test of each {which}.")
        return parts, self._why_leaf(tests, node)

    def _stump_settings(self, fraction: float) -> CartSettings:
        return replace(
            stump_settings(self._settings),
            min_samples_leaf=count_of(self._settings.min_samples_leaf, self._n_rows),
            min_weight_fraction_leaf=fraction,
        )

    def _make_learner(self, fraction: float) -> Learner:
        return CartLearner(self._table, self._targets, self._stump_settings(fraction), many=True)

    def _best_by_column(self, rows: np.ndarray, fraction: float) -> list[_Test]:
        """The best test of all, then the best of the other columns, and so on."""
        weights = np.zeros(len(self._weights))
        columns = np.arange(len(self._table.schema.columns))
        weights[rows] = self._weights[rows]
        tests: list[_Test] = []
        while len(columns) and len(tests) < self._view.max_candidates:
            stump = self._learner(fraction).grow(weights, 0, 1, columns)
            if stump.node_count == 1:
                break
            tests.append(self._read_test(stump, 0, rows))
            columns = columns[columns != tests[-1].column]
        return tests

    def _read_test(self, tree: Tree, index: int, rows: np.ndarray) -> _Test:
        conditions = branch_conditions(self._table.schema, tree, index)
        first = tree.children(index)[0]
        branch = int(conditions[0].negated)
        sides = [first + branch, first + 1 - branch]
        passes = branches_of(tree, index, self._table, rows) == branch
        column = int(tree.nodes["column"][index])
        return _Test(column, brief(conditions[branch]), passes, tree.nodes[sides], tree.values[sides])

    def _every_test(self, rows: np.ndarray, fraction: float) -> list[_Test]:
        """Each threshold, and each category against the rest, if they are few. Each becomes a column of its own."""
        questions = self._questions(rows, _TESTS_A_CANDIDATE * self._view.max_candidates)
        if not questions:
            return []
        positions, names, answers = zip(*questions, strict=True)
        schema = Schema.alike(Kind.NUMBER, len(names))
        settings = self._stump_settings(fraction)
        targets = self._targets.take(rows)
        directions = read_directions(settings.monotonic_cst, self._table.schema, targets)
        settings = replace(settings, monotonic_cst=directions[list(positions)].tolist())
        learner = CartLearner(
            Table(schema, len(rows), 1.0 - np.transpose(answers)), targets, settings, many=True
        )
        stumps = (learner.grow(self._weights[rows], 0, 1, np.array([place])) for place in range(len(names)))
        return [
            _Test(*question, stump.nodes[1:], stump.values[1:])
            for question, stump in zip(questions, stumps, strict=True)
            if stump.node_count > 1
        ]

    def _questions(self, rows: np.ndarray, most: int) -> list[tuple[int, str, np.ndarray]]:
        schema = self._table.schema
        questions = list[tuple[int, str, np.ndarray]]()
        if self._settings.max_bins or len(schema.columns) > most:
            return []
        for position, column in enumerate(schema.columns):
            values = values_of(self._table, position, rows)
            levels = np.unique(values).tolist()
            if len(questions) + len(levels) > most + 1:
                return []
            if np.isnan(values).any():  # Their side is part of the test, so only the best is shown.
                continue
            if column.kind is Kind.CATEGORY:
                for code in levels if len(levels) > 2 else levels[1:]:
                    questions.append((position, brief(Condition(column, codes=(int(code),))), values == code))
            else:
                for cut in itertools.starmap(midpoint, itertools.pairwise(levels)):
                    questions.append((position, brief(Condition(column, up_to=cut)), values <= cut))
        return questions

    def _row(self, test: _Test, node: np.void, winners: list[_Test]) -> dict[str, object]:
        figure = self._view.figure
        before = node["weight"] * node["impurity"]
        unit = 1.0 if self._value else node["weight"]
        row: dict[str, object] = {"test": test.name}
        if heading := tallied(self._targets.outputs):
            by_class = test.values * test.sides["weight"][:, None]
            row[f"passing ({heading})"], row["others"] = map(tally, by_class)
        else:
            row["rows passing"], row["others"] = test.sides["n_rows"].tolist()
        if self._value and test.values.shape[1] == 1:
            row[f"{self._value} passing"], row[f"{self._value} of others"] = map(figure, test.values[:, 0])
        row[self._name] = figure(test.cost / unit, before / unit)
        row["gain"] = figure((before - test.cost) / unit, before / unit)
        row["note"] = ""
        for winner in winners:
            if test.repeats(winner):
                row["note"] = "<- chosen"
            elif abs(test.cost - winner.cost) <= 1e-10 * before:
                row["note"] = "tie"
            elif test.cost < winner.cost and isinstance(self._settings, SmallTreeSettings):
                row["note"] = "loses further down, or by a limit"
            elif test.cost < winner.cost:
                charged = self._settings.category_penalty and self._table.schema.categorical[test.column]
                row["note"] = "loses by its penalty" if charged else "not tried or not allowed"
        return row

    def _why_leaf(self, tests: list[_Test], node: np.void) -> str:
        settings = self._settings
        gain = node["weight"] * node["impurity"] - min((test.cost for test in tests), default=0.0)
        if tests and gain < settings.min_impurity_decrease * self._tree.nodes["weight"][0]:
            return f"no test lowers the tree's impurity by min_impurity_decrease={settings.min_impurity_decrease:g}"
        if self._tree.n_leaves == settings.max_leaf_nodes:
            return f"the tree has its max_leaf_nodes={settings.max_leaf_nodes}"
        limits = [
            f"{name}={value}"
            for name, free in _NO_LIMIT.items()
            if (value := getattr(settings, name)) != free
        ]
        if settings.monotonic_cst is not None:
            limits.append("monotonic_cst")
        within = f" within the limits ({', '.join(limits)})" if limits else ""
        return ("no test that was tried is allowed" if tests else "no column tells its rows apart") + within
