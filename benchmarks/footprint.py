"""Peak memory, which is measured in a process of its own. Also file sizes and single rows."""

import multiprocessing
import pickle
import tempfile
from pathlib import Path

import numpy as np
import psutil
import tables
from contenders import COMPARISONS
from speed import seconds

import hornbeam as hb

MEMORY_CASES = [
    ("tree", "continuous-1m", "Classifier"),
    ("tree", "continuous-1m", "Regressor"),
    ("forest", "regression-100k", "Regressor"),
    ("forest", "classes-50k", "Classifier"),
    ("boosting", "continuous-1m", "Classifier"),
    ("boosting", "classes-50k", "Classifier"),
]
RIVALS = {"forest": "sklearn", "boosting": "lightgbm"}


def _fit_between_signals(comparison, name, folder, classify, pipe):
    X, y = np.load(Path(folder, "X.npy")), np.load(Path(folder, "y.npy"))
    make = COMPARISONS[comparison](tables.Table("", X[:2_000], y[:2_000], classify))[name]  # With 100 rounds.
    make().fit(X[:500], y[:500]).predict(X[:9])
    for step in (lambda: None, lambda: make().fit(X, y)):
        model = step()
        pipe.send(None)
        pipe.recv()
    model.predict(X[:1000])
    pipe.send(None)
    pipe.recv()


def megabytes(comparison, name, folder, classify):
    """Resident memory above the input: the peak while fitting, and what is held after a first prediction."""
    context = multiprocessing.get_context("spawn")
    pipe, far_end = context.Pipe()
    child = context.Process(target=_fit_between_signals, args=(comparison, name, folder, classify, far_end))
    child.start()
    watched = psutil.Process(child.pid)
    pipe.recv()
    peak = before = watched.memory_info().rss
    pipe.send(None)
    while not pipe.poll(0.002):
        peak = max(peak, watched.memory_info().rss)
    pipe.send(pipe.recv())
    pipe.recv()
    held = watched.memory_info().rss
    pipe.send(None)
    child.join()
    return f"{name} peak {(peak - before) / 1e6:.0f}, fitted {(held - before) / 1e6:.0f}"


def memory():
    print("\nmemory: megabytes above the input")
    for comparison, table_name, kind in MEMORY_CASES:
        table, classify = tables.load(table_name), kind == "Classifier"
        X, y = table.split(table.X)[0], table.split(table.y)[0]
        X, y = (X[:20_000], y[:20_000]) if comparison == "forest" else (X, y)
        with tempfile.TemporaryDirectory() as folder:
            np.save(Path(folder, "X.npy"), X)
            np.save(Path(folder, "y.npy"), y if classify == table.classify else y + X[:, 0])
            names = ["hornbeam", *filter(None, [RIVALS.get(comparison)])]
            found = [megabytes(comparison, name, folder, classify) for name in names]
        print(
            f"{comparison} {kind.lower()} on {table_name} (input {X.nbytes / 1e6:.0f}):",
            "; ".join(found),
            flush=True,
        )


def forest_extras(loaded):
    print("\nforests of 100 trees: one row, and the saved file beside scikit-learn's pickle")
    for table in loaded:
        if not 1_000 < len(table.y) <= 25_000 or table.X.shape[1] > 100:
            continue
        makers = COMPARISONS["forest"](table)
        ours, theirs = (
            makers[name]().set_params(n_estimators=100).fit(table.codes, table.y)
            for name in ("hornbeam", "sklearn")
        )
        rows, _ = table.codes[:1000], theirs.set_params(n_jobs=1)
        one = seconds(lambda: [ours.predict_one(row) for row in rows]) / len(rows)  # noqa: B023
        ratio = seconds(lambda: theirs.predict(rows[:1])) / one  # noqa: B023
        with tempfile.TemporaryDirectory() as folder:
            ours.save(path := Path(folder, "model"))
            share = path.stat().st_size / len(pickle.dumps(theirs))
        print(f"{table.name:16} | predict_one {one * 1e6:5.1f} us, sklearn {ratio:4.0f} | file {share:.3f}")


def pruning_path():
    random = np.random.default_rng(0)
    X, y = random.random((100_001, 2)), random.random(100_001)
    model = hb.DecisionTreeRegressor()
    growing = seconds(lambda: model.fit(X, y))
    both = seconds(lambda: model.cost_complexity_pruning_path(X, y))
    print(
        f"\npruning path of {model.tree_.node_count:,} nodes: {both:.2f} s, of which growing takes {growing:.2f} s"
    )
