"""One tree's `predict` on 300 rows of text columns, against scikit-learn on a frame of ready codes.

python benchmarks/text_columns.py

The labels are random, so the tree is deep and tests nearly every column, which is the worst case for Hornbeam.
"""

import functools
import timeit

import numpy as np
import pandas as pd
import polars as pl
from sklearn.tree import DecisionTreeClassifier

import hornbeam as hb

WORDS = np.array(["north", "south-west", "e", "Self-employed, not incorporated", "yes", "Married-civ-spouse"])
FORMS = {
    "`str`": lambda X: X,
    "`category`": lambda X: X.astype("category"),
    "Shared objects": lambda X: X.astype("category").astype(object),
    "An object for each cell": lambda X: X.astype(object),
    "Polars": pl.from_pandas,
}
N_FITTED = 3000
N_PREDICTED = 300


def best_seconds(model, X):
    return min(timeit.repeat(functools.partial(model.predict, X), number=1, repeat=50))


def main():
    print(f"| Columns | scikit-learn, ms | {' | '.join(FORMS)} |\n" + "| --- " * (2 + len(FORMS)) + "|")
    for n_columns in (10, 60, 180):
        rng = np.random.default_rng(0)
        names = [f"x{place}" for place in range(n_columns)]
        codes = pd.DataFrame(rng.integers(0, len(WORDS), (N_FITTED, n_columns)), columns=names)
        text = pd.DataFrame(WORDS[codes], columns=names, dtype="str")
        y = rng.integers(0, 2, N_FITTED)
        ours = hb.DecisionTreeClassifier().fit(text, y)
        theirs = best_seconds(DecisionTreeClassifier().fit(codes, y), codes[:N_PREDICTED])
        ratios = [theirs / best_seconds(ours, form(text[:N_PREDICTED])) for form in FORMS.values()]
        print(f"| {n_columns} | {1000 * theirs:.2f} | {' | '.join(f'{ratio:.2f}' for ratio in ratios)} |")


if __name__ == "__main__":
    main()
