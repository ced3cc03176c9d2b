"""SHAP values and interactions of converted models, beside each peer that is installed and takes the model.

XGBoost has a faster method from 3.4 on, which needs Python 3.12.
"""

import functools

import contenders
import converted
import pandas as pd
import speed
import xgboost

import hornbeam as hb

MODELS = ["31-leaves-100", "depth-8-100", "forest-classes"]
SECONDS = 2.0
MOST_PAIRS = 5_000  # Rows whose interactions are asked for at once.


def _seconds_a_row(explain, X):
    """On as many rows as take about two seconds."""
    explain(X[:2])
    n_rows = 8
    while (
        taken := speed.seconds(functools.partial(explain, X[:n_rows]), 0.1)
    ) < SECONDS / 4 and n_rows < len(X):
        n_rows = min(4 * n_rows, len(X))
    return taken / n_rows


def _leaf_wise(X, y):
    """Like LightGBM's default model, but one that XGBoost can explain too."""
    settings = {"max_leaves": 31, "max_depth": 0, "grow_policy": "lossguide", "eta": 0.1}
    settings |= {"objective": "binary:logistic", "nthread": contenders.THREADS}
    return xgboost.train(settings, xgboost.DMatrix(X, y), 100)


def _woodelf(source, X, pairs):
    """It fills tables first, which pays on many rows, so it gets them all."""
    from woodelf import WoodelfExplainer

    explainer = WoodelfExplainer(source)
    table = pd.DataFrame(X, columns=[f"f{position}" for position in range(X.shape[1])])
    explain = explainer.shap_interaction_values if pairs else explainer.shap_values
    return speed.seconds(lambda: explain(table, verbose=False), 0.1) / len(X)


def _peers(source, X, pairs):
    """Each one's seconds for a row."""
    asked = {"pred_interactions" if pairs else "pred_contribs": True}
    if not isinstance(source, xgboost.Booster):
        import shap

        explainer = shap.TreeExplainer(source)
        if not pairs:  # Its interactions cost two such passes for each column.
            yield "shap", _seconds_a_row(lambda rows: explainer.shap_values(rows, check_additivity=False), X)
        return
    yield (
        f"XGBoost {xgboost.__version__}",
        _seconds_a_row(lambda rows: source.predict(xgboost.DMatrix(rows), **asked), X),
    )
    if converted.is_installed("daal4py"):
        yield "oneDAL", _seconds_a_row(functools.partial(converted.onedal(source).predict, **asked), X)
    if converted.is_installed("woodelf"):
        yield "Woodelf", _woodelf(source, X, pairs)


def run(only):
    print("\nshap: our time for a row, and how many times longer each peer takes on the same model")
    rows = []
    for name in MODELS:
        if only and name not in only:
            continue
        *training, X = converted.table()
        source = _leaf_wise(*training) if name == "31-leaves-100" else converted.SOURCES[name]()
        model = hb.convert(source)
        for method, some in [(model.shap_values, X), (model.shap_interaction_values, X[:MOST_PAIRS])]:
            own = _seconds_a_row(functools.partial(method, n_jobs=contenders.THREADS), some)
            found = [
                speed.row(name, method.__name__, peer, own, theirs)
                for peer, theirs in _peers(source, some, method != model.shap_values)
            ]
            ratios = ", ".join(f"{row['peer']} {row['ratio']:.1f}x" for row in found)
            print(f"{name}, {method.__name__}: {own * 1e6:.0f} us; {ratios}", flush=True)
            rows += found
    return rows
