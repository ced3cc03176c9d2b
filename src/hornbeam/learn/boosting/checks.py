"""Settings that contradict each other, the table, or an earlier fit."""

from collections.abc import Iterable

from hornbeam.learn.boosting.rounds import Callback
from hornbeam.learn.settings import BoostingSettings, warn_if_set
from hornbeam.model.history import Objective
from hornbeam.model.model import Model
from hornbeam.runtime.errors import InputError, InputWarning, Setting, warn_caller

MAX_ROUNDS = 1_000_000

_NEEDED_LOSSES = {"quantile": ("quantile",), "alpha": ("quantile", "huber"), "tweedie_power": ("tweedie",)}
_FOR_EARLY_STOPPING = ("n_iter_no_change", "validation_fraction", "tol")


def check_settings(settings: BoostingSettings) -> None:
    if settings.n_estimators > MAX_ROUNDS and not settings.early_stopping:
        raise InputError(
            "{n_estimators=} is above the limit of {most:,} rounds, which only {early_stopping} lifts.",
            n_estimators=settings.n_estimators,
            most=MAX_ROUNDS,
        )
    for name, losses in _NEEDED_LOSSES.items():
        if settings.loss not in losses and settings.eval_metric not in losses:
            warn_if_set(name, settings, Setting("loss", losses[0]))
    if not settings.early_stopping:
        for name in _FOR_EARLY_STOPPING:
            warn_if_set(name, settings, Setting("early_stopping", True))


def check_metric_has_rows(settings: BoostingSettings, has_validation_rows: bool) -> None:
    if settings.eval_metric is not None and not (has_validation_rows or settings.early_stopping):
        warn_caller(
            InputWarning(
                "{eval_metric} has no effect without {X_val} or {early_stopping=}.", early_stopping=True
            )
        )


def check_validation_arguments(
    X_val: object, y_val: object, sample_weight_val: object, **pairs: tuple[object, object]
) -> None:
    """Each pair is an argument for the training rows, and the same for the validation rows."""
    if (X_val is None) != (y_val is None):
        raise ValueError("Give both X_val and y_val, or neither.")
    if X_val is None and sample_weight_val is not None:
        raise ValueError("sample_weight_val needs X_val and y_val.")
    for name, (for_training, for_validation) in pairs.items():
        if for_validation is not None and (X_val is None or for_training is None):
            raise ValueError(f"{name}_val needs {name}, X_val and y_val.")
        if for_validation is None and X_val is not None and for_training is not None:
            raise ValueError(f"With {name}, the rows of X_val need their own: give {name}_val.")


def check_callbacks(callbacks: Iterable[Callback] | None) -> list[Callback]:
    if callbacks is None:
        return []
    if isinstance(callbacks, Iterable) and all(map(callable, listed := list(callbacks))):
        if foreign := [
            f for f in listed if str(getattr(f, "__module__", "")).startswith(("lightgbm.", "xgboost."))
        ]:
            raise TypeError(
                f"{foreign[0]!r} is another library's callback. Ours are functions f(round, scores), and "
                "early_stopping and verbose are parameters."
            )
        return listed
    raise TypeError(f"callbacks must be a list of functions f(round, scores), not {callbacks!r}.")


def check_warm_start(earlier: Model, objective: Objective, settings: BoostingSettings) -> None:
    n_rounds = earlier.ensemble.n_rounds
    if settings.n_estimators < n_rounds:
        raise InputError(
            "{n_estimators=} is below the warm start's {n_rounds} rounds.",
            n_estimators=settings.n_estimators,
            n_rounds=n_rounds,
        )
    if (first := earlier.objective) and objective != first:
        loss = " ".join([first.name, *map(str, first.parameters)])
        if first.per_exposure:
            loss += " with an exposure"
        if first.with_offset != objective.with_offset:
            loss += ", with an offset" if first.with_offset else ", without an offset"
        raise ValueError(f"A warm start needs the loss of the first fit: {loss}.")
    if settings.n_estimators == n_rounds:
        warn_caller(
            InputWarning(
                "This warm start adds no rounds: the model already has {n_estimators=}. Raise that to add some.",
                n_estimators=n_rounds,
            )
        )
