"""Each way of showing or exporting one tree, beside the peer that has it."""

import importlib
import io
import sys

import numpy as np
import polars as pl
import shapes
from contenders import installed
from scipy import sparse
from sklearn import tree
from speed import row, seconds

import hornbeam as hb

BUDGET = 0.1
DEPTH = 3  # Of a picture.
SHAP_ROWS = 16


def _categories():
    random = np.random.default_rng(0)
    X = pl.DataFrame({"code": random.integers(50_000, size=100_000).astype(str), "x": random.random(100_000)})
    return shapes.Shape(X, random.random(100_000) < X["x"].to_numpy() ** 20)


def _sparse():
    X = sparse.random(1000, 20_000, 0.002, "csr", np.float32, rng=0)
    return shapes.Shape(X, np.arange(1000) % 2)


TABLES = {
    "150-rows": lambda: shapes.numbers(150, 5, 3),
    "10000-nodes": lambda: shapes.numbers(5_000, 10, None),
    "100000-nodes": lambda: shapes.numbers(50_000, 10, None),
    "5000-columns": lambda: shapes.numbers(500, 5_000),
    "100-classes": lambda: shapes.numbers(2_000, 10, 100),
    "sparse": _sparse,
    "50000-categories": _categories,
}


def _ours(model, shape):
    return {
        "to_text": model.to_text,
        "to_dot": model.to_dot,
        "plot": lambda: model.plot(max_depth=DEPTH),
        "to_python": model.to_python,
        "to_onnx": model.to_onnx,
        "shap_values": lambda: model.shap_values(shape.X[:SHAP_ROWS]),
        "nodes": model.nodes,
        "rules": lambda: repr(model.rules()),
        "to_json": model.to_json,
        "to_sql": lambda: model.to_sql("t"),
        "explain": lambda: repr(model.explain(shape.X[:1])),
        "report": lambda: model.report(shape.X, shape.y),
    }


def _peers(twin, X):
    """By operation, the peer's name and its work on the same tree."""
    rows, load = X[:SHAP_ROWS].toarray() if sparse.issparse(X) else X[:SHAP_ROWS], importlib.import_module

    def plot():
        figure = load("matplotlib.figure").Figure()
        load("matplotlib.backends.backend_agg").FigureCanvasAgg(figure)
        tree.plot_tree(twin, max_depth=DEPTH, filled=True, ax=figure.subplots())
        figure.savefig(io.StringIO(), format="svg")

    def shap_values():
        load("shap").TreeExplainer(twin).shap_values(rows, check_additivity=False)

    peers = {
        "to_text": {"sklearn": lambda: tree.export_text(twin, max_depth=sys.maxsize)},
        "to_dot": {"sklearn": lambda: tree.export_graphviz(twin, filled=True)},
        "plot": {"sklearn": plot},
        "to_python": installed(m2cgen=lambda: load("m2cgen").export_to_python(twin)),
        "to_onnx": installed(skl2onnx=lambda: load("skl2onnx").to_onnx(twin, rows)),
        "shap_values": installed(shap=shap_values),
    }
    return {operation: found.popitem() for operation, found in peers.items() if found}


def run():
    print("\nexports: our milliseconds, and how many times longer a peer takes on the same tree")
    rows = []
    for name, make in TABLES.items():
        shape = make()
        kind = hb.DecisionTreeClassifier if shape.classify else hb.DecisionTreeRegressor
        model = kind(n_jobs=1).fit(shape.X, shape.y)
        ours, peers, parts = _ours(model, shape), {}, []
        if not isinstance(shape.X, pl.DataFrame):  # No peer has categories.
            ours["to_sklearn"], peers = model.to_sklearn, _peers(model.to_sklearn(), shape.X)
        for operation, work in ours.items():
            own = seconds(work, BUDGET)
            parts.append(f"{operation} {own * 1e3:.1f}")
            if operation in peers:
                peer, theirs = peers[operation]
                rows.append(row(name, operation, peer, own, seconds(theirs, BUDGET)))
                parts[-1] += f" ({peer} {rows[-1]['ratio']:.1f}x)"
        print(f"{name}, {model.tree_.node_count:,} nodes: {', '.join(parts)}", flush=True)
    return rows
