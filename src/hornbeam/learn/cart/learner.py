"""From an estimator's parameters and a table to binary trees."""

import functools
import math
import numbers
from typing import Any

import numpy as np

from hornbeam.data.keys import Keys
from hornbeam.data.packing import key_table, with_values
from hornbeam.data.ranking import rank
from hornbeam.data.schema import Schema
from hornbeam.data.table import Table, find_columns
from hornbeam.data.targets import Targets
from hornbeam.learn.cart.branch import Grower
from hornbeam.learn.cart.grow import graft, grow_alone, grow_branches, settle_dropped
from hornbeam.learn.cart.sample import list_sample
from hornbeam.learn.cart.workspace import ABSOLUTE, LOGS, SQUARES, Problem, Rules
from hornbeam.model.tree import TIE, Tree
from hornbeam.runtime.threads import count_threads, thread_map

_CELLS_WORTH_THREADS = 300_000
_FAMILIES = {"gini": SQUARES, "squared_error": SQUARES, "absolute_error": ABSOLUTE}


class CartLearner:
    """A `Learner` of binary trees. `settings` has the parameters of a `DecisionTree...` as attributes.

    Unless `many` trees are to come, each is shared among threads and memory is given back early.
    """

    def __init__(self, table: Table, targets: Targets, settings: Any, many: bool) -> None:
        self.table, self.targets, self._settings, self._many = table, targets, settings, many
        directions = read_directions(settings.monotonic_cst, table.schema, targets)
        outputs, y = targets.outputs, targets.y.ravel()
        if settings.criterion == "poisson":
            check_counts(targets)
        y_ranks = rank(y)[0] if settings.criterion == "absolute_error" else np.empty(0, np.uint32)
        self._constants = directions, len(outputs.names), sum(map(len, outputs.classes)), y_ranks
        self._y = y
        self._all_columns = np.arange(len(directions))
        self._rules = functools.cache(functools.partial(resolve_rules, settings))
        keep_levels = many or settings.splitter == "random"
        self._keys: Keys | None = key_table(
            table, targets.rows, settings.max_bins, settings.n_jobs, keep_levels
        )
        if settings.splitter == "random" and not self._keys.binned:
            self._keys = with_values(self._keys, table, settings.n_jobs)
        self._idle: list[Grower] = []

    def grow(
        self, weights: np.ndarray, seed: int, n_jobs: int | None, columns: np.ndarray | None = None
    ) -> Tree:
        columns = self._all_columns if columns is None else columns
        if self._many and n_jobs != 1 and self._is_large_stump(len(columns)):
            return self._grow_stump(weights, seed, count_threads(n_jobs), columns)
        problem, n_rows = self._pose(self._y, weights, columns)
        if self._many:
            return self._grow_alone(problem, n_rows, seed)[0]
        branches = grow_branches(problem, n_rows, seed, n_jobs)
        dropped = np.flatnonzero(problem.keys.columns["first_level"] < 0)
        del problem
        self._keys = None
        tree = graft(branches)
        settle_dropped(tree, self.table, dropped, n_jobs)
        return tree

    def grow_toward(self, y: np.ndarray, weights: np.ndarray, seed: int, min_leaf_weight: float) -> Tree:
        """One of many regression trees, on other targets than the learner's own."""
        problem, n_rows = self._pose(y, weights, self._all_columns)
        rules = problem.rules._replace(min_leaf_weight=min_leaf_weight, plain=False)
        return self._grow_alone(problem._replace(rules=rules), n_rows, seed)[0]

    def _grow_alone(self, problem: Problem, n_rows: int, seed: int) -> tuple[Tree, float]:
        """The tree, and the gain of its last search. Threads take turns with the growers."""
        try:
            grower = self._idle.pop()
        except IndexError:
            grower = Grower(problem, self.table.n_rows)
        found = grow_alone(problem, n_rows, seed, grower), grower.last_gain
        self._idle.append(grower)
        return found

    def _is_large_stump(self, n_columns: int) -> bool:
        return (
            self._settings.max_depth == 1
            and count_features(self._settings.max_features, n_columns) == n_columns
            and self.table.n_rows * n_columns >= _CELLS_WORTH_THREADS
        )

    def _grow_stump(self, weights: np.ndarray, seed: int, n_threads: int, columns: np.ndarray) -> Tree:
        """A stump has no branches to share out, so each thread finds the best among some of the columns."""

        def grow(part: np.ndarray) -> tuple[Tree, float]:
            return self._grow_alone(*self._pose(self._y, weights, part), seed)

        parts = np.array_split(columns, min(n_threads, len(columns)))
        (best, greatest), *others = thread_map(grow, parts, n_threads)
        tie = TIE * best.nodes["weight"][0] * best.nodes["impurity"][0]
        for tree, gain in others:
            if tree.node_count > 1 and gain > greatest + tie:
                best, greatest = tree, gain
        return best

    def _pose(self, y: np.ndarray, weights: np.ndarray, columns: np.ndarray) -> tuple[Problem, int]:
        """The problem of a tree on the rows that have weight, and how many these are."""
        assert self._keys is not None, "This learner was made for one tree."
        settings, (sample, n_rows) = self._settings, list_sample(y, weights, len(y) // len(weights))
        total_weight = (
            float(weights.sum())
            if settings.min_weight_fraction_leaf or settings.min_impurity_decrease
            else 0.0
        )
        rules = self._rules(n_rows, len(columns), total_weight)
        return Problem(self._keys, rules, columns, *self._constants, *sample), n_rows


def resolve_rules(settings: Any, n_rows: int, n_columns: int, total_weight: float) -> Rules:
    min_leaf_rows = count_of(settings.min_samples_leaf, n_rows)
    rules = Rules(
        family=_FAMILIES.get(settings.criterion, LOGS),
        random_cuts=settings.splitter == "random",
        monotonic=settings.monotonic_cst is not None,
        plain=False,
        one_vs_rest=settings.categorical_split == "one_vs_rest",
        max_features=count_features(settings.max_features, n_columns),
        max_depth=int(min(settings.max_depth or n_rows, n_rows)),
        max_leaves=int(min(settings.max_leaf_nodes or 0, n_rows)),
        min_split_rows=max(count_of(settings.min_samples_split, n_rows), 2 * min_leaf_rows),
        min_leaf_rows=min_leaf_rows,
        min_leaf_weight=float(settings.min_weight_fraction_leaf) * total_weight,
        min_gain=float(settings.min_impurity_decrease) * total_weight,
        category_penalty=float(settings.category_penalty),
        keep_samples=settings.keep_samples,
        l2=float(settings.l2_regularization),
    )
    limited = rules.monotonic or rules.min_leaf_rows > 1 or rules.min_leaf_weight or rules.l2
    return rules._replace(plain=rules.family == SQUARES and not limited)


def count_of(size: float, n_rows: int) -> int:
    """A parameter that is a number of rows, or a share of them."""
    return min(int(size), n_rows + 1) if isinstance(size, numbers.Integral) else math.ceil(size * n_rows)


def count_features(max_features: Any, n_columns: int) -> int:
    if max_features is None or isinstance(max_features, numbers.Integral):
        return min(int(max_features or n_columns), n_columns)
    named = {"sqrt": math.sqrt(n_columns), "log2": math.log2(n_columns)}
    return max(1, int(named[max_features] if max_features in named else max_features * n_columns))


def check_counts(targets: Targets) -> None:
    counted = targets.y[targets.weights > 0]
    if counted.min() < 0:
        raise ValueError("Some values of y are negative, which Poisson regression does not allow.")
    if not counted.any(axis=0).all():
        raise ValueError("The sum of y is not positive, which Poisson regression needs.")


def read_directions(monotonic_cst: Any, schema: Schema, targets: Targets) -> np.ndarray:
    """`monotonic_cst` as 1, -1 or 0 for each column."""
    directions = np.zeros(len(schema.columns), np.int64)
    if monotonic_cst is None:
        return directions
    given = list(monotonic_cst.values() if isinstance(monotonic_cst, dict) else monotonic_cst)
    if wrong := [direction for direction in given if direction not in (-1, 0, 1)]:
        raise ValueError(f"monotonic_cst may hold only -1, 0 and 1, not {wrong[0]!r}.")
    if isinstance(monotonic_cst, dict):
        directions[find_columns(list(map(str, monotonic_cst)), schema.names, "monotonic_cst: X")] = given
    elif len(given) == len(directions):
        directions[:] = given
    else:
        raise ValueError(f"monotonic_cst has {len(given)} entries, but X has {len(directions)} columns.")
    if len(unordered := np.flatnonzero(directions * schema.categorical)):
        raise ValueError(
            f"monotonic_cst constrains {schema.names[unordered[0]]!r}, but categories have no order."
        )
    if directions.any() and (len(targets.outputs.names) > 1 or targets.outputs.first_slots[-1] > 2):
        raise ValueError("monotonic_cst is not supported with multiclass classification or multiple outputs.")
    return directions
