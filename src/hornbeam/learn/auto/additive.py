"""An additive model: a slope for each number, and an effect for each category or pair of categories.

Trees follow a straight line only by many small steps, and learn of a rare category only with others like it. This
does both directly, by ridge regression or its logistic form. Each *round* fits it under a weaker penalty.
"""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.optimize
import scipy.sparse

from hornbeam.learn.auto.features import Categories, Feature
from hornbeam.learn.auto.rows import Rows, make_loss
from hornbeam.learn.auto.statistics import is_listed

PENALTIES = (30.0, 3.0, 0.3, 0.03)
PAIR_PENALTIES = (4.0,)

_CLIPPED = 0.005  # The share of the rows at each end that a slope does not follow.
_MOST_CELLS = 30_000  # Of a term. The rarer get no effect.
_MANY_CATEGORIES = 20
_MOST_PAIRED = 8  # Columns.
_SEARCH = {"maxiter": 30, "maxcor": 6, "ftol": 1e-4}


class Term(NamedTuple):
    """A function of one or two columns, by *cell*: a bin, a category or a pair. The last cell is all the rest."""

    columns: tuple[Feature] | tuple[Categories, ...]
    keys: np.ndarray
    """(columns, cells but the last): each one's categories."""
    cells: np.ndarray
    """By row."""
    basis: np.ndarray
    """(2, cells): what the slope multiplies, in a training row and in a new one."""
    is_free: np.ndarray
    """By cell: whether it also has an effect of its own."""


def single_terms(rows: Rows) -> list[Term]:
    numbers = [_number_term(feature, rows.n_trained) for feature in rows.numbers]
    return numbers + [_category_term((column,), rows.n_trained) for column in rows.categories]


def pair_terms(rows: Rows) -> list[Term]:
    """For columns of so many categories that trees could not find their pairs. The one of fewer comes first."""
    pairs = itertools.combinations(columns_to_pair(rows), 2)
    return [_category_term(pair, rows.n_trained) for pair in pairs]


def columns_to_pair(rows: Rows) -> list[Categories]:
    """Categories that seldom repeat would make pairs that never do."""
    chosen: list[Categories] = []
    for column in sorted(rows.categories, key=lambda own: -own.n_levels):
        is_suited = _MANY_CATEGORIES <= column.n_levels <= len(rows.y) / 2 and len(chosen) < _MOST_PAIRED
        if is_suited and not any(_is_relabelled(column, other) for other in chosen):
            chosen.append(column)
    return chosen[::-1]


def _is_relabelled(column: Categories, other: Categories) -> bool:
    """Whether they say the same, as a code and its name do."""
    if column.n_levels != other.n_levels:
        return False
    labels = np.zeros(other.n_levels + 1, column.codes.dtype)
    labels[other.codes] = column.codes
    return np.array_equal(labels[other.codes], column.codes)


def _number_term(feature: Feature, n_trained: int) -> Term:
    n_bins = len(feature.edges)
    cells = np.roll(np.arange(n_bins + 1), feature.has_missing).take(feature.codes)
    reached = np.bincount(cells[:n_trained], minlength=n_bins + 1)[:n_bins].cumsum()
    basis = np.zeros(n_bins + 1)
    if reached[-1]:
        low, median, high = reached.searchsorted(np.array([_CLIPPED, 0.5, 1 - _CLIPPED]) * reached[-1])
        middles = feature.middles.clip(*feature.middles[[low, high]]) if low < high else np.arange(n_bins)
        basis[:n_bins] = middles / 2 - middles[median] / 2
        basis /= np.abs(basis).max() or 1  # So that its square is finite.
        basis /= 2 * basis.take(cells[:n_trained]).std() or 1
    return Term(
        (feature,), np.arange(n_bins)[None], cells, np.array([basis, basis]), np.arange(n_bins + 1) == n_bins
    )


def _category_term(columns: tuple[Categories, ...], n_trained: int) -> Term:
    """Its slope is on the logarithm of how many *other* rows a cell has."""
    shape = [own.n_levels + 1 for own in columns]
    flat = np.ravel_multi_index([own.codes for own in columns], shape)
    distinct, cells = (
        np.unique(flat, return_inverse=True) if len(columns) > 1 else (np.arange(shape[0]), flat)
    )
    keys = np.array(np.unravel_index(distinct, shape))
    counts = np.bincount(cells[:n_trained], minlength=len(distinct)) * (keys + 1 < np.c_[shape]).all(axis=0)
    kept = is_listed(np.append(counts, 0), _MOST_CELLS)[:-1]
    cells = np.where(kept, kept.cumsum() - 1, kept.sum()).take(cells)
    counts = np.append(counts[kept], 0)
    basis = np.log1p([np.maximum(counts - 1, 0), counts]) * (len(counts) > _MANY_CATEGORIES)
    return Term(columns, keys[:, kept], cells, basis / 2, counts > 0)


class Additive:
    def __init__(self, rows: Rows, terms: list[Term], penalties: Sequence[float]) -> None:
        self.rows = rows
        self.terms = terms
        self._penalties = penalties
        self._path: list[np.ndarray] = []  # The coefficients after each round.
        y = rows.y[: rows.n_trained]
        # In units of the target's spread, so that the search's tolerances mean the same for any target.
        self._unit = 1.0 if rows.n_classes else float(y.std()) or 1.0
        self._start = rows.base if rows.n_classes else np.zeros((1, 1))
        self._loss = make_loss(
            y if rows.n_classes else (y - rows.base[0]) / self._unit, rows.weights, rows.n_classes
        )
        self._matrix, self._centres = _design_matrix(terms, rows.weights)
        self._coefficients = np.zeros((self._matrix.shape[1], len(rows.base)))

    def add_rounds(self, n_rounds: int) -> None:
        for penalty in self._penalties[len(self._path) :][:n_rounds]:
            self._fit(penalty)
            self._path.append(self._coefficients)

    def _fit(self, penalty: float) -> None:
        """From the last coefficients. The search is on coefficients that are scaled to a like hessian."""
        matrix = self._matrix
        transposed = matrix.T
        weights = self.rows.weights
        usual_hessian = 0.1 if self.rows.n_classes else 1.0
        scales = 1 / np.sqrt(usual_hessian * (transposed.power(2) @ weights) + penalty)[:, None]
        n_scores = len(self._start)
        gradients, hessians = np.empty((2, n_scores, len(weights)))

        def loss_and_gradient(scaled: np.ndarray) -> tuple[float, np.ndarray]:
            coefficients = scaled.reshape(-1, n_scores) * scales
            scores = np.add((matrix @ coefficients).T, self._start, order="C")
            loss = self._loss.move_to(scores) * weights.sum() + penalty / 2 * np.square(coefficients).sum()
            for score in range(n_scores):
                self._loss.derive(score, weights, gradients[score], hessians[score])
            return loss, ((transposed @ gradients.T + penalty * coefficients) * scales).ravel()

        start = (self._coefficients / scales).ravel()
        found = scipy.optimize.minimize(
            loss_and_gradient, start, jac=True, method="L-BFGS-B", options=_SEARCH
        )
        self._coefficients = found.x.reshape(-1, n_scores) * scales

    @property
    def constant(self) -> np.ndarray:
        """What it adds to the rows' best constant, for each score."""
        slopes = self._coefficients[1 : len(self.terms) + 1]
        return self._unit * (self._coefficients[0] - (self._centres[:, None] * slopes).sum(axis=0))

    @property
    def effects(self) -> list[np.ndarray]:
        """For each term, what a new row gets in each cell, as (cells, scores)."""
        _, slopes, free = np.split(self._unit * self._coefficients, [1, len(self.terms) + 1])
        by_term = np.split(free, np.cumsum([len(term.is_free) for term in self.terms])[:-1])
        return [
            own + term.basis[1][:, None] * slope
            for term, slope, own in zip(self.terms, slopes, by_term, strict=True)
        ]

    def held_out_scores(self) -> np.ndarray:
        cells = (term.cells[self.rows.n_trained :] for term in self.terms)
        total = sum(own.take(at, axis=0) for own, at in zip(self.effects, cells, strict=True))
        return np.add(np.transpose(total + self.constant), self.rows.base, order="C")

    def head_start(self, n_rounds: int) -> np.ndarray:
        """Go back to that round, and return what it then adds to the best constant, in each row."""
        self._coefficients = self._path[n_rounds - 1]
        trained = self._unit * (self._matrix @ self._coefficients).T
        return np.hstack([trained, self.held_out_scores() - self.rows.base])


def _design_matrix(terms: list[Term], weights: np.ndarray) -> tuple[scipy.sparse.csr_array, np.ndarray]:
    """Its columns are the constant, each term's basis less its mean, and all terms' cells. Also those means."""
    n_rows = len(weights)
    values = np.ones((2 * len(terms) + 1, n_rows))
    places = np.repeat(np.arange(len(values), dtype=np.int32)[:, None], n_rows, axis=1)
    centres = np.empty(len(terms))
    n_columns = len(terms) + 1
    for index, term in enumerate(terms):
        cells = term.cells[:n_rows]
        basis = term.basis[0].take(cells)
        centres[index] = np.average(basis, weights=weights)
        values[1 + index] = basis - centres[index]
        values[1 + len(terms) + index] = term.is_free.take(cells)
        places[1 + len(terms) + index] = n_columns + cells
        n_columns += len(term.is_free)
    starts = np.arange(n_rows + 1) * len(values)
    matrix = scipy.sparse.csr_array((values.T.ravel(), places.T.ravel(), starts), (n_rows, n_columns))
    matrix.eliminate_zeros()
    return matrix, centres
