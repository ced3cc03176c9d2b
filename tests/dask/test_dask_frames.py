"""What goes into and comes out of Dask DataFrames keeps its type."""

import datetime as dt
from decimal import Decimal

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import hornbeam as hb
from hornbeam.dask.partitions import Partitions

X = pd.DataFrame({"x": np.arange(8.0)})


@pytest.mark.parametrize(
    "labels", [["no", "yes"], [0, 1], [False, True], [dt.date(2020, 1, 1), dt.date(2021, 1, 1)]], ids=str
)
@pytest.mark.parametrize("holder", [pd.Series, np.array])
def test_predictions_can_be_written_to_parquet(labels, holder, tmp_path):
    y = [labels[0]] * 4 + [labels[1]] * 4
    model, rows = hb.DecisionTreeClassifier().fit(X, holder(y)), dd.from_pandas(X, npartitions=2)
    hb.dask.predict(model, rows).to_frame().to_parquet(
        tmp_path / "labels", compute_kwargs={"scheduler": "sync"}
    )
    hb.dask.predict_proba(model, rows).to_parquet(tmp_path / "chances", compute_kwargs={"scheduler": "sync"})
    assert pd.read_parquet(tmp_path / "labels")["prediction"].tolist() == y
    assert pd.read_parquet(tmp_path / "chances")[str(labels[1])].tolist() == [0] * 4 + [1] * 4


@pytest.mark.parametrize("cell", [dt.date(2020, 1, 1), Decimal("1.5"), dt.time(3), True], ids=str)
def test_objects_that_dask_turned_into_text_are_refused_by_name(cell):
    table = X.assign(
        when=pd.Series([cell] * 7 + [None], dtype=object), name=pd.Series(["a"] * 8, dtype=object)
    )
    rows = dd.from_pandas(table, npartitions=2)
    for given in [(rows[["name", "when"]], rows["x"]), (rows[["x"]], rows["when"])]:
        with pytest.raises(ValueError, match="Column 'when' holds Python objects"):
            Partitions(None, *given, None)
    assert Partitions(None, rows[["name"]], rows["x"], None).count == 2
