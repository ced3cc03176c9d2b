"""Which columns of a sparse table are used. Features are dense, so a very large one has room for only some."""

from typing import TYPE_CHECKING

import numpy as np

from hornbeam.data.targets import Targets

if TYPE_CHECKING:
    from scipy.sparse import csc_array

_MOST_CELLS = 2**26
_FEWEST_COLUMNS = 500
_LARGEST = 1e50  # Values count as no larger, so that their squares add up.


def screen_columns(matrix: "csc_array", targets: Targets) -> np.ndarray:
    """The positions of those that are surely related to the target and, in the room left, of the fullest.

    Cross-validation sees the choice, so it would be flattered by columns that are related only by chance.
    """
    is_filled = (matrix != 0).astype(np.float64)
    n_filled = np.asarray(is_filled.sum(axis=0)).ravel()
    room = max(_MOST_CELLS // matrix.shape[0], _FEWEST_COLUMNS)
    if np.count_nonzero(n_filled) <= room:
        return np.flatnonzero(n_filled)
    values = matrix.astype(np.float64)
    values.data = np.nan_to_num(values.data).clip(-_LARGEST, _LARGEST)
    residuals = _weighted_residuals(targets)
    evidence = np.maximum(_evidence(is_filled, residuals), _evidence(values, residuals))
    n_tests = 2 * len(evidence) * len(residuals)
    by_chance = 2 * np.log(n_tests)  # About the greatest of so many squared normals.
    evidence[evidence < by_chance] = 0
    return np.sort(np.lexsort((-n_filled, -evidence))[:room])


def _weighted_residuals(targets: Targets) -> np.ndarray:
    """(scores, rows): the target less its mean or, for classes, the same for each one's indicator."""
    y = targets.y.T
    if targets.outputs.classes:
        y = y == np.arange(len(targets.outputs.classes[0]))[:, None]
    residuals = targets.weights * (y - np.average(y, axis=1, weights=targets.weights, keepdims=True))
    return residuals / (np.abs(residuals).max() or 1)


def _evidence(matrix: "csc_array", residuals: np.ndarray) -> np.ndarray:
    """By column: the greatest squared z-score of its products with a score's residuals.

    A sum's variance is taken from its own terms or from all rows, whichever gives more. So neither a few outliers
    prove anything, nor a column that happens to meet no rare event.
    """
    squares = matrix.power(2)
    sums_of_squares = np.ones(matrix.shape[0]) @ squares
    best = np.zeros(matrix.shape[1])
    for own in residuals:
        variances = np.maximum(own**2 @ squares, np.mean(own**2) * sums_of_squares)
        best = np.maximum(best, (own @ matrix) ** 2 / np.maximum(variances, 1e-300))
    return best
