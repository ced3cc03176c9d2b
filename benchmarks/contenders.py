"""For each comparison, Hornbeam's estimator and its peers, at equal settings and threads."""

import contextlib
import functools
import importlib

import numpy as np
from sklearn import ensemble, tree

import hornbeam as hb

THREADS = 2
FOREST_TREES = 20


class Ydf:
    """Yggdrasil Decision Forests behind scikit-learn's two methods."""

    def __init__(self, learner, classify, **settings):
        ydf = importlib.import_module("ydf")
        ydf.verbose(0)
        task = ydf.Task.CLASSIFICATION if classify else ydf.Task.REGRESSION
        fully_grown = {"max_depth": -1, "min_examples": 1}
        self.learner = getattr(ydf, learner)(
            label="y", task=task, num_threads=THREADS, **fully_grown, **settings
        )
        self.classify = classify

    def fit(self, X, y):
        self.model = self.learner.train(self._columns(X) | {"y": y})
        return self

    def predict(self, X):
        predict = self.model.predict_class if self.classify else self.model.predict
        try:
            predicted = predict(self._columns(X))
        except ValueError:  # Its fast engines refuse the largest trees.
            predicted = predict(self._columns(X), use_slow_engine=True)
        return predicted.astype(int) if self.classify else predicted

    def _columns(self, X):
        return {f"x{place}": column for place, column in enumerate(X.T)}


class OneDal:
    """Intel's forest. With a missing value it would hand the work to scikit-learn, so those become a low number."""

    def __init__(self, table, name="RandomForest", **settings):
        self.model = estimator("sklearnex.ensemble", name, table, n_jobs=THREADS, **settings)

    def __getattr__(self, name):
        return getattr(self.model, name)

    @staticmethod
    def prepare(X):
        return np.nan_to_num(X, nan=np.nanmin(X) - 1)


def estimator(module, name, table, **settings):
    module = importlib.import_module(module) if isinstance(module, str) else module
    return getattr(module, name + ("Classifier" if table.classify else "Regressor"))(**settings)


def installed(**makers):
    """The contenders whose packages are here."""
    found = {}
    for name, make in makers.items():
        with contextlib.suppress(ImportError):
            make()
            found[name] = make
    return found


def ours(name, table, **settings):
    return functools.partial(estimator, hb, name, table, n_jobs=THREADS, **settings)


def _one_tree(table):
    return lambda: estimator(tree, "DecisionTree", table)


def single_tree(table):
    return installed(
        hornbeam=ours("DecisionTree", table),
        sklearn=_one_tree(table),
        ydf=lambda: Ydf("CartLearner", table.classify, validation_ratio=0.0),
    )


def pruned_tree(table):
    return installed(hornbeam=ours("CART", table), sklearn=_one_tree(table))


def _multiway(name, table):
    wanted = table.classify and table.is_frame and len(table.y) > 40_000
    return {"hornbeam": ours(name, table), "our_cart": ours("DecisionTree", table)} if wanted else {}


def _forest_settings(table):
    return {"n_estimators": 100 if len(table.y) < 5_000 else FOREST_TREES}


def forest(table):
    settings = _forest_settings(table)
    drawn = int(table.X.shape[1] ** 0.5) if table.classify else table.X.shape[1]
    like_ours = {"num_candidate_attributes": drawn, "compute_oob_performances": False}
    return installed(
        hornbeam=ours("RandomForest", table, **settings),
        onedal=lambda: OneDal(table, **settings),
        sklearn=lambda: estimator(ensemble, "RandomForest", table, n_jobs=THREADS, **settings),
        ydf=lambda: Ydf(
            "RandomForestLearner", table.classify, num_trees=settings["n_estimators"], **like_ours
        ),
    )


def binned_forest(table):
    settings = _forest_settings(table)
    return installed(
        hornbeam=ours("RandomForest", table, max_bins=255, **settings),
        onedal=lambda: OneDal(table, **settings),
    )


def extra_trees(table):
    settings = _forest_settings(table)
    return installed(
        hornbeam=ours("ExtraTrees", table, **settings),
        sklearn=lambda: estimator(ensemble, "ExtraTrees", table, n_jobs=THREADS, **settings),
    )


def boosters(table, rounds, **objectives):
    """LightGBM and XGBoost, set to grow the trees that Hornbeam does by default."""
    shared = {"n_estimators": rounds, "learning_rate": 0.1, "n_jobs": THREADS}
    best_first = {"max_leaves": 31, "max_depth": 0, "grow_policy": "lossguide", "max_bin": 255}
    light, extreme = (shared | objectives.get(name, {}) for name in ("lightgbm", "xgboost"))
    return installed(
        lightgbm=lambda: estimator("lightgbm", "LGBM", table, verbose=-1, **light),
        xgboost=lambda: estimator("xgboost", "XGB", table, **extreme, **best_first),
    )


def boosting(table):
    """100 rounds, or on a large table with a tree for each class, about 200 trees."""
    n_scores = len(np.unique(table.y)) if table.classify else 1
    rounds = 200 // n_scores if n_scores > 2 and len(table.y) > 5_000 else 100
    return {"hornbeam": ours("GradientBoosting", table, n_estimators=rounds)} | boosters(table, rounds)


def adaboost(table):
    """scikit-learn takes minutes on the largest tables, and no missing values."""
    if not table.classify or table.X.size > 8_000_000:
        return {}
    theirs = type("AdaBoost", (ensemble.AdaBoostClassifier,), {"prepare": staticmethod(OneDal.prepare)})
    return {
        "hornbeam": ours("AdaBoost", table, n_estimators=200),
        "sklearn": lambda: theirs(n_estimators=200),
    }


COMPARISONS = {
    "tree": single_tree,
    "pruned": pruned_tree,
    "c45": functools.partial(_multiway, "C45"),
    "id3": functools.partial(_multiway, "ID3"),
    "forest": forest,
    "binned": binned_forest,
    "extra": extra_trees,
    "boosting": boosting,
    "adaboost": adaboost,
}
