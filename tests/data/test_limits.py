"""What docs/limits.md states is refused before any work. The large tables here take no memory."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from kinds import col, every_kind, every_regressor, make

from hornbeam.data import cells
from hornbeam.data.table import training_table


@every_kind
def test_too_many_rows_or_columns(name):
    with pytest.raises(ValueError, match=r"1,000,000,001 rows; the limit is (1,000,000,000|134,217,728)"):
        make(name).fit(np.broadcast_to(0.0, (10**9 + 1, 1)), np.broadcast_to(0, 10**9 + 1))
    with pytest.raises(ValueError, match="10,000,001 columns; the limit is 10,000,000"):
        make(name).fit(scipy.sparse.csr_matrix((2, 10**7 + 1)), [0, 1])


@every_kind
def test_too_many_categories(name, monkeypatch):
    monkeypatch.setattr(cells, "MAX_CATEGORIES", 3)
    with pytest.raises(ValueError, match="'x0' has more than 3 categories"):
        make(name).fit(col(list("abcd")), [0, 0, 1, 1])


@pytest.mark.parametrize(
    "make_column",
    [list, pd.Series, pl.Series, pd.Categorical, lambda values: pd.Series(values, dtype=object)],
)
def test_the_limit_on_categories_is_exact_and_leaves_out_gaps(make_column, monkeypatch):
    def read(letters):
        column = make_column([*letters, "", None])
        library = pl if isinstance(column, pl.Series) else pd
        return training_table(library.DataFrame({"a": column}))

    monkeypatch.setattr(cells, "MAX_CATEGORIES", 3)
    assert read("abc").schema.levels == {0: ("a", "b", "c")}
    with pytest.raises(ValueError, match="'a' has more than 3 categories"):
        read("abcd")


def test_too_many_rows_for_boosting():
    with pytest.raises(ValueError, match=r"the limit is 134,217,728\. A cluster"):
        make("GradientBoostingRegressor").fit(np.broadcast_to(0.0, (2**27 + 1, 1)), None)


@every_regressor
def test_too_large_a_target(name):
    with pytest.raises(ValueError, match=r"1e\+141 in row 1.*limit 1e\+140"):
        make(name).fit(col([0, 1]), [0, 1e141])
