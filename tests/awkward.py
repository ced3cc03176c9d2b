"""Small tables with every kind of column and gap, and text that tempts a program to run it."""

from pathlib import Path

import numpy as np
import pandas as pd

TEXTS = ["p<q&r", "dir\\new", '5" pipe', "O'Neil", "降水,mm", "</script>", "two\nlines", "&amp;"]


def penguins():
    table = pd.read_csv(Path(__file__).parents[1] / "examples" / "penguins.csv")
    return table.drop(columns="species"), table["species"]


def mixed(seed, n_rows=120, n_classes=3):
    """X, classes and numbers. `size` and `colour` have gaps, and `count` and `shape` have none."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "size": random.normal(size=n_rows).round(2),
            "count": random.integers(0, 7, n_rows),
            "colour": random.choice(["red", "green", "blue", "grey", "pink"], n_rows),
            "shape": random.choice(["round", "flat", "long"], n_rows),
        }
    )
    signal = X["size"] * (X["shape"] == "flat") + X["count"] % 3 + 2 * X["colour"].isin(["red", "blue"])
    signal = (signal + random.normal(size=n_rows) / 2).to_numpy()
    for name in ("size", "colour"):
        X.loc[random.random(n_rows) < 0.15, name] = None
    return X, signal.argsort().argsort() * n_classes // n_rows, signal


def strange(seed, n_rows=40):
    """Rows like `mixed`, with gaps in every column and categories that it never has."""
    X, random = mixed(seed + 1000, n_rows)[0].astype({"count": float}), np.random.default_rng(seed)
    for name, value in [("count", None), ("shape", None), ("shape", "hollow"), ("colour", "teal")]:
        X.loc[random.random(n_rows) < 0.15, name] = value
    return X


def tempting():
    """Each of TEXTS is a category and a class, and the name of a column that a full tree must ask about."""
    n = len(TEXTS)
    X = pd.DataFrame(np.repeat(np.eye(2 * n, n), 2, axis=0), columns=TEXTS)
    X["<b>kind"] = np.repeat([TEXTS[0]] * n + TEXTS, 2)
    return X, pd.Series(np.repeat([*TEXTS[1:], f"{TEXTS[0]}!", *TEXTS], 2), name="<i>y")


def chain(n_rows=1500):
    return np.arange(n_rows)[:, None], np.arange(n_rows) % 2
