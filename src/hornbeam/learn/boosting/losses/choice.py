"""From the settings to a loss."""

from collections.abc import Callable

import numpy as np

from hornbeam.data.targets import Targets
from hornbeam.learn.boosting.losses.base import Loss
from hornbeam.learn.boosting.losses.classification import log_loss
from hornbeam.learn.boosting.losses.custom import Custom
from hornbeam.learn.boosting.losses.deviance import Gamma, Poisson, Tweedie
from hornbeam.learn.boosting.losses.regression import AbsoluteError, Huber, Quantile, SquaredError
from hornbeam.learn.boosting.losses.stacked import Stacked
from hornbeam.learn.settings import BoostingSettings, LossFunction, custom_name
from hornbeam.model.ensemble import Link
from hornbeam.model.history import Objective
from hornbeam.runtime.errors import InputError

REGRESSION_LOSSES: dict[str, Callable[..., Loss]] = {
    "squared_error": SquaredError,
    "absolute_error": AbsoluteError,
    "huber": Huber,
    "quantile": Quantile,
    "poisson": Poisson,
    "gamma": Gamma,
    "tweedie": Tweedie,
}
"""Each is made from y, the weights, and its parameter if `loss_parameters` gives it one."""


def loss_parameters(name: str, settings: BoostingSettings) -> tuple[float, ...]:
    """With several, the model has a score for each."""
    by_loss = {
        "quantile": settings.alpha if settings.quantile is None else settings.quantile,
        "huber": settings.alpha,
        "tweedie": settings.tweedie_power,
    }
    return tuple(np.ravel(by_loss.get(name, ())).tolist())


def objective_of(settings: BoostingSettings) -> Objective:
    """What a model says of its loss. Of a function it keeps only the name."""
    if isinstance(settings.loss, str):
        return Objective(settings.loss, loss_parameters(settings.loss, settings))
    return Objective(custom_name(settings.loss))


def make_loss(loss: str | LossFunction, targets: Targets, settings: BoostingSettings) -> Loss:
    """On weights whose mean is 1, so that the limits on hessians mean the same at any scale."""
    mean_weight = targets.weights.sum() / np.count_nonzero(targets.weights)
    weights = targets.weights if mean_weight == 1 else targets.weights / mean_weight
    by_output = np.ascontiguousarray(targets.y.T)
    y = by_output[0]
    if targets.outputs.classes:
        built_in = log_loss(y, weights, len(targets.outputs.classes[0]))
        if isinstance(loss, str):
            return built_in
        return Custom(y, weights, loss, built_in.link, built_in.n_scores)
    if not isinstance(loss, str):
        return Custom(y if len(by_output) == 1 else targets.y, weights, loss, Link.IDENTITY, len(by_output))
    parameters = loss_parameters(loss, settings)
    if len(parameters) > 1 and len(by_output) > 1:
        raise InputError("{y} has several columns, so {quantile} must be a single number.")
    kind = REGRESSION_LOSSES[loss]
    if parameters:
        parts = [kind(y, weights, parameter) for y in by_output for parameter in parameters]
    else:
        parts = [kind(y, weights) for y in by_output]
    if len(parts) == 1:
        return parts[0]
    return Stacked(parts, Link.SORTED if len(parameters) > 1 else parts[0].link)
