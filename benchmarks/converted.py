"""Converted models beside other ways to score the very same model: batches, one row, and the conversion itself."""

import functools
import importlib.util
import tempfile
from pathlib import Path

import contenders
import lightgbm
import numpy as np
import speed
import tables
import xgboost
from sklearn import ensemble

import hornbeam as hb

N_ROWS = 20_000
MOST_NODES_COMPILED = 200_000  # tl2cgen compiles each model, and takes about two minutes for so many.


@functools.cache
def table():
    X, y, *_ = tables.continuous(2 * N_ROWS)
    return X[:N_ROWS], y[:N_ROWS], X[N_ROWS : 2 * N_ROWS]


def _lightgbm(n_rounds):
    settings = {"objective": "binary", "num_threads": contenders.THREADS, "verbose": -1}
    return lightgbm.train(settings, lightgbm.Dataset(*table()[:2]), n_rounds)


def _xgboost(n_rounds):
    settings = {"objective": "binary:logistic", "max_depth": 8, "eta": 0.05, "nthread": contenders.THREADS}
    return xgboost.train(settings, xgboost.DMatrix(*table()[:2]), n_rounds)


def _forest(kind):
    X, y, _ = table()
    target = y if kind == "Classifier" else y + X[:, 0] * X[:, 1]
    forest = getattr(ensemble, f"RandomForest{kind}")(
        100 if kind == "Classifier" else 30, max_features="sqrt", random_state=0
    )
    return forest.set_params(n_jobs=contenders.THREADS).fit(X, target)


SOURCES = {
    "31-leaves-100": lambda: _lightgbm(100),
    "31-leaves-1000": lambda: _lightgbm(1000),
    "depth-8-100": lambda: _xgboost(100),
    "depth-8-1000": lambda: _xgboost(1000),
    "forest-classes": lambda: _forest("Classifier"),
    "forest-numbers": lambda: _forest("Regressor"),
}


def is_installed(module):
    return importlib.util.find_spec(module) is not None


def _treelite(source):
    import treelite

    if isinstance(source, lightgbm.Booster):
        return treelite.frontend.from_lightgbm(source)
    if isinstance(source, xgboost.Booster):
        return treelite.frontend.from_xgboost(source)
    return treelite.sklearn.import_model(source)


def onedal(source):
    import daal4py.mb

    daal4py.daalinit(contenders.THREADS)
    return daal4py.mb.convert_model(_treelite(source) if hasattr(source, "fit") else source)


def _batch_peers(source, model, folder):
    """Each gives the probabilities or the numbers."""
    peers = {}
    if is_installed("daal4py"):
        converted = onedal(source)
        peers["oneDAL"] = getattr(converted, "predict_proba", converted.predict)
    if (
        is_installed("tl2cgen")
        and sum(tree.node_count for tree in model.ensemble.trees) <= MOST_NODES_COMPILED
    ):
        import tl2cgen

        library = Path(tempfile.mkdtemp(dir=folder), "model.so")
        settings = {"parallel_comp": 32, "quantize": 1}
        tl2cgen.export_lib(_treelite(source), "gcc", library, settings, nthread=contenders.THREADS)
        predictor = tl2cgen.Predictor(library, nthread=contenders.THREADS)
        peers["tl2cgen"] = lambda X: predictor.predict(tl2cgen.DMatrix(X))
    return peers


def _onnx_session(source, X):
    """The graph that the source's usual converter writes, in float32 and without its slow dicts."""
    import onnxmltools
    import onnxruntime
    from onnxmltools.convert.common.data_types import FloatTensorType

    inputs = [("X", FloatTensorType([None, X.shape[1]]))]
    if isinstance(source, lightgbm.Booster):
        graph = onnxmltools.convert_lightgbm(source, initial_types=inputs, zipmap=False)
    else:
        graph = onnxmltools.convert_xgboost(source, initial_types=inputs)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(graph.SerializeToString(), options)


def _one_row(source, model, X):
    """Our seconds for a dict, and onnxruntime's for a ready array."""
    session = _onnx_session(source, X)
    dicts = [dict(zip(model.schema.names, row, strict=True)) for row in X.tolist()]
    feeds = [{"X": row[None]} for row in X]
    predict = model.predict_proba_one if model.outputs.classes else model.predict_one
    return (
        speed.seconds(lambda: list(map(predict, dicts))) / len(X),
        speed.seconds(lambda: [session.run(None, feed) for feed in feeds]) / len(X),
    )


def _measure(name, folder):
    source = SOURCES[name]()
    X = table()[2]
    model = hb.convert(source)
    parts = [f"converted in {speed.seconds(lambda: hb.convert(source)):.2f} s"]
    rows = []
    predict = model.predict_proba if model.outputs.classes else model.predict
    peers = _batch_peers(source, model, folder)
    for batch in (X, X.astype(np.float64)):
        predict(batch)  # Which prepares the model, as the peers' conversions did.
        own = speed.seconds(functools.partial(predict, batch, n_jobs=contenders.THREADS))
        for peer, theirs in peers.items():
            rows.append(
                speed.row(
                    name, f"predict-{batch.dtype}", peer, own, speed.seconds(functools.partial(theirs, batch))
                )
            )
        ratios = ", ".join(f"{row['peer']} {row['ratio']:.1f}x" for row in rows[len(rows) - len(peers) :])
        parts.append(f"{batch.dtype} {own / len(X) * 1e6:.2f} us ({ratios})")
    if is_installed("onnxmltools") and not name.startswith("forest"):
        rows.append(speed.row(name, "one-row", "onnxruntime", *_one_row(source, model, X[:1000])))
        parts.append(f"one row {rows[-1]['seconds'] * 1e6:.0f} us (onnxruntime {rows[-1]['ratio']:.1f}x)")
    print(f"{name}: {'; '.join(parts)}", flush=True)
    return rows


def run(only):
    print("\nconverted: our time for a row, and how many times longer each peer takes on the same model")
    with tempfile.TemporaryDirectory() as folder:
        return [row for name in SOURCES if not only or name in only for row in _measure(name, folder)]
