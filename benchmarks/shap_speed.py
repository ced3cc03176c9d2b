"""SHAP values against shap's TreeExplainer, XGBoost and LightGBM, in CPU time on one thread."""

import time

import lightgbm
import shap
import xgboost
from sklearn import ensemble

import hornbeam as hb

MOST_TRAINING_ROWS = 10_000


def microseconds_a_row(explain, X):
    explain(X[:2])
    times = []
    while len(times) < 3 and sum(times) < 3:
        start = time.process_time()
        explain(X)
        times.append(time.process_time() - start)
    return min(times) / len(X) * 1e6


def forests(kind, X, y, rows):
    ours = getattr(hb, f"RandomForest{kind}")(10, n_jobs=1, random_state=0).fit(X, y)
    theirs = getattr(ensemble, f"RandomForest{kind}")(10, random_state=0).fit(X, y)
    explainer = shap.TreeExplainer(theirs)
    sizes = [sum(tree.get_n_leaves() for tree in forest.estimators_) for forest in (ours, theirs)]
    own = microseconds_a_row(ours.shap_values, rows[:256])
    peer = microseconds_a_row(lambda X: explainer.shap_values(X, check_additivity=False), rows[:64])
    return f"forest of {sizes[0]:,} leaves {own:.0f} us; shap on {sizes[1]:,} leaves {peer / own:.1f}x"


def boosting(kind, X, y, rows):
    shared = {"n_estimators": 100, "learning_rate": 0.1, "n_jobs": 1}
    ours = getattr(hb, f"GradientBoosting{kind}")(**shared).fit(X, y)
    light = getattr(lightgbm, f"LGBM{kind}")(**shared, verbose=-1).fit(X, y).booster_
    alike = {"max_leaves": 31, "max_depth": 0, "grow_policy": "lossguide"}
    extreme = getattr(xgboost, f"XGB{kind}")(**shared, **alike).fit(X, y).get_booster()
    own = microseconds_a_row(ours.shap_values, rows[:512])
    peers = {
        "LightGBM": lambda X: light.predict(X, pred_contrib=True, num_threads=1),
        "XGBoost": lambda X: extreme.predict(xgboost.DMatrix(X, nthread=1), pred_contribs=True),
    }
    ratios = (f"{name} {microseconds_a_row(peer, rows[:256]) / own:.1f}x" for name, peer in peers.items())
    return f"boosting {own:.0f} us; {', '.join(ratios)}"


def run(loaded):
    print("\nshap: our time for a row, and how many times longer each peer takes")
    for table in loaded:
        if table.X.shape[1] <= 100 and len(table.y) > 1_000:
            (X, rows), (y, _) = table.split(table.codes), table.split(table.y)
            given = (
                "Classifier" if table.classify else "Regressor",
                X[:MOST_TRAINING_ROWS],
                y[:MOST_TRAINING_ROWS],
            )
            print(f"{table.name}: {forests(*given, rows)}; {boosting(*given, rows)}", flush=True)
