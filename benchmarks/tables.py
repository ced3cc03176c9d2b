"""The tables that the benchmarks run on: generated, from scikit-learn, and from folders if given."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import datasets


@dataclass
class Table:
    """Four fifths of the rows to fit on, and the rest to score."""

    name: str
    X: pd.DataFrame | np.ndarray
    y: np.ndarray
    classify: bool
    is_real: bool = False

    def shuffled(self):
        order = np.random.default_rng(0).permutation(len(self.y))
        X = self.X.iloc[order].reset_index(drop=True) if self.is_frame else self.X[order]
        return replace(self, X=X, y=self.y[order])

    @property
    def n_train(self):
        return len(self.y) * 4 // 5

    @property
    def is_frame(self):
        return isinstance(self.X, pd.DataFrame)

    @cached_property
    def codes(self):
        """X as float32, with categories as ordinal codes: the form that is quickest for the peers."""
        if not self.is_frame:
            return self.X
        text = self.X.select_dtypes(exclude="number")
        coded = {name: text[name].astype("category").cat.codes.replace(-1, np.nan) for name in text}
        return np.ascontiguousarray(self.X.assign(**coded).to_numpy(np.float32))

    def split(self, X):
        return X[: self.n_train], X[self.n_train :]


def continuous(n_rows, n_columns=30, n_classes=2):
    X, y = datasets.make_classification(
        n_rows * 5 // 4,
        n_columns,
        n_informative=min(15, n_columns - 2),
        n_classes=n_classes,
        n_clusters_per_class=2,
        flip_y=0.05,
        random_state=0,
    )
    return X.astype(np.float32), y, True


def regression(n_rows):
    X, y = datasets.make_friedman1(n_rows * 5 // 4, 20, noise=1.0, random_state=0)
    return X.astype(np.float32), y, False


def survey(n_rows):
    """Answers on short scales, most of them lopsided, as in survey and census data."""
    random = np.random.default_rng(0)
    scales = [2, 2, 2, 2, 3, 3, 4, 5, 5, 5, 7, 7, 10, 10, 12, 20, 30, 50, 80, 100]
    X = np.column_stack([random.choice(k, n_rows * 5 // 4, p=random.dirichlet(np.ones(k))) for k in scales])
    score = sum(random.normal(size=k)[X[:, j]] * random.random() for j, k in enumerate(scales))
    return X.astype(np.float32), (score + random.logistic(size=len(X)) > np.median(score)).astype(int), True


def census(n_rows, classify=True):
    """A few short scales, so that each combination comes many times."""
    random = np.random.default_rng(0)
    scales = {"sex": 2, "married": 2, "region": 4, "schooling": 12, "age": 45}
    X = pd.DataFrame(
        {
            name: random.choice(k, n_rows * 5 // 4, p=random.dirichlet(np.full(k, 3)))
            for name, k in scales.items()
        }
    )
    score = sum(random.normal(size=k).cumsum()[X[name]] / k**0.5 for name, k in scales.items())
    y = score + random.normal(size=len(X))
    X = X.astype(dict.fromkeys(["sex", "married", "region"], str))
    return X, (y > np.median(y)).astype(int) if classify else y, classify


BUILT_IN = {
    "iris": lambda: (*datasets.load_iris(return_X_y=True), True, True),
    "diabetes": lambda: (*datasets.load_diabetes(return_X_y=True), False, True),
    "digits": lambda: (*datasets.load_digits(return_X_y=True), True, True),
    "continuous-5k": lambda: continuous(5_000),
    "continuous-100k": lambda: continuous(100_000),
    "continuous-1m": lambda: continuous(1_000_000),
    "wide-5k": lambda: continuous(5_000, 500),
    "classes-50k": lambda: continuous(50_000, 20, 20),
    "regression-100k": lambda: regression(100_000),
    "survey-200k": lambda: survey(200_000),
    "census-250k": lambda: census(250_000),
    "wages-60k": lambda: census(60_000, classify=False),
}


def _files(folders):
    return {path.stem: path for folder in folders or () for path in sorted(Path(folder).glob("*.parquet"))}


def names(folders=None):
    return [*BUILT_IN, *_files(folders)]


def load(name, folders=None):
    """In a Parquet file the target is the last column, and is a class if it is text."""
    if name in BUILT_IN:
        return Table(name, *BUILT_IN[name]()).shuffled()
    frame = pd.read_parquet(_files(folders)[name])
    X, y = frame.iloc[:, :-1], frame.iloc[:, -1]
    classify = not pd.api.types.is_numeric_dtype(y)
    return Table(name, X, y.factorize()[0] if classify else y.to_numpy(float), classify, True).shuffled()
