"""What a cluster cannot do, refused by name."""

import numpy as np

from hornbeam.dask.partitions import Partitions
from hornbeam.estimators.base import Classifier, Estimator
from hornbeam.estimators.binary_trees import BinaryTree
from hornbeam.estimators.forests import Forest, RandomForestClassifier, RandomForestRegressor
from hornbeam.estimators.gradient_boosting import GradientBoosting
from hornbeam.learn.boosting.limits import most_leaves
from hornbeam.learn.settings import BoostingSettings, CartSettings, ForestSettings
from hornbeam.learn.tree import CROSS_VALIDATED
from hornbeam.runtime.errors import InputError, Phrase, Setting

MAX_BINS = 4096
MAX_LEAVES = 50_000_000  # In a whole model, which the driver must hold: some 7 GB.

_FOR_ALL: dict[str, tuple[object, ...]] = {
    "splitter": ("best",),
    "oob_score": (False,),
    "oob_importance": (False,),
    "eval_metric": (None,),
}
_FOR_CLASSES = _FOR_ALL | {"pruning": (None, *CROSS_VALIDATED, "error-based"), "loss": ("log_loss",)}
_FOR_NUMBERS = _FOR_ALL | {
    "pruning": (None, *CROSS_VALIDATED),
    "criterion": ("squared_error", "poisson"),
    "loss": ("squared_error", "absolute_error", "quantile", "poisson", "gamma", "tweedie"),
}


def check_estimator(estimator: object) -> None:
    if not isinstance(estimator, BinaryTree | Forest | GradientBoosting):
        raise ValueError(
            f"{type(estimator).__name__} is not supported on a cluster. "
            "Hornbeam's binary trees, forests, bagging and gradient boosting are."
        )
    if getattr(estimator, "warm_start", False):
        raise InputError("{warm_start=} is not supported on a cluster.", warm_start=True)
    if not isinstance(estimator, Forest):  # A forest's trees may yet be spread, and then anything goes.
        _check_parameters(estimator)


def check_binned(estimator: Estimator, partitions: Partitions) -> None:
    """For a fit in which the rows stay where they are."""
    _check_parameters(estimator)
    where = _where(estimator)
    if partitions.n_outputs != 1:
        raise InputError(
            "{y} has {n_outputs} columns, but several outputs are not supported {where}.",
            n_outputs=partitions.n_outputs,
            where=where,
        )
    if partitions.is_sparse:
        raise ValueError(f"A sparse X is not supported {where}.")


def _check_parameters(estimator: Estimator) -> None:
    where = _where(estimator)
    given = estimator.get_params()
    is_random_forest = isinstance(estimator, RandomForestClassifier | RandomForestRegressor)
    if isinstance(estimator, Forest) and not is_random_forest:
        raise ValueError(f"{type(estimator).__name__} is not supported {where}.")
    for parameter, supported in (_FOR_CLASSES if isinstance(estimator, Classifier) else _FOR_NUMBERS).items():
        if (value := given.get(parameter, supported[0])) not in supported:
            raise InputError(
                "{setting} is not supported {where}. Use {choices}.",
                setting=Setting(parameter, value),
                where=where,
                choices=Phrase(" or ".join(map(repr, supported)), " or ".join(map(str, supported)).lower()),
            )
    if isinstance(estimator, BinaryTree):
        _check_folds(estimator.fit_plan().settings)
    if isinstance(estimator, GradientBoosting):
        if np.size(quantile := given.get("quantile", 0)) > 1:
            raise InputError(
                "Several quantiles, {quantile=}, are not supported on a cluster.", quantile=quantile
            )
        if given["max_bins"] is None:
            raise InputError(
                "{max_bins=} is not supported on a cluster, where splits are binned.", max_bins=None
            )
    elif (given["max_bins"] or 0) > MAX_BINS:
        raise InputError(
            "{max_bins=} is not supported {where}. The limit is {limit}.",
            max_bins=given["max_bins"],
            where=where,
            limit=MAX_BINS,
        )


def _check_folds(settings: CartSettings) -> None:
    if settings.pruning in CROSS_VALIDATED:
        if not isinstance(settings.cv, int | np.integer):
            raise InputError("On a cluster, {cv} must be a number of folds.")
    elif settings.shrinkage == "cv":
        raise InputError(
            "On a cluster, {shrinkage=} needs {pruning=}. Use a number.", shrinkage="cv", pruning="cv"
        )


def _where(estimator: Estimator) -> str:
    if isinstance(estimator, Forest):
        return "on a cluster, unless the table fits one worker and the trees are spread"
    return "on a cluster"


def check_model_size(settings: CartSettings | ForestSettings | BoostingSettings, n_rows: int) -> None:
    tree = settings.tree if isinstance(settings, ForestSettings) else settings
    n_trees = 1 if isinstance(settings, CartSettings) else settings.n_estimators
    if isinstance(settings, BoostingSettings) and settings.early_stopping:
        n_trees = 1  # How many rounds it takes is not known.
    assert isinstance(tree, CartSettings | BoostingSettings)
    n_leaves = most_leaves(tree, n_rows) * n_trees
    if n_leaves > MAX_LEAVES:
        raise InputError(
            "On {n_rows:,} rows this model could have {n_leaves:,} leaves; the limit on a cluster is "
            "{limit:,}. Set {max_depth}, {max_leaf_nodes} or {min_samples_leaf}.",
            n_rows=n_rows,
            n_leaves=n_leaves,
            limit=MAX_LEAVES,
        )
