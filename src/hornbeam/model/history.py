"""What a model remembers of its fit. No prediction depends on it, and a converted model has none of it."""

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Objective:
    """What the trees were fitted to lower: a criterion such as "gini", or boosting's loss."""

    name: str
    parameters: tuple[float, ...] = ()
    """Such as the quantile of the quantile loss."""
    per_exposure: bool = False
    """Whether boosting was fitted to counts over an exposure. A tree of rates holds its own `exposure`."""
    with_offset: bool = False
    """Whether boosting was fitted beside an offset, so that its own scores are only part of a prediction."""


@dataclass(frozen=True)
class RowSampling:
    """All that it takes, with a tree's seed, to draw its rows again."""

    n_rows: int
    weightless: bytes
    """The rows that are never drawn, as 64-bit integers."""
    n_draws: int
    replace: bool
    checksum: int
    """Of the targets, so that a warm start can tell whether it has the same rows."""
    copies: bytes = b""
    """If copies are drawn together: a 32-bit number for each row, which it shares with them."""


@dataclass(frozen=True, eq=False)
class SubtreeFigures:
    """The nested subtrees of a grown tree, largest first."""

    alphas: np.ndarray
    leaves: np.ndarray
    training_errors: np.ndarray


@dataclass(frozen=True, eq=False, kw_only=True)
class History:
    """Each way of fitting sets its own fields, and leaves the others None."""

    estimator: dict[str, Any] | None = None
    """Its class and its parameters at the time of the fit, as plain data."""
    event: int | None = None
    """The class whose rate is shown, if one was chosen."""

    roles: dict[str, str] | None = None
    """The columns that `hornbeam fit` was given as "weight", "exposure" or "group"."""
    weighted: bool | None = None
    """Whether a single tree was given a `sample_weight`, which editing then needs too."""

    held_out_importances: np.ndarray | None = None
    """By column, if `hornbeam fit` measured them."""

    # A single tree.
    ccp_alpha: float | None = None
    cv_errors: np.ndarray | None = None
    cv_standard_errors: np.ndarray | None = None
    cv_metric: str | None = None
    """It is "brier" if the errors are Brier scores rather than mistakes, costs or a regression's criterion."""
    cv_rows: int | None = None
    """How many rows were held out, if a single fold stood for all."""
    shrinkage: float | None = None
    lookahead: str | None = None
    """Where a small tree's tests were chosen by looking ahead."""
    subtrees: SubtreeFigures | None = None
    """Those of the grown tree, once that has been dropped."""

    # A forest.
    seeds: np.ndarray | None = None
    sampling: RowSampling | None = None
    oob_score: float | None = None
    oob_errors: np.ndarray | None = None
    oob_values: np.ndarray | None = None
    """(rows, slots); NaN for a row that every tree saw."""
    oob_importances: np.ndarray | None = None

    # AdaBoost, by round.
    errors: np.ndarray | None = None
    coefficients: np.ndarray | None = None

    # Gradient boosting.
    seed: int | None = None
    train_loss: np.ndarray | None = None
    validation_loss: np.ndarray | None = None
    validation_metric: str | None = None
    """What `validation_loss` holds, if that is not the loss."""

    # The automatic model.
    cv_loss: float | None = None
    """Log loss or mean squared error, on rows that were held out."""

    def without_figures(self) -> "History":
        """What still holds of a single tree once it has been changed: its settings, and none of its scores."""
        return History(
            estimator=self.estimator,
            event=self.event,
            roles=self.roles,
            weighted=self.weighted,
            shrinkage=self.shrinkage,
        )


RECORDS = {record.__name__: record for record in (Objective, RowSampling, SubtreeFigures, History)}
"""The dataclasses that a model file can hold."""
