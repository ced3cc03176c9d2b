"""From settings and a table to binary trees."""

import functools
import math
import numbers

import numpy as np

from hornbeam.data.keys import Keys
from hornbeam.data.packing import key_table, with_values
from hornbeam.data.ranking import rank
from hornbeam.data.schema import Schema
from hornbeam.data.table import Table, find_columns
from hornbeam.data.targets import Targets
from hornbeam.learn.cart.branch import Branch, join_branches, place_dropped_thresholds
from hornbeam.learn.cart.open_nodes import OpenNode
from hornbeam.learn.cart.parallel import CELLS_WORTH_SHARING, Growers, grow_branches
from hornbeam.learn.cart.problem import Problem, Rules
from hornbeam.learn.cart.repeats import MergedRows, find_repeats
from hornbeam.learn.cart.sample import are_whole, list_sample
from hornbeam.learn.criteria import CRITERIA, SQUARED
from hornbeam.learn.settings import CartSettings, Directions, Size
from hornbeam.learn.thresholds import column_roundings
from hornbeam.model.tree import TIE, Tree
from hornbeam.runtime.errors import InputError
from hornbeam.runtime.threads import count_threads, thread_map

_ROWS_WORTH_SHARING = 100_000
_UNEVEN_WEIGHTS = 1e6  # The heaviest over the lightest. Below this, sums keep enough digits of every row.


class CartLearner:
    """A `Learner` of binary trees.

    Unless `many` trees are to come, even a small one is shared among threads, and memory is given back early.
    """

    def __init__(self, table: Table, targets: Targets, settings: CartSettings, many: bool) -> None:
        self.table = table
        self.targets = targets
        self._settings = settings
        self._many = many
        self._directions = read_directions(settings.monotonic_cst, table.schema, targets)
        self._roundings = column_roundings(table.schema, settings.short_thresholds)
        self._all_columns = np.arange(len(self._directions))
        self._n_classes = sum(map(len, targets.outputs.classes))
        self._y = targets.y.ravel()
        criterion = CRITERIA[settings.criterion]
        if criterion.predicts_rates:
            check_counts(targets)
        self._y_ranks = rank(self._y)[0] if criterion.uses_median else np.empty(0, np.uint32)
        rows = targets.rows
        self._uneven = _are_uneven(targets.weights, rows)
        self._rules = functools.cache(functools.partial(resolve_rules, settings, uneven_weights=self._uneven))
        random_cuts = settings.splitter == "random"
        keys = key_table(table, rows, settings.max_bins, settings.n_jobs, keep_levels=many or random_cuts)
        if random_cuts and not keys.binned:
            keys = with_values(keys, table, settings.n_jobs)
        self._keys: Keys | None = keys
        self._merged = self._merge_rows(keys)
        self._growers = Growers(table.n_rows)

    def _merge_rows(self, keys: Keys) -> MergedRows | None:
        """Unless leaves have a least number of rows, or cuts are costed row by row."""
        criterion = CRITERIA[self._settings.criterion]
        counts_rows = count_of(self._settings.min_samples_leaf, keys.n_rows) > 1
        if counts_rows or self._uneven or not criterion.gain_from_sums or len(self._y) > keys.n_rows:
            return None
        by_means = criterion.loss == SQUARED and not self._n_classes
        return find_repeats(keys, None if by_means else self._y)

    def grow(
        self, weights: np.ndarray, seed: int, n_jobs: int | None, columns: np.ndarray | None = None
    ) -> Tree:
        columns = self._all_columns if columns is None else columns
        if self._many and n_jobs != 1 and self._is_large_stump(len(columns)):
            return self._grow_stump(weights, seed, count_threads(n_jobs), columns)
        problem, n_rows = self.pose(self._y, weights, columns, self._merged)
        if self._many and not _is_worth_sharing(problem, n_rows):
            return self._grow_alone(problem, n_rows, seed)[0]
        dropped = problem.keys.columns["first_level"] < 0
        place = functools.partial(
            place_dropped_thresholds, table=self.table, dropped=dropped, roundings=self._roundings
        )
        branches = grow_branches(problem, n_rows, seed, n_jobs, place, self._growers if self._many else None)
        del problem
        if not self._many:
            self._keys = self._merged = None
        return self.finish(join_branches(branches, n_jobs))

    def grow_toward(
        self,
        y: np.ndarray,
        weights: np.ndarray,
        seed: int,
        min_leaf_weight: float,
        columns: np.ndarray | None = None,
    ) -> Tree:
        """One of many regression trees, on other targets than the learner's own."""
        problem, n_rows = self.pose(y, weights, self._all_columns if columns is None else columns)
        rules = problem.rules._replace(min_leaf_weight=min_leaf_weight, plain=False)
        return self._grow_alone(problem._replace(rules=rules), n_rows, seed)[0]

    def _grow_alone(self, problem: Problem, n_rows: int, seed: int) -> tuple[Tree, float]:
        """The tree, and the gain of its last search."""
        grower = self._growers.borrow(problem, n_rows)
        branch = grower.grow(problem, OpenNode(stop=n_rows, seed=seed))
        gain = grower.last_gain
        self._growers.give_back(grower)
        return self.finish(branch), gain

    def _is_large_stump(self, n_columns: int) -> bool:
        n_rows = (self._merged.keys if self._merged else self.table).n_rows
        return (
            self._settings.max_depth == 1
            and count_features(self._settings.max_features, n_columns) == n_columns
            and n_rows * n_columns >= CELLS_WORTH_SHARING
        )

    def _grow_stump(self, weights: np.ndarray, seed: int, n_threads: int, columns: np.ndarray) -> Tree:
        """Each thread grows a whole stump on some of the columns: a fifth quicker than to meet in between."""

        def grow(part: np.ndarray) -> tuple[Tree, float]:
            return self._grow_alone(*self.pose(self._y, weights, part, self._merged), seed)

        parts = np.array_split(columns, min(n_threads, len(columns)))
        (best, greatest), *others = thread_map(grow, parts, n_threads)
        tie = TIE * best.nodes["weight"][0] * best.nodes["impurity"][0]
        for tree, gain in others:
            if tree.node_count > 1 and gain > greatest + tie:
                best = tree
                greatest = gain
        return best

    def finish(self, branch: Branch) -> Tree:
        tree = branch.tree()
        if self._settings.max_leaf_nodes:  # Drop the pairs of the splits that never had their turn.
            return tree.collapse(tree.is_leaf)
        return tree

    def pose(
        self, y: np.ndarray, weights: np.ndarray, columns: np.ndarray, merged: MergedRows | None = None
    ) -> tuple[Problem, int]:
        """The problem of a tree on the rows that have weight, and the length of its sample."""
        assert self._keys is not None, "This learner was made for one tree."
        n_outputs = len(y) // len(weights)
        if merged:
            means, totals, repeats, n_rows = merged.merge(y, weights)
            sample, n_listed = list_sample(means, totals, n_outputs)
        else:
            sample, n_listed = list_sample(y, weights, n_outputs)
            n_rows = n_listed
        needs_total = self._settings.min_weight_fraction_leaf or self._settings.min_impurity_decrease
        rules = self._rules(n_rows, len(columns), float(weights.sum()) if needs_total else 0.0)
        if rules.max_features == len(columns):  # Only then may buckets be inherited.
            rules = rules._replace(whole_weights=are_whole(sample.weights[:n_listed]))
        if allows_eventless_leaves(self._settings) and n_outputs == 1:
            events = weights * y
            rules = rules._replace(event_size=event_size(float(events.sum()), int(np.count_nonzero(events))))
        problem = Problem(
            self._keys,
            rules,
            columns,
            self._directions,
            self._roundings,
            n_outputs,
            self._n_classes,
            self._y_ranks,
            *sample,
        )
        return problem._replace(keys=merged.keys, repeats=repeats) if merged else problem, n_listed


def _is_worth_sharing(problem: Problem, n_rows: int) -> bool:
    """For one of many trees, such as a fold's, which may be fewer than the threads. A forest's are enough."""
    rules = problem.rules
    return (
        n_rows >= _ROWS_WORTH_SHARING and rules.max_depth > 1 and rules.max_features == len(problem.columns)
    )


def _are_uneven(weights: np.ndarray, rows: np.ndarray) -> bool:
    counted = weights if len(rows) == len(weights) else weights[rows]
    return bool(len(counted) and counted.max() > _UNEVEN_WEIGHTS * counted.min())


def allows_eventless_leaves(settings: CartSettings) -> bool:
    return settings.eventless_leaves and CRITERIA[settings.criterion].predicts_rates


def event_size(weighted_events: float, n_rows_with_events: int) -> float:
    """What one event counts for, in whatever units the weights and targets have."""
    return float(weighted_events / max(n_rows_with_events, 1))


def resolve_rules(
    settings: CartSettings,
    n_rows: int,
    n_columns: int,
    total_weight: float,
    uneven_weights: bool = False,
) -> Rules:
    criterion = CRITERIA[settings.criterion]
    monotonic = settings.monotonic_cst is not None
    min_leaf_rows = count_of(settings.min_samples_leaf, n_rows)
    min_leaf_weight = float(settings.min_weight_fraction_leaf) * total_weight
    limited = monotonic or min_leaf_rows > 1 or min_leaf_weight or settings.l2_regularization
    return Rules(
        criterion=criterion,
        random_cuts=settings.splitter == "random",
        one_vs_rest=settings.categorical_split == "one_vs_rest",
        monotonic=monotonic,
        plain=criterion.loss == SQUARED and not limited,
        uneven_weights=uneven_weights,
        max_features=count_features(settings.max_features, n_columns),
        max_depth=int(min(settings.max_depth or n_rows, n_rows)),
        max_leaves=int(min(settings.max_leaf_nodes or 0, n_rows)),
        min_split_rows=max(count_of(settings.min_samples_split, n_rows), 2 * min_leaf_rows),
        min_leaf_rows=min_leaf_rows,
        min_leaf_weight=min_leaf_weight,
        min_gain=float(settings.min_impurity_decrease) * total_weight,
        category_penalty=float(settings.category_penalty),
        l2=float(settings.l2_regularization),
        event_size=0.0,
    )


def count_of(size: Size, n_rows: int) -> int:
    """A parameter that is a number of rows, or a fraction of them."""
    return min(int(size), n_rows + 1) if isinstance(size, numbers.Integral) else math.ceil(size * n_rows)


def count_features(max_features: Size | str | None, n_columns: int) -> int:
    if isinstance(max_features, str):
        return max(1, int({"sqrt": math.sqrt, "log2": math.log2}[max_features](n_columns)))
    if max_features is None or isinstance(max_features, numbers.Integral):
        return min(int(max_features or n_columns), n_columns)
    return max(1, int(max_features * n_columns))


def check_counts(targets: Targets) -> None:
    counted = targets.y[targets.weights > 0]
    if counted.min() < 0:
        raise InputError("Some values of {y} are negative, which Poisson regression does not allow.")
    if not counted.any(axis=0).all():
        raise InputError("The sum of {y} is not positive, which Poisson regression needs.")


def read_directions(monotonic_cst: Directions, schema: Schema, targets: Targets) -> np.ndarray:
    """`monotonic_cst` as 1, -1 or 0 for each column."""
    directions = np.zeros(len(schema.columns), np.int64)
    if monotonic_cst is None:
        return directions
    given = list(monotonic_cst.values() if isinstance(monotonic_cst, dict) else monotonic_cst)
    if wrong := [direction for direction in given if direction not in (-1, 0, 1)]:
        raise InputError("{monotonic_cst} may hold only -1, 0 and 1, not {wrong!r}.", wrong=wrong[0])
    if isinstance(monotonic_cst, dict):
        directions[find_columns(list(map(str, monotonic_cst)), schema.names, "monotonic_cst: X")] = given
    elif len(given) == len(directions):
        directions[:] = given
    else:
        raise InputError(
            "{monotonic_cst} has {n_given} entries, but {X} has {n_columns} columns.",
            n_given=len(given),
            n_columns=len(directions),
        )
    if len(unordered := np.flatnonzero(directions * schema.categorical)):
        raise InputError(
            "{monotonic_cst} constrains {name!r}, but categories have no order.",
            name=schema.names[unordered[0]],
        )
    if directions.any() and (len(targets.outputs.names) > 1 or targets.outputs.first_slots[-1] > 2):
        raise InputError(
            "{monotonic_cst} is not supported with multiclass classification or multiple outputs."
        )
    return directions
