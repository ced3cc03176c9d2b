"""Categories as features: ordered by their mean target, and by how common they are.

A rare category's mean gives away the targets of its own rows. So a training row gets the mean of the *other* rows
of its category, those outside its own part of the table, as a new row would. A cut of either feature is, in the
end, a subset of the column's categories.
"""

from typing import NamedTuple

import numpy as np

from hornbeam.data.bin_edges import Levels, choose_bins, upper_edges
from hornbeam.learn.auto.features import Categories, Feature

N_PARTS = 5
_PRIOR_ROWS = 5.0
_COMMON = 100  # With so many rows, or groups of rows, a category's mean gives away next to nothing.
_FEWEST_COUNTED = 8  # With fewer categories, the order by target is enough to tell them apart.
_MOST_CATEGORIES = 1_000  # The rarer are pooled with the unseen, since a split lists its categories.
_BINS = 32


class TrainingRows(NamedTuple):
    """The first rows of a column. Any after them are held out."""

    weights: np.ndarray
    residuals: np.ndarray
    """(statistics, rows): the target less its mean or, for classes, the same for some of their indicators."""
    parts: np.ndarray
    groups: np.ndarray | None


def describe_categories(column: Categories, rows: TrainingRows) -> list[Feature]:
    position, codes, n_levels = column
    missing = codes == n_levels
    has_missing = int(missing.any())
    trained = codes[: len(rows.weights)]
    weights = rows.weights * is_listed(np.bincount(trained, minlength=n_levels + 1), _MOST_CATEGORIES).take(
        trained
    )
    counts = np.bincount(trained, weights, n_levels + 1)
    n_seen = np.count_nonzero(counts)
    if not n_seen:
        return []
    own_weights, n_units = _group_weights(trained, weights, rows.groups, n_levels)
    is_rare = n_units < _COMMON

    def feature(by_category: np.ndarray, edges: np.ndarray, of_trained: np.ndarray) -> Feature:
        category_bins = (has_missing + edges.searchsorted(by_category)).astype(np.uint8)
        bins = category_bins.take(codes)
        bins[: len(trained)] = has_missing + of_trained
        bins[missing] = 0
        return Feature(position, bins, has_missing, edges, np.empty(0), category_bins)

    features = []
    cells = trained * N_PARTS + rows.parts
    outside_counts = _outside_parts(cells, weights, is_rare)
    for residuals in rows.residuals[: max(n_seen - 1, 1)]:
        weighted = weights * residuals
        means = np.bincount(trained, weighted, n_levels + 1) / (counts + _PRIOR_ROWS)
        outside = _outside_parts(cells, weighted, is_rare) / (outside_counts + _PRIOR_ROWS)
        if n_seen <= 2:  # There is no order to give away.
            means = np.sign(counts) * np.arange(n_levels + 1)
            means[counts == 0] = means[counts.argmax()]
            outside = means.repeat(N_PARTS)
        edges = _edges(means, counts)
        features.append(feature(means, edges, edges.searchsorted(outside).take(cells)))
    if n_seen >= _FEWEST_COUNTED:
        edges = _edges(counts, np.maximum(counts, 1))
        others = counts.take(trained) - own_weights * is_rare.take(trained)
        features.append(feature(counts, edges, edges.searchsorted(others)))
    return [own for own in features if own.n_bins > 1]


def is_listed(counts: np.ndarray, most: int) -> np.ndarray:
    """Which categories are common enough to be named in a split. The last count is of missing values."""
    least = np.sort(counts[:-1])[-most - 1] if len(counts) > most + 1 else 0
    return np.append(counts[:-1] > least, False)


def _group_weights(
    codes: np.ndarray, weights: np.ndarray, groups: np.ndarray | None, n_levels: int
) -> tuple[np.ndarray, np.ndarray]:
    """For each row, its group's weight in its category. For each category, how many groups have it."""
    if groups is None:
        return weights, np.bincount(codes, minlength=n_levels + 1)
    cells, places = np.unique(groups * (n_levels + 1) + codes, return_inverse=True)
    return np.bincount(places, weights)[places], np.bincount(cells % (n_levels + 1), minlength=n_levels + 1)


def _outside_parts(cells: np.ndarray, amounts: np.ndarray, is_rare: np.ndarray) -> np.ndarray:
    """By category and part: the sum over the category's rows, without those of that part if it is rare."""
    inside = np.bincount(cells, amounts, len(is_rare) * N_PARTS).reshape(-1, N_PARTS)
    return (inside.sum(axis=1, keepdims=True) - inside * is_rare[:, None]).ravel()


def _edges(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Edges with some category on both sides of each."""
    distinct, places = np.unique(values[counts > 0], return_inverse=True)
    sizes = np.ceil(np.bincount(places, counts[counts > 0])).astype(np.intp)
    return upper_edges(*choose_bins(Levels(distinct, sizes), _BINS, False))
