"""Fitting and prediction times beside the peers', with held-out scores."""

import time
from collections import defaultdict

import numpy as np
from contenders import COMPARISONS
from sklearn.metrics import accuracy_score, r2_score

LARGE = 5_000
clock = time.perf_counter


def seconds(work, budget=1.0):
    """The best of up to seven runs. Work of over the budget gets two, and of over three times that, one."""
    times = []
    while len(times) < 7 and sum(times) < budget * (3 if len(times) < 2 else 1):
        start = clock()
        work()
        times.append(clock() - start)
    return min(times)


def row(table, operation, peer, ours, theirs):
    """One line of the saved output."""
    names = {"table": table, "operation": operation, "peer": peer}
    return names | {"seconds": ours, "peer_seconds": theirs, "ratio": theirs / ours}


def measure(name, make, table):
    """Hornbeam fits the table as it is, text included. Peers get float32 codes, made outside their time.

    All predict from the codes, on all rows, since that is the one input that they share.
    """
    model, (y, y_test) = make(), table.split(table.y)
    codes = getattr(model, "prepare", np.asarray)(table.codes)
    X, X_test = table.split(table.X if name in ("hornbeam", "our_cart") else codes)
    few = np.concatenate([np.arange(120), np.unique(y, return_index=True)[1][:100]])
    make().fit(X.iloc[few] if hasattr(X, "iloc") else X[few], y[few]).predict(X_test[:9])  # Loads the code.
    fit = seconds(lambda: model.fit(X, y))
    score = (accuracy_score if table.classify else r2_score)(y_test, model.predict(X_test))
    if hasattr(X, "iloc"):
        model.fit(table.split(codes)[0], y)
    return {"fit": fit, "predict": seconds(lambda: model.predict(codes)), "score": score}


def _groups(table, untuned):
    """The means that a table counts in."""
    if table.n_train < LARGE:
        return ["small"]
    if not table.is_real:
        return ["generated"]
    return ["real", "untuned"] if table.name in untuned else ["real"]


def run(comparison, tables, untuned=(), without=()):
    print(f"\n{comparison}: our milliseconds, how many times longer each peer takes, and held-out scores")
    ratios, rows = defaultdict(list), []
    for table in tables:
        makers = COMPARISONS[comparison](table)
        found = {name: measure(name, make, table) for name, make in makers.items() if name not in without}
        groups = _groups(table, untuned)
        if len(found) < 2:
            continue
        ours, parts = found.pop("hornbeam"), []
        for step in ("fit", "predict"):
            operation = f"{step}-{comparison}"
            rows += [
                row(table.name, operation, n, ours[step], times[step]) | {"kind": groups[0]}
                for n, times in found.items()
            ]
            own = {name: times[step] / ours[step] for name, times in found.items()}
            parts.append(
                f"{step} {ours[step] * 1e3:7.1f} " + " ".join(f"{n} {r:5.2f}" for n, r in own.items())
            )
            for name, ratio in (own | {"fastest": min(own.values())} if len(own) > 1 else own).items():
                for group in groups:
                    ratios[step, name, group].append(ratio)
        scores = " ".join(f"{times['score']:.3f}" for times in [ours, *found.values()])
        print(f"{table.name:16}", *parts, scores, sep=" | ", flush=True)
    for step, name in dict.fromkeys(key[:2] for key in ratios):
        means = (
            f"{group} {np.exp(np.mean(np.log(values))):.2f} (least {min(values):.2f})"
            for group in ("real", "untuned", "generated", "small")
            if (values := ratios.get((step, name, group)))
        )
        print(f"  geometric mean, {step} against {name}:", ", ".join(means))
    return rows
