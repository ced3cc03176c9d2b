"""Ordered categories on a cluster."""

import numpy as np
import pandas as pd
import pytest
from clusters import assert_same_model, partitioned
from distributed import Client
from sklearn.base import clone

import hornbeam as hb
import hornbeam.dask as hd
from hornbeam.cli.cluster import local_cluster

SIZES = ["tiny", "small", "medium", "large", "huge"]
_PLACES = np.sort(np.random.default_rng(0).choice([0, 1, 3, 4], 400))  # So no partition has them all.
TABLE = pd.DataFrame({"size": np.array(SIZES)[_PLACES], "y": _PLACES**2.0})


@pytest.fixture(scope="module", autouse=True)
def client():
    with local_cluster(1, threads_per_worker=1) as cluster, Client(cluster) as client:
        yield client


@pytest.mark.parametrize(
    "estimator", [hb.DecisionTreeRegressor(), hb.GradientBoostingRegressor(n_estimators=3)]
)
@pytest.mark.parametrize("by_type", [False, True])
def test_the_cluster_fits_what_one_machine_does(estimator, by_type):
    table = TABLE.astype({"size": pd.CategoricalDtype(SIZES, ordered=True)}) if by_type else TABLE
    estimator = clone(estimator).set_params(ordered_features=None if by_type else {"size": SIZES})
    rows = partitioned(table)
    found = hd.fit(estimator, rows[["size"]], rows["y"])
    assert list(found.model_.schema.levels[0]) == SIZES
    assert_same_model(found, clone(found).fit(table[["size"]], table["y"]))
