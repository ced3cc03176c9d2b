"""Tables for other libraries' models, and rows on which a conversion is most likely to differ from its source."""

import numpy as np
import pandas as pd

COLOURS = ["red", "green", "O'Neil", "blue", "a b", "grey", "pink"]
TINY = float(np.float32(1e-35))


def table(seed, n_rows=300, gaps=True, categories=False):
    """Columns of all sizes, with zeros and repeated decimals, and a signal to which each adds."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "normal": rng.normal(size=n_rows),
            "tenths": rng.integers(-9, 9, n_rows) / 10,
            "mostly_zero": rng.integers(-2, 4, n_rows) * (rng.random(n_rows) < 0.6) * 1.0,
            "scaled": rng.normal(size=n_rows) * 10.0 ** rng.integers(-6, 12),
            "never_missing": rng.integers(-3, 3, n_rows) * 1.0,
        }
    )
    if categories:
        X.insert(1, "colour", pd.Categorical(rng.choice(COLOURS, n_rows), [*COLOURS, "never used"]))
        X["code"] = pd.Categorical(rng.choice([30, 10, 20, 0], n_rows))
    if gaps:
        X = X.mask((rng.random(X.shape) < 0.1) & (X.columns != "never_missing"))
    codes = [column.factorize(sort=True)[0] for _, column in X.items()]
    return X, sum(rng.normal(size=8)[np.where(code < 0, 7, code * 7 // (code.max() + 1))] for code in codes)


def classes(signal, n_classes):
    return signal.argsort().argsort() * n_classes // len(signal)


def hard_rows(model, X, gaps=True, extremes=(), seed=0):
    """Training rows, with a cell moved to each threshold, beside it as a double and as a float32, to zero and NaN."""
    rng = np.random.default_rng(seed)
    splits = np.concatenate([tree.nodes[~tree.is_leaf] for tree in model.ensemble.trees])
    parts = [X]
    for position, name in enumerate(X):
        if X[name].dtype == "category":
            values = [*X[name].cat.categories, *[None] * gaps]
        else:
            at = np.unique([0, TINY, -TINY, *splits["threshold"][splits["column"] == position]])
            at = at[np.abs(at) < 1e38]
            beside = [
                np.nextafter(at.astype(kind), kind(way))
                for kind in (float, np.float32)
                for way in (-np.inf, np.inf)
            ]
            values = [*at, *at.astype(np.float32), *np.concatenate(beside), *extremes, *[np.nan] * gaps]
        cells = pd.Series(values * 6, dtype=X[name].dtype)
        parts.append(
            X.iloc[rng.integers(len(X), size=len(cells))].reset_index(drop=True).assign(**{name: cells})
        )
    return pd.concat(parts, ignore_index=True)


def with_new_categories(X):
    X = X.copy()
    X["colour"] = X["colour"].cat.rename_categories({"red": "never seen"})
    X["code"] = X["code"].cat.rename_categories({20: 99})
    return X


def assert_same_leaves(model, rows, theirs):
    """Each library numbers leaves in its own way, so their numbers and ours must pair off."""
    for own, other in zip(model.apply(rows).T, theirs.reshape(len(rows), -1).T, strict=True):
        assert len(set(zip(own, other, strict=True))) == len(set(own)) == len(set(other))


def assert_close(found, expected, tolerance=1e-12):
    assert np.shape(found) == np.shape(expected)
    np.testing.assert_allclose(found, expected, rtol=tolerance, atol=tolerance)
