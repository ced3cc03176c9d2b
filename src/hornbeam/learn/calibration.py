"""Calibrating any regressor's quantiles, from its predictions for rows that it was not fitted on.

This is normalised conformal prediction. A small forest learns how large the errors are where. Each error is
divided by the scale that the trees which did not see it give, and the quantiles of those ratios are kept.
"""

from collections.abc import Sequence
from dataclasses import replace
from statistics import NormalDist

import numpy as np

from hornbeam.data.table import Table, training_table
from hornbeam.data.targets import Outputs, Targets
from hornbeam.learn.cart.learner import CartLearner
from hornbeam.learn.settings import CartSettings
from hornbeam.model.calibration import Calibration, scale_inputs
from hornbeam.model.ensemble import Ensemble
from hornbeam.model.model import Model
from hornbeam.model.tree import Tree
from hornbeam.runtime.threads import thread_map
from hornbeam.serve.predictor import Predictor

ENOUGH_ROWS = 8192
"""So many measure a 90% interval's coverage to a third of a point."""

_LEVELS = np.array([0, *map(NormalDist().cdf, np.linspace(-3.6, 3.6, 145)), 1])
_FEWEST_ROWS_FOR_A_SCALE = 100
_MOST_COLUMNS = 100
_MOST_UNUSED_CATEGORIES = 20
_ROWS_A_CATEGORY = 8
_COLUMNS_A_SPLIT = 16
_PAIRS_OF_TREES = 5
_PARTS_BY_SCALE = 4
_NODES_WORTH_A_PREDICTOR = 8000  # Smaller trees are quicker together, even on rows that they need not score.
_OUTER_LEVELS = np.array([0.05, 0.95])
_UPPER_LEVELS = np.array([0.8, 0.9])
_ROWS_AT_A_BOUND = 10  # So many at the least or greatest target make it a limit, and nobody's own value.


def choose_rows(targets: Targets, groups: np.ndarray | None, seed: int) -> np.ndarray:
    """Enough rows to calibrate on, and of copies only one."""
    rows = targets.rows
    if groups is not None:
        rows = rows[np.unique(groups[rows], return_index=True)[1]]
    if len(rows) > ENOUGH_ROWS:
        rows = np.random.default_rng(seed).choice(rows, ENOUGH_ROWS, replace=False)
    return np.sort(rows)


def find_bounds(targets: Targets) -> np.ndarray:
    """A floor or ceiling that many targets lie on, such as the ends of a rating. Otherwise only their sign."""
    y = targets.y[:, 0][targets.weights > 0]
    ends = np.array([y.min(), y.max()])
    by_sign = [0.0 if ends[0] >= 0 else -np.inf, 0.0 if ends[1] <= 0 else np.inf]
    return np.where([np.count_nonzero(y == end) >= _ROWS_AT_A_BOUND for end in ends], ends, by_sign)


def calibrate(
    model: Model,
    table: Table,
    targets: Targets,
    predicted: np.ndarray,
    bounds: np.ndarray,
    seed: int,
    n_threads: int = 1,
    noise: np.ndarray | None = None,
) -> Calibration:
    """From held-out rows, such as those of `choose_rows`, and what was `predicted` for each without it.

    If those predictions are noisier than the model's, as those of fewer trees are, `noise` is (draws, rows):
    examples of the difference, with NaN where there is none.
    """
    errors = targets.y[:, 0] - predicted
    columns = _choose_columns(model, len(errors))
    forest = None
    logs = np.zeros(len(errors))
    if len(errors) >= _FEWEST_ROWS_FOR_A_SCALE and np.quantile(np.abs(errors), 0.99) > 0:
        categorical = np.flatnonzero(table.schema.categorical[columns]).tolist()
        inputs = training_table(scale_inputs(table, columns, predicted), categorical, 1)
        forest, logs = _fit_log_scale(inputs, errors, targets.weights, seed, n_threads)
    if noise is not None:  # It can be most of a quiet row's error, and little of a noisy one's.
        n_parts = min(len(errors) // _FEWEST_ROWS_FOR_A_SCALE + 1, _PARTS_BY_SCALE)
        for rows in np.array_split(np.argsort(logs, kind="stable"), n_parts):
            errors[rows] = _without_noise(errors[rows], noise[:, rows])
    power = _choose_power(errors, logs, targets.weights) if forest else 0.0
    log_scale = None
    if forest and power:
        log_scale = replace(
            forest, ensemble=replace(forest.ensemble, weights=forest.ensemble.weights * power)
        )
    quantiles = _quantiles(errors / np.exp(power * logs), _LEVELS, targets.weights)
    return Calibration(_LEVELS, quantiles, bounds, columns if log_scale else columns[:0], log_scale)


def _choose_columns(model: Model, n_rows: int) -> np.ndarray:
    """Noise may depend on a column that the mean does not. But unused categories that may be ids stay unsaved,
    and categories of a few rows each tell nothing of its size."""
    n_levels = model.schema.n_levels
    used = model.used_columns
    is_eligible = n_levels <= _MOST_UNUSED_CATEGORIES
    is_eligible[used] |= ~model.schema.categorical[used] | (n_levels[used] * _ROWS_A_CATEGORY <= n_rows)
    columns = np.flatnonzero(is_eligible)
    if len(columns) <= _MOST_COLUMNS:
        return columns
    return np.sort(columns[np.argsort(-model.feature_importances_[columns], kind="stable")[:_MOST_COLUMNS]])


def _fit_log_scale(
    inputs: Table, errors: np.ndarray, weights: np.ndarray, seed: int, n_threads: int
) -> tuple[Model, np.ndarray]:
    """Pairs of trees on the two halves of the rows. Also each row's value by the trees that did not see it."""
    sizes = np.abs(errors)
    sizes = np.minimum(sizes, np.quantile(sizes, 0.99))
    targets = Targets(Outputs((None,)), (sizes / sizes.mean() + 0.001)[:, None], weights)
    settings = CartSettings(
        criterion="poisson",
        min_samples_leaf=int(np.sqrt(len(errors))),
        max_features=_COLUMNS_A_SPLIT,
        category_penalty=1.0,
        n_jobs=n_threads,
    )
    learner = CartLearner(inputs, targets, settings, many=True)
    random = np.random.default_rng(seed)
    halves = [random.permutation(len(errors)) % 2 == 0 for _ in range(_PAIRS_OF_TREES)]
    seen = np.array([side for half in halves for side in (half, ~half)])
    grown = thread_map(lambda at: learner.grow(weights * seen[at], seed + at, 1), range(len(seen)), n_threads)
    trees = tuple(replace(tree, values=np.log(tree.values)) for tree in grown)
    forest = Model(inputs.schema, targets.outputs, Ensemble.average(trees))
    return forest, values_by_tree(forest, trees, inputs, ~seen, 1).sum(axis=0) / _PAIRS_OF_TREES


def values_by_tree(
    model: Model, trees: Sequence[Tree], table: Table, unseen: np.ndarray, n_threads: int
) -> np.ndarray:
    """(trees, rows): what trees on the model's columns predict for the rows `unseen` by each, and 0 for others."""
    values = np.zeros(unseen.shape)

    def predict(at: int) -> None:
        rows = np.flatnonzero(unseen[at])
        values[at, rows] = Predictor(model.with_tree(trees[at])).values(table.take(rows), 1)[:, 0]

    n_nodes = sum(tree.node_count for tree in trees)
    if n_nodes > _NODES_WORTH_A_PREDICTOR * len(trees) and not unseen.all():
        thread_map(predict, range(len(trees)), n_threads)
        return values
    leaves = Predictor(replace(model, ensemble=Ensemble.average(tuple(trees)))).leaves(table, n_threads)
    for at, tree in enumerate(trees):
        np.copyto(values[at], tree.values[:, 0].take(leaves[:, at]), where=unseen[at])
    return values


def _choose_power(errors: np.ndarray, logs: np.ndarray, weights: np.ndarray) -> float:
    """Trees find patterns in noise, and blur true ones. A power of their scale undoes both.

    It is the slope of the errors' upper quantiles against the scale, in logarithms, so that a quiet row's
    coverage counts as much as a noisy one's.
    """
    sizes = np.log(np.abs(errors) + 1e-6 * np.abs(errors).mean())

    def pinball_loss(power: float) -> float:
        left = sizes - power * logs
        misses = left - _quantiles(left, _UPPER_LEVELS, weights)[:, None]
        return float((_UPPER_LEVELS @ misses - np.minimum(misses, 0).sum(axis=0)) @ weights)

    rough = min(np.linspace(0, 1.4, 8), key=pinball_loss)
    return float(min(rough + np.linspace(-0.1, 0.1, 9), key=pinball_loss)) if rough else 0.0


def _without_noise(errors: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """The noise cannot be taken out, but adding it once more shows how much it widens the interval."""
    known = ~np.isnan(noise)
    if not known.any():
        return errors
    plain = np.broadcast_to(errors, noise.shape)[known]
    noisier = np.concatenate([plain + noise[known], plain - noise[known]])
    whole, before, after = (np.ptp(_quantiles(values, _OUTER_LEVELS)) for values in (errors, plain, noisier))
    if not whole:
        return errors
    noise_share = (after / whole) ** 2 - (before / whole) ** 2
    middle = np.median(errors)
    return middle + (errors - middle) * np.sqrt(np.clip(1 - noise_share, 0.25, 1))


def _quantiles(values: np.ndarray, levels: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """A new value falls below the kth of n with the chance k / (n + 1), so that is its level."""
    if weights is None or not np.ptp(weights):
        return np.interp(levels * (len(values) + 1), np.arange(1.0, len(values) + 1), np.sort(values))
    order = np.argsort(values)
    shares = weights[order] / weights.mean()
    return np.interp(levels, (np.cumsum(shares) + (1 - shares) / 2) / (len(values) + 1), values[order])
