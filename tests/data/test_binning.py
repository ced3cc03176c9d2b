import numpy as np
import pytest
import scipy.sparse
from kinds import col

import hornbeam as hb
from hornbeam.data import binning


def bins_of(values, max_bins=255):
    return binning.bin_columns(np.array(values, float)[None], np.arange(len(values)), max_bins)[0]


@pytest.mark.parametrize("max_bins", [1, 2, 3, 16, 255, 5000])
@pytest.mark.parametrize("scale", [5e-324, 1, 1e300])
@pytest.mark.parametrize("extremes", [[], [np.nan], [-np.inf, np.inf], [-1.7e308, 1.7e308, np.nan]])
def test_a_values_bin_is_the_count_of_edges_below_it(max_bins, scale, extremes):
    values = np.append(np.random.default_rng(0).standard_cauchy(3000).round(1) * scale, extremes)
    ((codes, has_missing, lows, highs),) = binning.bin_columns(
        values[None], np.arange(1, len(values), 2), max_bins
    )
    expected = np.searchsorted(binning.upper_edges(lows, highs), values) + has_missing
    assert len(lows) <= max_bins
    assert np.array_equal(codes, np.where(np.isnan(values), 0, expected))


def test_ranking_few_values_gives_the_bins_that_sorting_does(monkeypatch):
    random = np.random.default_rng(0)
    values = random.integers([1, 3, 40, 41, 9000, 2, 2], size=(5000, 7)).T.astype(float, order="C")
    values[2, ::9] = values[5] = np.nan
    values[6, 1:200] = np.arange(199)  # A glance sees few of these.
    ranked = binning.bin_columns(values, np.arange(5000), 40)
    monkeypatch.setattr(binning, "_WORTH_A_GLANCE", 10**9)
    np.testing.assert_equal(ranked, binning.bin_columns(values, np.arange(5000), 40))


@pytest.mark.parametrize("n_rows", [30_000, 400_000])
@pytest.mark.parametrize("codes", [[-999], [9999], [-1e300, -9999, -99, 999], [-8], [1.7e308]])
@pytest.mark.parametrize("max_bins", [64, 255])
def test_a_rare_code_shares_no_bin_with_ordinary_values(n_rows, codes, max_bins):
    values = np.append(np.random.default_rng(0).uniform(0, 100, n_rows), np.repeat(codes, 40))
    found = bins_of(values, max_bins)
    assert set(found.codes[:n_rows]).isdisjoint(found.codes[n_rows:])
    assert len(found.lows) <= max_bins


def test_a_code_that_the_sample_misses_still_gets_its_bin():
    values = np.random.default_rng(0).uniform(0, 100, 400_000)
    unsampled = np.setdiff1d(np.arange(len(values)), binning.sample_places(len(values), 255))[:30]
    values[unsampled] = -999
    codes = bins_of(values).codes
    assert np.array_equal(np.flatnonzero(codes == 0), unsampled)


def test_a_gap_in_the_middle_and_one_beside_a_long_tail_are_both_cut():
    random = np.random.default_rng(0)
    parts = [np.full(25, -999.0), random.random(7001), 50 + random.pareto(0.5, 20_000)]
    codes = np.split(bins_of(np.concatenate(parts)).codes, [25, 7026])
    assert codes[0].max() < codes[1].min()
    assert codes[1].max() < codes[2].min()


@pytest.mark.parametrize("n_zeros", [0, 50_000])
def test_even_values_keep_even_bins(n_zeros):
    values = np.append(np.random.default_rng(0).random(12_750), np.zeros(n_zeros))
    rows = np.bincount(bins_of(values).codes)[1:]
    assert len(rows) == 254
    assert np.ptp(rows) <= 1


def test_a_long_tail_gets_several_bins():
    values = np.random.default_rng(0).lognormal(0, 2, 30_000)
    codes = bins_of(values).codes
    means = np.bincount(codes, values) / np.bincount(codes)
    assert np.mean((values - means[codes]) ** 2) < 0.02 * values.var()


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize(
    "model",
    [
        hb.GradientBoostingRegressor(),
        hb.DecisionTreeRegressor(max_bins=255),
        hb.RandomForestRegressor(5, max_bins=64),
    ],
)
def test_binned_learners_tell_a_code_from_the_least_values(model, form):
    x = np.append(np.random.default_rng(0).uniform(0, 100, 30_000), [-999] * 40)
    model.fit(form(col(x)), 50.0 * (x < 0))
    assert model.predict(col([-999, 0.1])) == pytest.approx([50, 0], abs=0.01)
