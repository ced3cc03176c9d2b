"""Every operation on tables of every shape, beside scikit-learn and the fastest other peer, worst first."""

import fnmatch
import functools
import pickle
import tempfile
from pathlib import Path

import contenders
import numpy as np
import shapes
from contenders import OneDal, estimator, installed, ours
from scipy import sparse
from sklearn import compose, ensemble, preprocessing, tree
from speed import row, seconds

import hornbeam as hb

BUDGET = 0.1
OBJECTIVES = {
    "absolute_error": ({"objective": "l1"}, {"objective": "reg:absoluteerror"}),
    "poisson": ({"objective": "poisson"}, {"objective": "count:poisson"}),
    "huber": ({"objective": "huber"}, {"objective": "reg:pseudohubererror"}),
    "quantile": ({"objective": "quantile"}, {"objective": "reg:quantileerror", "quantile_alpha": 0.9}),
}


def _pair(name, shape, module=ensemble, threaded=True, **settings):
    threads = {"n_jobs": contenders.THREADS} if threaded else {}
    return {
        "hornbeam": ours(name, shape, **settings),
        "sklearn": lambda: estimator(module, name, shape, **threads, **settings),
    }


def _criterion(shape):
    return {"criterion": shape.criterion} if shape.criterion else {}


def _tree(shape):
    return _pair("DecisionTree", shape, tree, threaded=False, **_criterion(shape))


def _forest(shape, name="RandomForest", **settings):
    settings |= {"n_estimators": shape.trees} | _criterion(shape)
    makers = _pair(name, shape, **settings)
    if shape.criterion or sparse.issparse(shape.X) or shape.y.ndim > 1:  # oneDAL would call scikit-learn.
        return makers
    return makers | installed(onedal=lambda: OneDal(shape, name, **settings))


def _boosting(shape):
    """scikit-learn's histogram booster takes neither sparse tables nor Huber's loss; there its exact one runs."""
    rounds = 2 if shape.classify and shape.y.max() > 50 else 2 * shape.trees
    loss = {"loss": shape.loss} if shape.loss else {}
    if sparse.issparse(shape.X) or shape.loss == "huber":
        name, settings = "GradientBoosting", {"n_estimators": rounds, "max_depth": None}
    else:
        name, settings = "HistGradientBoosting", {"max_iter": rounds, "early_stopping": False}
    settings |= loss | ({"quantile": 0.9} if shape.loss == "quantile" else {})
    objectives = dict(zip(["lightgbm", "xgboost"], OBJECTIVES.get(shape.loss, ()), strict=False))
    return {
        "hornbeam": ours("GradientBoosting", shape, n_estimators=rounds, **loss),
        "sklearn": lambda: estimator(
            ensemble, name, shape, max_leaf_nodes=31, min_samples_leaf=20, **settings
        ),
    } | contenders.boosters(shape, rounds, **objectives)


MODELS = {
    "tree": _tree,
    "forest": _forest,
    "extra": functools.partial(_forest, name="ExtraTrees"),
    "oob": functools.partial(_forest, oob_score=True),
    "bagging": lambda shape: _pair("Bagging", shape, n_estimators=max(2, shape.trees // 5 * 2)),
    "adaboost": lambda shape: _pair("AdaBoost", shape, threaded=False, n_estimators=shape.trees),
    "boosting": _boosting,
}
OPERATIONS = [
    *(f"fit-{model}" for model in MODELS),
    "path-tree",
    *(f"{step}-{model}" for step in ("predict", "proba") for model in ("tree", "forest", "boosting")),
    *(f"{step}-{model}" for step in ("save", "load") for model in ("forest", "boosting")),
]


def _applies(step, model, shape):
    if step == "proba" and not shape.classify:
        return False
    if len(shape.y) > 1_000_000 and (model in ("oob", "bagging") or step == "path"):
        return False  # scikit-learn takes minutes.
    if shape.criterion or shape.loss:
        varied = (
            shape.loss if model == "boosting" else shape.criterion and model in ("tree", "forest", "extra")
        )
        return step == "fit" and bool(varied)
    return shape.y.ndim == 1 or model not in ("bagging", "adaboost", "boosting")


class Entrant:
    """One library's model on one table, with a method for each step that can be timed."""

    def __init__(self, name, model, make, shape, folder):
        self.is_ours, self.model, self.shape, self.file = name == "hornbeam", make(), shape, folder / name
        self.X = shape.X if self.is_ours or shape.codes is None else shape.codes
        takes_no_missing = name == "onedal" or (name, model) == ("sklearn", "adaboost")
        if takes_no_missing and not sparse.issparse(self.X) and np.isnan(self.X).any():
            self.X = OneDal.prepare(self.X)
        self.fitted = None

    def fit(self):
        self.fitted = self.model.fit(self.X, self.shape.y, sample_weight=self.shape.weights)

    def path(self):
        self.model.cost_complexity_pruning_path(self.X, self.shape.y, self.shape.weights)

    def predict(self):
        self.fitted.predict(self.X)

    def proba(self):
        self.fitted.predict_proba(self.X)

    def save(self):
        if self.is_ours:
            self.fitted.save(self.file)
        else:
            with self.file.open("wb") as file:
                pickle.dump(self.fitted, file, pickle.HIGHEST_PROTOCOL)

    def load(self):
        if self.is_ours:
            hb.load(self.file)
        else:
            with self.file.open("rb") as file:
                pickle.load(file)

    def time(self, step):
        if step not in ("fit", "path") and self.fitted is None:
            self.fit()
        if step == "load":
            self.save()
        work = getattr(self, step)
        if self.is_ours:
            work()  # Compiles or loads the kernels.
        return seconds(work, BUDGET)


def _encoding_seconds(shape):
    """What scikit-learn takes to make the codes that the peers are handed."""
    if shape.codes is None:
        return 0.0
    text = [place for place, cell in enumerate(np.asarray(shape.X[:1])[0]) if isinstance(cell, str)]
    encoder = compose.make_column_transformer((preprocessing.OrdinalEncoder(), text), remainder="passthrough")
    encoder.fit(shape.X)
    return seconds(lambda: encoder.transform(shape.X), BUDGET)


def _cases(name, shape, operations):
    """For each operation, its row against scikit-learn and that against the fastest other peer."""
    encoding = _encoding_seconds(shape)
    for model, makers in MODELS.items():
        steps = [step for step, of in (operation.split("-") for operation in operations) if of == model]
        steps = [step for step in steps if _applies(step, model, shape)]
        if not steps:
            continue
        with tempfile.TemporaryDirectory() as folder:
            entrants = {n: Entrant(n, model, make, shape, Path(folder)) for n, make in makers(shape).items()}
            for step in steps:
                times = {n: entrant.time(step) for n, entrant in entrants.items()}
                own, others = times.pop("hornbeam"), sorted(times.keys() - {"sklearn"}, key=times.get)
                extra = {"encoding_seconds": 0.0 if step in ("save", "load") else encoding}
                yield [
                    row(name, f"{step}-{model}", n, own, times[n]) | extra for n in ["sklearn", *others[:1]]
                ]


def _line(case):
    first = case[0]
    line = f"{first['table']:20} {first['operation']:17} {first['seconds'] * 1e3:9.2f} ms"
    line += "".join(f" | {each['peer']:8} {each['ratio']:6.2f}" for each in case)
    if first["encoding_seconds"]:
        line += (
            f" | sklearn with its encoder {first['ratio'] + first['encoding_seconds'] / first['seconds']:.2f}"
        )
    return line


def matching(names, patterns):
    """The names that fit any of the patterns, such as `fit-*`. One that fits none is an error."""
    for pattern in patterns:
        if not fnmatch.filter(names, pattern):
            raise SystemExit(f"Nothing matches {pattern}. Choose from: {', '.join(names)}")
    return [name for name in names if any(fnmatch.fnmatch(name, pattern) for pattern in patterns)]


def run(tables=None, operations=None, scale=1.0):
    makers = shapes.SHAPES | shapes.ONLY_BY_NAME
    names = matching(makers, tables) if tables else shapes.SHAPES
    operations = matching(OPERATIONS, operations or ["*"])
    print("\nwide: our time, and how many times longer each peer takes; peers get ready codes for text")
    cases = []
    for name in names:
        for case in _cases(name, makers[name](int(shapes.ROWS * scale)), operations):
            print(_line(case), flush=True)
            cases.append(case)
    print("\nwide, worst first")
    for case in sorted(cases, key=lambda case: min(each["ratio"] for each in case)):
        print(_line(case))
    return [each for case in cases for each in case]
