"""Small trees against LicketySPLIT and greedy growth, in CPU time on one thread.

    python benchmarks/small_trees.py peer TABLE...     accuracy and time on classification tables of numbers
    python benchmarks/small_trees.py greedy TABLE...   held-out loss on any tables

A table is a CSV or Parquet file with the target last. A target of more than 30 numbers is a regression.
"""

import argparse
import math
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, mean_squared_error
from sklearn.model_selection import StratifiedKFold

import hornbeam as hb

SIZES = (8, 16)
LARGE = 10_000  # Rows. A larger table is scored on one fold.
THRESHOLDS = 16
BISECTIONS = 8


def read(path):
    table = pd.read_parquet(path) if path.suffix == ".parquet" else pd.read_csv(path)
    return table.iloc[:, :-1], table.iloc[:, -1]


def timed(fit, *arguments):
    start = time.process_time()
    return fit(*arguments), time.process_time() - start


def fit_licketysplit(X, y, n_leaves):
    """On thresholds at each column's quantiles, with the leaf penalty bisected. Returns a predicting function."""
    from licketysplit import LicketySPLITClassifier

    levels = np.arange(1, THRESHOLDS + 1) / (THRESHOLDS + 1)
    cuts = [np.unique(np.quantile(column, levels, method="lower")) for column in X.T]
    cuts = [own[own < column.max()] for own, column in zip(cuts, X.T, strict=True)]

    def binarise(X):
        return np.hstack([column[:, None] <= own for column, own in zip(X.T, cuts, strict=True)])

    bits = binarise(X)
    low, high, best = 1e-4, 0.2, None
    for _ in range(BISECTIONS):
        penalty = math.sqrt(low * high)
        model = LicketySPLITClassifier(lambda_leaf=penalty, depth_budget=int(math.log2(n_leaves)) + 2).fit(
            bits, y
        )
        size = len(model.get_tree_paths()[0])
        if size > n_leaves:
            low = penalty
            continue
        high, best = penalty, model
        if size == n_leaves:
            break
    return lambda X: best.predict(binarise(X))


def against_peer(path):
    X, y = read(path)
    X, y = X.to_numpy(float), pd.factorize(y, sort=True)[0]
    folds = list(StratifiedKFold(3, shuffle=True, random_state=0).split(X, y))
    for n_leaves in SIZES:
        for train, test in folds[: 1 if len(y) > LARGE else 3]:
            ours = hb.SmallTreeClassifier(n_leaves, n_jobs=1)
            _, with_cv = timed(ours.fit, X[train], y[train])
            _, alone = timed(hb.SmallTreeClassifier(n_leaves, pruning=None, n_jobs=1).fit, X[train], y[train])
            predict, peer = timed(fit_licketysplit, X[train], y[train], n_leaves)
            yield {
                "leaves": n_leaves,
                "table": path.stem,
                "accuracy": ours.score(X[test], y[test]),
                "LicketySPLIT's": np.mean(predict(X[test]) == y[test]),
                "its seconds": peer,
                "search, times as fast": peer / alone,
                "with CV, times as fast": peer / with_cv,
            }


def against_greedy(path):
    """Greedy growth is best-first to the same number of leaves, with CART's penalty and a mild shrinkage."""
    X, y = read(path)
    classify = y.dtype.kind not in "if" or y.nunique() <= 30
    kind = "Classifier" if classify else "Regressor"
    fold = np.random.default_rng(0).permutation(len(y)) % 4

    def loss(model, rows):
        if classify:
            return log_loss(y[rows], model.predict_proba(X[rows]), labels=model.classes_)
        return mean_squared_error(y[rows], model.predict(X[rows]))

    for n_leaves in SIZES:
        ours = getattr(hb, f"SmallTree{kind}")(n_leaves, n_jobs=1)
        greedy = getattr(hb, f"CART{kind}")(max_leaf_nodes=n_leaves, pruning=None, shrinkage=8.0 * classify)
        for held in (fold == number for number in range(1 if len(y) >= LARGE else 4)):
            _, seconds = timed(ours.fit, X[~held], y[~held])
            ratio = loss(ours, held) / loss(greedy.fit(X[~held], y[~held]), held)
            yield {"leaves": n_leaves, "table": path.stem, "loss over greedy's": ratio, "seconds": seconds}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("against", choices=["peer", "greedy"])
    parser.add_argument("tables", nargs="+", type=Path)
    arguments = parser.parse_args()
    compare = against_peer if arguments.against == "peer" else against_greedy
    noise = np.random.default_rng(0).random((2000, 2))
    hb.SmallTreeClassifier().fit(noise, noise[:, 0] > 0.5)  # Loads the kernels.
    if compare is against_peer:
        fit_licketysplit(noise, (noise[:, 0] > 0.5).astype(int), 2)
    rows = pd.DataFrame([row for path in arguments.tables for row in compare(path)])
    by_table = rows.groupby(["leaves", "table"]).mean()
    print(by_table.round(4).to_string())
    ratios = by_table.filter(regex="times|over")
    summary = (
        pd.concat([by_table.drop(columns=ratios.columns), np.log(ratios)], axis=1).groupby("leaves").mean()
    )
    summary[ratios.columns] = np.exp(summary[ratios.columns])
    print(f"\nMeans, geometric for ratios:\n{summary.round(4).to_string()}")


if __name__ == "__main__":
    main()
