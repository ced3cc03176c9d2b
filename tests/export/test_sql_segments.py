"""The segment that a query gives is the node of `apply`."""

import numpy as np
import polars as pl
import pytest
from awkward import mixed, strange
from databases import DATABASES

import hornbeam as hb


@pytest.mark.parametrize("engine", ["sqlite", "duckdb"])
@pytest.mark.parametrize(
    "kind", [hb.DecisionTreeClassifier, hb.ID3Classifier, hb.C45Classifier, hb.CARTRegressor]
)
def test_the_segment_column(engine, kind):
    X, y, _ = mixed(0, 300)
    model = kind().fit(X, y)
    rows = pl.from_pandas(strange(0, 200)).with_columns(key=np.arange(200))
    with DATABASES[engine]() as database:
        database.load("rows", rows)
        result = pl.DataFrame(database.run(model.to_sql("rows", engine, keep="key", segment=True))).sort(
            "key"
        )
    assert result.columns[:3] == ["key", "segment", "prediction"]
    assert result["segment"].to_list() == model.apply(rows).tolist()
    np.testing.assert_allclose(result["prediction"], model.predict(rows))


def test_an_ensemble_has_no_segments():
    X, y, _ = mixed(0)
    with pytest.raises(ValueError, match="segment needs a single tree"):
        hb.RandomForestClassifier(n_estimators=2).fit(X, y).to_sql("rows", segment=True)
