"""What docs/limits.md states is refused before any work. The large tables here take no memory."""

import numpy as np
import pytest
import scipy.sparse
from kinds import col, every_kind, every_regressor, make

from hornbeam.data import cells


@every_kind
def test_too_many_rows_or_columns(name):
    with pytest.raises(ValueError, match="1,000,000,001 rows; the limit is 1,000,000,000"):
        make(name).fit(np.broadcast_to(0.0, (10**9 + 1, 1)), np.broadcast_to(0, 10**9 + 1))
    with pytest.raises(ValueError, match="10,000,001 columns; the limit is 10,000,000"):
        make(name).fit(scipy.sparse.csr_matrix((2, 10**7 + 1)), [0, 1])


@every_kind
def test_too_many_categories(name, monkeypatch):
    monkeypatch.setattr(cells, "MAX_CATEGORIES", 3)
    with pytest.raises(ValueError, match="'x0' has more than 3 categories"):
        make(name).fit(col(list("abcd")), [0, 0, 1, 1])


@every_regressor
def test_too_large_a_target(name):
    with pytest.raises(ValueError, match=r"1e\+141 in row 1.*limit 1e\+140"):
        make(name).fit(col([0, 1]), [0, 1e141])
