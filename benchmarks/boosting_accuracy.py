"""Gradient boosting's held-out loss over LightGBM's, at equal settings, on a folder of Parquet tables.

    python benchmarks/boosting_accuracy.py FOLDER

The folder's index.csv gives each table's name, task and target. Text columns are categories.
"""

import sys
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
from sklearn import metrics

import hornbeam as hb

PATIENCE = 30
STOPPED = {"n_estimators": 2000, "learning_rate": 0.05}


def fitted(kind, X, y):
    """Ours and LightGBM's at their defaults, and then both stopped early on the same fifth of the rows."""
    ours = getattr(hb, f"GradientBoosting{kind}")
    theirs = getattr(lightgbm, f"LGBM{kind}")
    yield ours(n_jobs=1).fit(X, y)
    yield theirs(n_jobs=1, verbose=-1).fit(X, y)
    held = np.random.default_rng(1).permutation(len(y)) % 5 == 0
    stopping = {"early_stopping": True, "n_iter_no_change": PATIENCE}
    yield ours(n_jobs=1, **STOPPED, **stopping).fit(X[~held], y[~held], X_val=X[held], y_val=y[held])
    model = theirs(n_jobs=1, verbose=-1, early_stopping_round=PATIENCE, **STOPPED)
    yield model.fit(X[~held], y[~held], eval_X=X[held], eval_y=y[held])


def loss(model, X, y):
    if hasattr(model, "classes_"):
        return metrics.log_loss(y, model.predict_proba(X), labels=model.classes_)
    return metrics.mean_squared_error(y, model.predict(X))


def main(folder):
    print("table           defaults  stopped early")
    ratios = []
    for table in pd.read_csv(folder / "index.csv").itertuples():
        X = pd.read_parquet(folder / f"{table.name}.parquet")
        y = X.pop(table.target).to_numpy()
        X = X.astype(dict.fromkeys(X.select_dtypes(exclude=["number", "bool"]), "category"))
        kind = "Classifier" if table.task == "classification" else "Regressor"
        y = np.unique(y, return_inverse=True)[1] if kind == "Classifier" else y
        folds = np.random.default_rng(0).permutation(len(y)) % 4
        tests = [folds == fold for fold in range(4 if len(y) < 10_000 else 1)]
        losses = [[loss(m, X[test], y[test]) for m in fitted(kind, X[~test], y[~test])] for test in tests]
        ours, theirs = np.mean(losses, axis=0).reshape(2, 2).T
        ratios.append(ours / theirs)
        print(f"{table.name:15} {ratios[-1][0]:8.3f} {ratios[-1][1]:14.3f}", flush=True)
    print("{:15} {:8.3f} {:14.3f}".format("geometric mean", *np.exp(np.log(ratios).mean(axis=0))))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
