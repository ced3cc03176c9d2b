"""The factor that turns a classifier's scores into probabilities that can be believed (temperature scaling)."""

import numpy as np

from hornbeam.model.ensemble import Link

_FLATTEST = 1e-3  # Above zero, so that the most probable class stays the same.
_MOST_STEPS = 50


def fit_sharpness(scores: np.ndarray, classes: np.ndarray, weights: np.ndarray, n_distinct: int) -> float:
    """The multiple of the (rows, classes) scores whose softmax has the least log loss, by Newton's method.

    As in Platt's scaling, the labels are doubted by about one distinct row's worth, so that no mistakes is not
    certainty.
    """
    weights = weights / weights.sum()
    doubt = 2 / (n_distinct + 2)
    wanted = weights @ ((1 - doubt) * scores[np.arange(len(scores)), classes] + doubt * scores.mean(axis=1))
    low = _FLATTEST
    high = np.inf
    factor = 1.0
    for _ in range(_MOST_STEPS):
        weighted = Link.SOFTMAX.apply(scores * factor) * scores
        expected = weighted.sum(axis=1)
        gradient = weights @ expected - wanted
        hessian = weights @ ((weighted * scores).sum(axis=1) - expected**2)
        if hessian <= 1e-300 or abs(gradient) <= 1e-3 * factor * hessian:
            break
        if gradient < 0:
            low = factor
        else:
            high = factor
        factor -= gradient / hessian
        if not low < factor < high:
            factor = (low + high) / 2
    return float(factor)
