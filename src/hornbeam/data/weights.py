"""Row weights, checked and brought to a scale on which their products stay finite."""

from typing import Any

import numpy as np

from hornbeam.runtime.errors import InputError, Parameter

MAX_WEIGHT_RATIO = 1e50  # The heaviest row over the lightest. Products of weights stay above zero.


def read_weights(sample_weight: Any, n_rows: int) -> np.ndarray:
    if sample_weight is None:
        return np.ones(n_rows)
    try:
        weights = np.array(np.asarray(sample_weight), np.float64)
    except (OverflowError, TypeError, ValueError) as error:
        raise ValueError(f"sample_weight must hold numbers ({error}).") from None
    weights = np.full(n_rows, weights) if weights.ndim == 0 else weights
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight has the shape {weights.shape}, but X has {n_rows} rows.")
    if not (valid := np.isfinite(weights) & (weights >= 0)).all():
        row = np.argmin(valid)
        raise InputError(
            "{sample_weight} is {value} in {row}; it must be finite and not negative.",
            value=weights[row],
            row=row,
        )
    refuse_spread(weights)
    return rescale(weights)


def refuse_spread(weights: np.ndarray, factor: str = "") -> None:
    """`factor` names the parameter, if any, by which `sample_weight` was multiplied."""
    heaviest = weights.max()
    lightest = weights.min() or weights.min(where=weights > 0, initial=heaviest)
    if not heaviest / MAX_WEIGHT_RATIO <= lightest < np.inf:
        raise InputError(
            ("Under {factor} and " if factor else "Under ")
            + "{sample_weight}, rows weigh from {lightest:.3g} to {heaviest:.3g}; the heaviest may be at most "
            "{limit:.0e} times the lightest. Give a weight of 0 to rows that should not count.",
            factor=Parameter(factor),
            lightest=lightest,
            heaviest=heaviest,
            limit=MAX_WEIGHT_RATIO,
        )


def rescale(weights: np.ndarray) -> np.ndarray:
    """Equal weights become 1. Extreme ones move by a power of two, which rounds nothing, to near 1."""
    if not (largest := weights.max()):
        raise ValueError("Every row's weight is zero: at least one must be positive.")
    if np.all((weights == largest) | (weights == 0)):
        return weights / largest
    return weights if 1e-6 < largest < 1e6 else np.ldexp(weights, -np.frexp(largest)[1])
