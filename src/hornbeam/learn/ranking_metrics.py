"""How well scores put the positive rows first. Both are NaN unless there are rows of both kinds."""

import numpy as np

from hornbeam.runtime.jit import kernel


def roc_auc(positive: np.ndarray, scores: np.ndarray, weights: np.ndarray | None = None) -> float:
    """The chance that a positive row outscores a negative one, with a tie as a half."""
    return _both(positive, scores, weights)[0]


def average_precision(positive: np.ndarray, scores: np.ndarray, weights: np.ndarray | None = None) -> float:
    """The mean, over the positive rows, of the precision among the rows that score at least as high."""
    return _both(positive, scores, weights)[1]


def _both(positive: np.ndarray, scores: np.ndarray, weights: np.ndarray | None) -> tuple[float, float]:
    scores = np.array(scores, np.float64)
    weights = np.ones(len(scores)) if weights is None else np.array(weights, np.float64)
    return _sweep(np.array(positive, bool), scores, weights, np.argsort(scores))


@kernel
def _sweep(
    positive: np.ndarray, scores: np.ndarray, weights: np.ndarray, order: np.ndarray
) -> tuple[float, float]:
    """From the highest score down, settling each run of equal scores at its end."""
    positives = negatives = 0.0  # Their weight so far,
    positives_above = negatives_above = 0.0  # and before this run.
    area = precisions = 0.0
    for rank in range(len(order) - 1, -1, -1):
        row = order[rank]
        positives += weights[row] * positive[row]
        negatives += weights[row] * (not positive[row])
        if rank and scores[order[rank - 1]] == scores[row]:
            continue
        area += (negatives - negatives_above) * (positives + positives_above) / 2
        precisions += (positives - positives_above) * positives / max(positives + negatives, 1e-300)
        positives_above = positives
        negatives_above = negatives
    if not (positives and negatives):
        return np.nan, np.nan
    return area / (positives * negatives), precisions / positives
