"""How much each member counts.

The blend is the best constant plus a weighted sum of what each member adds to it. The weights need not add up to 1,
so they also calibrate: a sum above 1 makes timid probabilities bolder, and one below 1 tempers them.
"""

import numpy as np
import scipy.optimize

from hornbeam.learn.boosting.losses.base import Loss
from hornbeam.learn.boosting.losses.regression import SquaredError

# Few held-out rows say little, so the weights are drawn toward equal ones, and their sum toward 1, by normal priors.
_SPREAD_OF_WEIGHTS = 0.25
_SPREAD_OF_THEIR_SUM = 0.1
_NEGLIGIBLE = 0.08
_GREATEST = 2.0


def choose_weights(loss: Loss, base: np.ndarray, additions: np.ndarray, n_units: int) -> np.ndarray:
    """For (members, scores, rows) `additions`, on rows that are worth so many independent ones."""
    kept = np.arange(len(additions))
    found = _best_weights(loss, base, additions, n_units)
    # One at a time, since a like member may take its share.
    while len(kept) > 1 and found.min() < _NEGLIGIBLE:
        kept = np.delete(kept, found.argmin())
        found = _best_weights(loss, base, additions[kept], n_units)
    return np.bincount(kept, found, len(additions))


def blended(base: np.ndarray, additions: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return base + np.einsum("m,msr->sr", weights, additions)


def _best_weights(loss: Loss, base: np.ndarray, additions: np.ndarray, n_units: int) -> np.ndarray:
    equal = np.full(len(additions), 1 / len(additions))
    gradients, hessians = np.empty((2, *additions.shape[1:]))
    variance = 1.0  # Half a squared error, over the errors' variance, is a log-likelihood too.
    if isinstance(loss, SquaredError):
        variance = 2 * min(loss.move_to(base + own) for own in additions)
    if not variance:
        return equal

    def surprise(weights: np.ndarray) -> tuple[float, np.ndarray]:
        """Minus the logarithm of the posterior, for each row, and its gradient."""
        value = loss.move_to(blended(base, additions, weights)) / variance
        for score in range(len(gradients)):
            loss.derive(score, loss.weights, gradients[score], hessians[score])
        gradient = np.einsum("msr,sr->m", additions, gradients) / loss.weights.sum() / variance
        apart = (weights - weights.mean()) / _SPREAD_OF_WEIGHTS
        excess = (weights.sum() - 1) / _SPREAD_OF_THEIR_SUM
        value += (np.square(apart).sum() + excess**2) / (2 * n_units)
        return value, gradient + (apart / _SPREAD_OF_WEIGHTS + excess / _SPREAD_OF_THEIR_SUM) / n_units

    bounds = [(0, _GREATEST)] * len(equal)
    options = {"ftol": 1e-8, "gtol": 1e-6}
    return scipy.optimize.minimize(
        surprise, equal, jac=True, method="L-BFGS-B", bounds=bounds, options=options
    ).x
