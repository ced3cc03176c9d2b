"""How far the defaults can be believed: the tree's probabilities, the forests' intervals, and what those cost.

    python benchmarks/trustworthy.py FOLDER [probabilities] [intervals] [cost]

FOLDER holds Parquet tables, `index.csv` (name, task, target) and `peers.csv` (name, peer, loss). Rows are dealt
to four folds. A table of under 10,000 rows is scored on each, and a larger one on the first.
"""

import sys
import time
from pathlib import Path
from unittest import mock

import numpy as np
import polars as pl
from sklearn import metrics

import hornbeam as hb

FORESTS = (hb.RandomForestRegressor, hb.ExtraTreesRegressor, hb.BaggingRegressor)


def tables(folder, task):
    for about in pl.read_csv(folder / "index.csv").filter(task=task).iter_rows(named=True):
        table = pl.read_parquet(folder / f"{about['name']}.parquet")
        yield about["name"], table.drop(about["target"]), table[about["target"]].to_numpy()


def folds(n_rows):
    dealt = np.random.default_rng(0).permutation(n_rows) % 4
    for fold in range(4 if n_rows < 10_000 else 1):
        yield np.flatnonzero(dealt != fold), np.flatnonzero(dealt == fold)


def geometric_mean(column):
    return pl.col(column).log().mean().exp()


def score_tree(model, X, y, train, test):
    chances = model.fit(X[train], y[train]).predict_proba(X[test])
    truth = y[test, None] == model.classes_
    constant = (y[train, None] == model.classes_).mean(axis=0)
    return {
        "log_loss": -np.log(np.maximum(chances[truth], 1e-15)).mean(),
        "constant": -np.log(truth @ constant).mean(),
        "auc": metrics.roc_auc_score(truth[:, 1], chances[:, 1]) if truth.shape[1] == 2 else None,
        "accuracy": model.score(X[test], y[test]),
        "leaves": model.get_n_leaves(),
    }


def probabilities(folder):
    catboost = pl.read_csv(folder / "peers.csv").filter(peer="catboost").select("name", "loss")
    for model in (hb.CARTClassifier(), hb.CARTClassifier(cv_metric="error", shrinkage=0)):
        scores = pl.DataFrame(
            {"name": name} | score_tree(model, X, y, *fold)
            for name, X, y in tables(folder, "classification")
            for fold in folds(len(y))
        )
        scores = scores.group_by("name", maintain_order=True).mean().join(catboost, "name")
        scores = scores.with_columns(over_catboost=pl.col("log_loss") / pl.col("loss")).drop("loss")
        means = scores.select(
            geometric_mean("over_catboost"), pl.mean("auc", "accuracy"), geometric_mean("leaves")
        )
        print(model, scores, means, sep="\n")


def score_intervals(kind, X, y, train, test):
    """The width is over that of a constant band, from out-of-bag errors where there are any."""
    model = kind(random_state=0)
    model.set_params(oob_score=model.bootstrap).fit(X[train], y[train])
    errors = y[train] - model.oob_prediction_ if model.bootstrap else y[test] - model.predict(X[test])
    low, high = model.predict_interval(X[test]).T
    held = (low <= y[test]) & (y[test] <= high)
    return held, np.mean(high - low) / (2 * np.nanquantile(np.abs(errors), 0.9))


def intervals(folder):
    lines = []
    for name, X, y in tables(folder, "regression"):
        for kind in FORESTS:
            held, widths = zip(*(score_intervals(kind, X, y, *fold) for fold in folds(len(y))), strict=True)
            lines.append((name, kind.__name__, np.concatenate(held).mean(), np.mean(widths)))
    scores = pl.DataFrame(lines, ["name", "model", "coverage", "width"], orient="row")
    print(scores, scores.group_by("model").agg(pl.mean("width")), sep="\n")

    print("2,000 rows of y = 10x + noise, five times as large in one half. Mean of 10 tables.")
    for kind in FORESTS:
        halves = []
        for seed in range(10):
            random = np.random.default_rng(seed)
            X = random.random((7000, 3))
            noisy = X[:, 1] > 0.5
            y = 10 * X[:, 0] + np.where(noisy, 2.5, 0.5) * random.normal(size=7000)
            held, _ = score_intervals(kind, X, y, np.arange(2000), np.arange(2000, 7000))
            halves.append([held[~noisy[2000:]].mean(), held[noisy[2000:]].mean()])
        print(kind.__name__, "quiet {:.3f}, noisy {:.3f}".format(*np.mean(halves, axis=0)))


def seconds(model, X, y):
    """Of one thread, at best."""
    times = []
    for _ in range(3):
        start = time.process_time()
        model.fit(X, y)
        times.append(time.process_time() - start)
    return min(times)


def cost(_):
    for n_rows in (500, 4000, 30_000):
        X = np.random.default_rng(0).normal(size=(n_rows, 11))
        y = X[:, 0] + X[:, 1] * X[:, 2] + X[:, 10]
        for kind in FORESTS:
            calibrated = seconds(kind(n_jobs=1), X[:, :10], y)
            with mock.patch("hornbeam.learn.forest.fitting.has_quantiles", return_value=False):
                bare = seconds(kind(n_jobs=1), X[:, :10], y)
            print(
                f"{kind.__name__}, {n_rows:,} rows: {bare:.3f} s, and calibration adds {calibrated / bare - 1:.0%}"
            )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (probabilities, intervals, cost)}
    with pl.Config(tbl_rows=-1, float_precision=4):
        for name in sys.argv[2:] or parts:
            parts[name](Path(sys.argv[1]))
