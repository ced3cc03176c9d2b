"""Choosing how an estimator is fitted on a cluster."""

from typing import Any, TypeVar

import dask
from distributed import default_client

from hornbeam.dask import spreading, support
from hornbeam.dask.boosting import fit_boosting
from hornbeam.dask.labelling import take_census
from hornbeam.dask.partitions import Partitions
from hornbeam.dask.survey import take_survey
from hornbeam.dask.trees import fit_forest, fit_tree
from hornbeam.estimators.bagged import Bagged
from hornbeam.estimators.base import Classifier
from hornbeam.estimators.gradient_boosting import GradientBoosting
from hornbeam.learn.cart.learner import check_counts
from hornbeam.parameters.declare import check_parameters

DEFAULT_BINS = 255

Fitted = TypeVar("Fitted")


def fit(
    estimator: Fitted, X: Any, y: Any, sample_weight: Any = None, *, spread_trees: bool | None = None
) -> Fitted:
    """Fit an estimator on the current `Client`'s cluster, and return it. The result is an ordinary model.

    The rows stay on the workers, and splits are binned: `max_bins=None` is set to 255.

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
    check_parameters(estimator)
    bagged = isinstance(estimator, Bagged)
    if spread_trees and not bagged:
        raise ValueError(f"spread_trees is for forests and bagging, not {type(estimator).__name__}.")
    client = default_client()
    if bagged and spread_trees is not False and not dask.is_dask_collection(X):
        spreading.spread_trees(
            estimator, client, spreading.send_table(estimator, client, X, y, sample_weight)
        )
        return estimator
    partitions = Partitions(client, X, y, sample_weight)
    if bagged and (spreading.fits_one_worker(partitions) if spread_trees is None else spread_trees):
        spreading.spread_trees(estimator, client, spreading.gather_partitions(estimator, partitions))
    else:
        _fit_binned(estimator, partitions)
    return estimator


def _fit_binned(estimator: Any, partitions: Partitions) -> None:
    support.check_binned(estimator, partitions)
    categorical_features, class_weight = estimator._data_parameters()
    census = take_census(partitions, isinstance(estimator, Classifier), class_weight)
    support.check_model_size(estimator, int(census.counted.sum()))
    if "poisson" in (getattr(estimator, name, None) for name in ("loss", "criterion")):
        check_counts(census.extremes)
    max_bins = int(estimator.max_bins or DEFAULT_BINS)
    survey = take_survey(partitions, census, categorical_features, max_bins)
    if isinstance(estimator, GradientBoosting):
        fit_boosting(estimator, partitions, census, survey)
    else:
        (fit_forest if isinstance(estimator, Bagged) else fit_tree)(estimator, partitions, census, survey)
    estimator.set_params(max_bins=max_bins)
