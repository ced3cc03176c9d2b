"""The rounds of gradient boosting."""

import contextlib
from collections.abc import Iterator
from typing import Any, Protocol

import numpy as np

from hornbeam.data.table import Table
from hornbeam.learn.boosting.bins import bin_table
from hornbeam.learn.boosting.exact_tree import ExactGrower
from hornbeam.learn.boosting.histogram_tree import HistogramGrower
from hornbeam.learn.boosting.losses import Loss
from hornbeam.learn.boosting.sparse import bin_sparse
from hornbeam.learn.boosting.state import Limits
from hornbeam.learn.cart.learner import count_features, count_of
from hornbeam.learn.forest.sampling import ROW_DRAWS, Sampler
from hornbeam.model.tree import Tree
from hornbeam.runtime.errors import InputError
from hornbeam.runtime.jit import kernel, kernel_of_one_signature
from hornbeam.runtime.threads import count_threads, thread_map

MAX_ROWS = 2**27  # A histogram's cell has 64 bits for the count and the curvatures together.
_LARGEST_LOSS = 1e285  # Above that of any allowed target, and short of overflow.
_RAREST_CATEGORY = 10
_CELLS_WORTH_THREADS = 20_000
_COLUMNS_A_MEMBER = 4

Grower = HistogramGrower | ExactGrower


def check_size(table: Table) -> None:
    if table.n_rows > MAX_ROWS:
        raise InputError(
            "{X} has {n_rows:,} rows; the limit for gradient boosting is {limit:,}.",
            n_rows=table.n_rows,
            limit=MAX_ROWS,
        )


class Rounds(Protocol):
    """A way to add trees, wherever the rows are."""

    mean_loss: float

    def add_round(self, seed: int) -> list[Tree]: ...


class Booster:
    """Adds trees to the `scores` of the training rows. `settings` has a `GradientBoosting...`'s parameters.

    With one score the threads share each tree. With a score for each class they take a tree each.
    """

    def __init__(
        self, table: Table, loss: Loss, scores: np.ndarray, directions: np.ndarray, settings: Any
    ) -> None:
        self._loss = loss
        self._scores = scores
        self._directions = directions
        self._rate = float(settings.learning_rate)
        rows = np.flatnonzero(loss.weights).astype(np.uint32)
        self._sample = Sampler(
            rows, table.n_rows, max(int(settings.subsample * len(rows)), 1), False, ROW_DRAWS
        )
        self._weighted = bool(np.any(loss.weights[rows] != 1))
        is_large = len(rows) * len(directions) >= _CELLS_WORTH_THREADS
        n_threads = count_threads(settings.n_jobs) if is_large else 1
        self._growers = _make_growers(table, loss.weights, rows, directions, settings, n_threads, len(scores))
        self.mean_loss = loss.move_to(scores)

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        with self._growers[0].team():
            yield

    def add_round(self, seed: int) -> list[Tree]:
        """A tree for each score."""
        weights, idle = self._loss.weights, self._growers.copy()
        if not self._sample.takes_all:
            weights = weights * self._sample.counts(seed)

        def add(score: int) -> Tree:
            grower = idle.pop()
            try:
                return self._add_tree(grower, score, weights, seed)
            finally:
                idle.append(grower)

        trees = thread_map(add, range(len(self._scores)), len(self._growers))
        self.mean_loss = self._loss.move_to(self._scores)
        check_loss(self.mean_loss, self._rate)
        return trees

    def _add_tree(self, grower: Grower, score: int, weights: np.ndarray, seed: int) -> Tree:
        self._loss.derive(score, weights, grower.residuals, grower.curvatures)
        tree = grower.grow(seed ^ score)
        steps = self._loss.steps(tree.values[:, 0], grower.ends, weights, self._rate)
        sizes = tree.nodes["weight"].copy()  # So far, counts of rows.
        if self._weighted:
            sizes = np.bincount(grower.ends, weights, len(steps))
        settle(tree, steps, sizes, self._directions)
        _add_steps(self._scores[score], steps, grower.ends)
        return tree


def _make_growers(
    table: Table,
    weights: np.ndarray,
    rows: np.ndarray,
    directions: np.ndarray,
    settings: Any,
    n_threads: int,
    n_scores: int,
) -> list[Grower]:
    n_growers = min(n_threads, n_scores)
    if settings.max_bins is None:
        first = ExactGrower(table, weights, settings)
        return [first, *(first.twin() for _ in range(n_growers - 1))]
    team_size = 1 if n_scores > 1 else min(n_threads, max(len(directions) // _COLUMNS_A_MEMBER, 2))
    if table.is_sparse:
        min_leaf_rows = count_of(settings.min_samples_leaf, len(rows))
        bins = bin_sparse(table, rows, int(settings.max_bins), min_leaf_rows, team_size)
    else:
        rarest = rarest_category(settings, len(rows))
        bins = bin_table(table, rows, int(settings.max_bins), rarest, n_threads, team_size)
    limits = read_limits(settings, len(rows), len(bins.columns), table.n_rows.bit_length())
    return [HistogramGrower(bins, limits, directions, team_size) for _ in range(n_growers)]


def rarest_category(settings: Any, n_rows: int) -> int:
    return min(count_of(settings.min_samples_leaf, n_rows), _RAREST_CATEGORY)


def read_limits(settings: Any, n_rows: int, n_columns: int, count_bits: int) -> Limits:
    return Limits(
        max_leaves=most_leaves(settings, n_rows),
        max_depth=int(min(settings.max_depth or n_rows, n_rows)),
        max_features=count_features(settings.max_features, max(n_columns, 1)),
        min_leaf_rows=count_of(settings.min_samples_leaf, n_rows),
        rarest=rarest_category(settings, n_rows),
        l2=float(settings.l2_regularization),
        count_bits=count_bits,
    )


def most_leaves(settings: Any, n_rows: int) -> int:
    by_size = n_rows // count_of(settings.min_samples_leaf, n_rows)
    by_depth = 2 ** int(min(settings.max_depth or 32, 32))
    return int(max(min(settings.max_leaf_nodes or n_rows, by_size, by_depth), 1))


def check_loss(mean_loss: float, rate: float) -> None:
    if not mean_loss < _LARGEST_LOSS:
        raise InputError("The loss grows without limit at {learning_rate=}. Lower it.", learning_rate=rate)


def settle(tree: Tree, steps: np.ndarray, weights: np.ndarray, directions: np.ndarray) -> None:
    """Finish a grower's tree, with these steps and weights in its leaves. Both arrays are overwritten."""
    _settle(tree.nodes, steps, weights, directions, np.empty((len(steps), 2)))
    tree.values[:, 0] = steps


@kernel_of_one_signature
def _settle(
    nodes: np.ndarray, steps: np.ndarray, weights: np.ndarray, directions: np.ndarray, bounds: np.ndarray
) -> None:
    """From the leaves' steps and weights, give each node its own, and hold all to the monotonic constraints.

    The search respected those for Newton's steps, but a loss may have changed the steps since.
    """
    for index in range(len(nodes) - 1, -1, -1):
        node, left = nodes[index], nodes[index].first_child
        if node.n_children:
            weights[index] = weights[left] + weights[left + 1]
            total = weights[left] * steps[left] + weights[left + 1] * steps[left + 1]
            steps[index] = total / weights[index]
        node.impurity, node.weight = node.impurity * node.weight / weights[index], weights[index]
    bounds[0, 0], bounds[0, 1] = -np.inf, np.inf
    for index in range(len(nodes)):
        node, floor, ceiling = nodes[index], bounds[index, 0], bounds[index, 1]
        steps[index] = min(max(steps[index], floor), ceiling)
        for slot in range(node.n_children):
            between = min(max((steps[node.first_child] + steps[node.first_child + 1]) / 2, floor), ceiling)
            rises = directions[node.column] * (2 * slot - 1)
            bounds[node.first_child + slot, 0] = between if rises > 0 else floor
            bounds[node.first_child + slot, 1] = between if rises < 0 else ceiling


@kernel
def _add_steps(scores: np.ndarray, steps: np.ndarray, ends: np.ndarray) -> None:
    for row in range(len(scores)):
        scores[row] += steps[ends[row]]
