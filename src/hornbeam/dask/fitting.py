"""Choosing how an estimator is fitted on a cluster."""

from dataclasses import replace
from typing import Any, TypeVar

import dask
from distributed import default_client

from hornbeam.dask import spreading, support
from hornbeam.dask.boosting import check_extremes, fit_boosting
from hornbeam.dask.column_summary import summarise_columns
from hornbeam.dask.partitions import Partitions
from hornbeam.dask.target_summary import summarise_targets
from hornbeam.dask.trees import fit_forest, fit_tree
from hornbeam.estimators.base import Estimator
from hornbeam.learn.cart.learner import check_counts
from hornbeam.learn.constant import explain_constant
from hornbeam.learn.plan import FitPlan
from hornbeam.learn.settings import BoostingSettings, ForestSettings
from hornbeam.model.model import Model
from hornbeam.runtime.errors import warn_caller

DEFAULT_BINS = 255

Fitted = TypeVar("Fitted", bound=Estimator)


def fit(
    estimator: Fitted, X: Any, y: Any, sample_weight: Any = None, *, spread_trees: bool | None = None
) -> Fitted:
    """Fit an estimator on the current `Client`'s cluster, and return it. The result is an ordinary model.

    The rows stay on the workers, and splits are binned: a tree's or a forest's `max_bins=None` is set to 255.
    To prune a tree by cross-validation, up to 500,000 rows come to this process.

    Parameters
    ----------
    estimator : a binary tree, forest, bagging or gradient boosting estimator
    X : Dask DataFrame or array
        For spread trees, also any table in memory.
    y, sample_weight : Dask Series or arrays, partitioned as X is
    spread_trees : bool, optional
        For forests and bagging: whether each worker gets the whole table and grows some of the trees, which
        gives exactly the local model. By default it does if the table fits the workers' memory limit.
    """
    support.check_estimator(estimator)
    plan = estimator.fit_plan()
    bagged = isinstance(plan.settings, ForestSettings)
    if spread_trees and not bagged:
        raise ValueError(f"spread_trees is for forests and bagging, not {type(estimator).__name__}.")
    client = default_client()
    if bagged and spread_trees is not False and not dask.is_dask_collection(X):
        table = spreading.send_table(plan, client, X, y, sample_weight)
        return _finish(estimator, spreading.spread_trees(plan, client, table), plan)
    partitions = Partitions(client, X, y, sample_weight)
    if bagged and (spreading.fits_one_worker(partitions) if spread_trees is None else spread_trees):
        table = spreading.gather_partitions(plan, partitions)
        return _finish(estimator, spreading.spread_trees(plan, client, table), plan)
    support.check_binned(estimator, partitions)
    max_bins = int(estimator.get_params()["max_bins"] or DEFAULT_BINS)
    model = _fit_binned(plan, partitions, max_bins)
    return _finish(estimator.set_params(max_bins=max_bins), model, plan)


def _finish(estimator: Fitted, model: Model, plan: FitPlan[Any]) -> Fitted:
    if warning := explain_constant(model, plan.settings, None, None):
        warn_caller(warning)
    return estimator.set_model(model)


def _fit_binned(plan: FitPlan[Any], partitions: Partitions, max_bins: int) -> Model:
    settings = plan.settings
    target_summary = summarise_targets(partitions, plan.classify, plan.class_weight)
    support.check_model_size(settings, int(target_summary.counted.sum()))
    tree: Any = settings.tree if isinstance(settings, ForestSettings) else settings
    if isinstance(tree, BoostingSettings):
        check_extremes(tree, target_summary.extremes)
    elif tree.criterion == "poisson":
        check_counts(target_summary.extremes)
    table_summary = summarise_columns(partitions, target_summary, plan, max_bins)
    if isinstance(settings, BoostingSettings):
        return fit_boosting(settings, plan.seed, partitions, target_summary, table_summary)
    if isinstance(settings, ForestSettings):
        return fit_forest(settings, plan.seed, partitions, target_summary, table_summary)
    return fit_tree(
        replace(settings, max_bins=max_bins), plan.seed, partitions, target_summary, table_summary
    )
