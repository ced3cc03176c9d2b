"""SHAP values for quantiles that are sorted after their trees are added up.

In most rows the sort changes nothing. Where it does, each prediction takes its values from the scores that hold
its place on the straight way from the expected scores to the row's, for as long as they hold it:

    10% quantile   from 2 to 5     the lines cross three quarters of the way along, so the lower prediction, 4,
    50% quantile   from 5 to 4     has 3/4 of the first's values and 1/4 of the second's: 2 + 9/4 - 1/4 = 4
"""

import numpy as np

from hornbeam.data.table import Table
from hornbeam.explain.shap.sums import SumExplainer
from hornbeam.model.model import Model


class SortedExplainer(SumExplainer):
    """The values add up to the predictions, which are the scores in rising order."""

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self._unsorted = self.expected
        self.expected = np.sort(self.expected)

    def _explain(self, table: Table, with_pairs: bool, n_jobs: int | None) -> tuple[np.ndarray, np.ndarray]:
        values, pairs = super()._explain(table, with_pairs, n_jobs)
        shares = shares_of_scores(self._unsorted, self._unsorted + values.sum(axis=1))
        return values @ shares, pairs @ shares[:, None]


def shares_of_scores(expected: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """(rows, scores, sorted places): for how much of the way each score holds each place."""
    n_rows, n_scores = scores.shape
    moves = scores - expected
    first, second = np.triu_indices(n_scores, 1)
    with np.errstate(divide="ignore", invalid="ignore"):
        crossings = (expected[second] - expected[first]) / (moves[:, first] - moves[:, second])
    crossings = np.sort(np.where((crossings > 0) & (crossings < 1), crossings, 1), axis=1)
    ends = np.column_stack([np.zeros(n_rows), crossings, np.ones(n_rows)])
    shares = np.zeros((n_rows, n_scores, n_scores))
    for start, stop in zip(ends.T, ends.T[1:], strict=False):
        rows = np.flatnonzero(start < stop)
        holders = np.argsort(expected + moves[rows] * (start + stop)[rows, None] / 2, axis=1)
        shares[rows[:, None], holders, np.arange(n_scores)] += (stop - start)[rows, None]
    return shares
