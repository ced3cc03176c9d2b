"""What is measured on the validation rows after each round."""

import inspect
from collections.abc import Callable
from statistics import fmean
from typing import NamedTuple

import numpy as np

from hornbeam.data.targets import Targets
from hornbeam.learn.boosting.losses.base import Loss
from hornbeam.learn.boosting.losses.choice import REGRESSION_LOSSES, make_loss
from hornbeam.learn.boosting.losses.exponential import write_exp
from hornbeam.learn.boosting.losses.summing import absolute, square, sum_of
from hornbeam.learn.ranking_metrics import average_precision, roc_auc
from hornbeam.learn.settings import BoostingSettings, MetricFunction
from hornbeam.model.ensemble import Link, first_of_best
from hornbeam.runtime.arrays import read_only
from hornbeam.runtime.errors import InputError
from hornbeam.runtime.row_passes import row_pass

_SMALLEST_MEAN = 1e-15  # Where a deviance is asked of predictions that may not be positive.
_RANKINGS = {"auc": roc_auc, "average_precision": average_precision}


class Measurement(NamedTuple):
    name: str
    value: float
    higher_is_better: bool = False


Metric = Callable[[np.ndarray], Measurement]
"""Of some rows' (scores, rows) raw scores."""


def make_metric(targets: Targets, link: Link, settings: BoostingSettings) -> Metric:
    """`eval_metric` on these rows, or else the loss. `link` is the model's."""
    chosen = settings.eval_metric
    if chosen is None:
        return _of_loss("loss", make_loss(settings.loss, targets, settings), link)
    if not isinstance(chosen, str):
        return _of_function(chosen, targets, link)
    if link is Link.SORTED and chosen != "quantile":
        raise InputError(
            "{eval_metric=} cannot judge several quantiles. Leave it out, or give a function.",
            eval_metric=chosen,
        )
    if chosen == "log_loss" or chosen in REGRESSION_LOSSES:
        return _of_loss(chosen, make_loss(chosen, targets, settings), link)
    if chosen in _RANKINGS:
        return _of_ranking(chosen, targets, link)
    if chosen == "accuracy":
        return _of_accuracy(targets, link)
    return _of_errors(chosen, targets, link)


def _of_accuracy(targets: Targets, link: Link) -> Metric:
    def measure(scores: np.ndarray) -> Measurement:
        right = first_of_best(link.apply(scores.T)) == targets.y[:, 0]
        return Measurement(
            "accuracy", float(np.average(right, weights=targets.weights)), higher_is_better=True
        )

    return measure


def _of_errors(name: str, targets: Targets, link: Link) -> Metric:
    """MAE or RMSE, over all outputs."""
    y = np.ascontiguousarray(targets.y.T)
    weights = targets.weights / (targets.weights.sum() * len(y))
    errors = np.empty(len(weights))
    is_squared = name == "rmse"

    def measure(scores: np.ndarray) -> Measurement:
        mean = 0.0
        for output, predicted in enumerate(scores):
            if link is Link.EXP:
                write_exp(len(errors), predicted, 1.0, errors)
                predicted = errors
            mean += _sum_errors(len(errors), y[output], predicted, weights, is_squared, errors)
        return Measurement(name, mean**0.5 if is_squared else mean)

    return measure


@row_pass
def _sum_errors(
    rows: range,
    y: np.ndarray,
    predicted: np.ndarray,
    weights: np.ndarray,
    is_squared: bool,
    errors: np.ndarray,
) -> float:
    for row in rows:
        errors[row] = predicted[row] - y[row]
    return sum_of(square, errors, weights, rows) if is_squared else sum_of(absolute, errors, weights, rows)


def _of_loss(name: str, loss: Loss, link: Link) -> Metric:
    loss.check_targets(fitting=False)

    def measure(scores: np.ndarray) -> Measurement:
        if link is Link.SORTED:
            crossed = np.flatnonzero((scores[1:] < scores[:-1]).any(axis=0))  # Few, and sorting is slow.
            scores = scores.copy()
            scores[:, crossed] = np.sort(scores[:, crossed], axis=0)
        elif link is not loss.link:  # The loss is of the predictions, on its own scale.
            scores = np.ascontiguousarray(link.apply(scores.T).T)
            scores = np.log(np.maximum(scores, _SMALLEST_MEAN)) if loss.link is Link.EXP else scores
        return Measurement(name, loss.move_to(scores))

    return measure


def _of_ranking(name: str, targets: Targets, link: Link) -> Metric:
    """With more than two classes, the mean of each against the rest."""
    y = targets.y[:, 0]
    present = np.unique(y[targets.rows]).astype(int).tolist()
    if len(present) < 2:
        raise InputError("{eval_metric=} needs two classes among the validation rows.", eval_metric=name)

    def measure(scores: np.ndarray) -> Measurement:
        if len(scores) == 1:
            value = _RANKINGS[name](y == 1, scores[0], targets.weights)
        else:
            probabilities = link.apply(scores.T)
            value = fmean(_RANKINGS[name](y == k, probabilities[:, k], targets.weights) for k in present)
        return Measurement(name, value, higher_is_better=True)

    return measure


def _of_function(function: MetricFunction, targets: Targets, link: Link) -> Metric:
    name = getattr(function, "__name__", "metric")
    # scikit-learn names its metrics so: "..._score" where higher is better.
    is_score = name.endswith("_score") and str(function.__module__).startswith("sklearn.")
    y = read_only(targets.y[:, 0] if targets.y.shape[1] == 1 else targets.y)
    takes_weights = np.any(targets.weights != 1) and "sample_weight" in inspect.signature(function).parameters
    weights = {"sample_weight": read_only(targets.weights)} if takes_weights else {}

    def measure(scores: np.ndarray) -> Measurement:
        predicted = link.apply(scores.T.copy())
        returned = function(y, predicted[:, -1] if len(scores) == 1 else predicted, **weights)
        try:
            if isinstance(returned, tuple):
                own_name, value, higher_is_better = returned
                return Measurement(str(own_name), float(value), bool(higher_is_better))
            return Measurement(name, float(returned), is_score)
        except (TypeError, ValueError):
            raise InputError(
                "The {eval_metric} function must return a number, or (name, number, higher_is_better), "
                "not {value!r:.80}.",
                value=returned,
            ) from None

    return measure
