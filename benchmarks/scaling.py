"""Time and peak memory at some number of rows and at ten times as many."""

import functools
import tracemalloc

import shapes
from contenders import ours
from speed import seconds
from wide import matching

ROWS = 100_000
TIME_LIMIT, MEMORY_LIMIT = 14, 11


def _fit(name, n_rows, n_classes=2, **settings):
    shape = shapes.numbers(n_rows, 24, n_classes)
    make = ours(name, shape, **settings)
    return lambda: make().fit(shape.X, shape.y)


def _predict(n_rows):
    """The forest is the same at both sizes."""
    model, X = _fit("RandomForest", 20_000, n_estimators=10)(), shapes.numbers(n_rows, 24).X
    return lambda: model.predict(X)


CASES = {
    "tree": functools.partial(_fit, "DecisionTree"),
    "cart": functools.partial(_fit, "CART"),
    "c45": functools.partial(_fit, "C45"),
    "forest": functools.partial(_fit, "RandomForest", n_estimators=10),
    "extra": functools.partial(_fit, "ExtraTrees", n_estimators=10),
    "boosting": functools.partial(_fit, "GradientBoosting", n_estimators=50),
    "adaboost": functools.partial(_fit, "AdaBoost", n_estimators=50),
    "absolute-error": functools.partial(_fit, "DecisionTree", n_classes=None, criterion="absolute_error"),
    "predict": _predict,
}


def _measure(work):
    """Seconds, and the most megabytes allocated at once. Kernels allocate nothing, so Python sees it all."""
    work()
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds(work), peak / 1e6


def run(operations=None, scale=1.0):
    n_rows = int(ROWS * scale)
    print(
        f"\nscaling: {n_rows:,} and {10 * n_rows:,} rows; limits {TIME_LIMIT}x the time, {MEMORY_LIMIT}x the memory"
    )
    for name in matching(CASES, operations or ["*"]):
        (time, memory), (more_time, more_memory) = (_measure(CASES[name](n)) for n in (n_rows, 10 * n_rows))
        over = more_time > TIME_LIMIT * time or more_memory > MEMORY_LIMIT * memory
        print(
            f"{name:16} | {time * 1e3:8.1f} {more_time * 1e3:8.1f} ms {more_time / time:5.1f}x"
            f" | {memory:7.1f} {more_memory:7.1f} MB {more_memory / memory:5.1f}x"
            + " | over the limit"
            * over,
            flush=True,
        )
