"""The tail of Fisher's exact test, against SciPy's."""

import numpy as np
import pytest
from scipy.stats import hypergeom

from hornbeam.explain.intervals import hypergeometric_tail


@pytest.mark.parametrize("most_rows", [6, 300, 1_000_000])
def test_the_tail_is_scipys(most_rows):
    rng = np.random.default_rng(0)
    rows = rng.integers(1, most_rows, 300)
    events = rng.integers(0, rows + 1)
    drawn = rng.integers(0, rows + 1)
    shifted = np.minimum(events + 2 * np.sqrt(events).astype(int), rows)
    found = rng.hypergeometric(shifted, rows - shifted, drawn).clip(max=events)
    shape = rows, events, drawn
    is_low = found < drawn * events / rows
    expected = np.where(is_low, hypergeom.cdf(found, *shape), hypergeom.sf(found - 1, *shape))
    ours = hypergeometric_tail(*np.array([found, drawn, events, rows], float))
    assert ours == pytest.approx(expected, rel=1e-6, abs=1e-300)
