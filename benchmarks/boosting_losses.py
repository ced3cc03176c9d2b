"""Gradient boosting's losses beside LightGBM's and XGBoost's, each fit with a metric and a callback.

python benchmarks/boosting_losses.py [--rows 100000] [--threads 2] [CASE...]
"""

import argparse
import time
from typing import NamedTuple

import lightgbm
import numpy as np
import xgboost
from sklearn import metrics

import hornbeam as hb

ROUNDS = 100
LEVELS = [0.1, 0.5, 0.9]
LIGHTGBM = {"verbose": -1, "num_leaves": 31}
XGBOOST = {"max_leaves": 31, "max_depth": 0, "grow_policy": "lossguide", "eta": 0.1, "lambda": 0}


class Rows(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    offset: np.ndarray | None


class Case(NamedTuple):
    draw_y: object
    loss: object
    """Of y and the predictions."""
    ours: dict
    lightgbm: list[dict]
    """It needs a model for each quantile or output."""
    xgboost: dict


class Clocked:
    """Log-cosh loss in NumPy, which counts the time that it takes."""

    seconds = 0.0

    def __call__(self, y, raw_score):
        start = time.perf_counter()
        gradient = np.tanh(raw_score - y)
        hessian = np.ones_like(gradient)
        self.seconds += time.perf_counter() - start
        return gradient, hessian


OWN_LOSS = Clocked()


def pinball(y, predicted):
    return np.mean(
        [metrics.mean_pinball_loss(y, p, alpha=q) for q, p in zip(LEVELS, predicted.T, strict=True)]
    )


def claims(random, mean):
    return random.gamma(2 * random.poisson(mean / 2), 1)


def noisy(random, mean):
    return np.log(mean) + random.normal(size=len(mean)) / 2


def named(ours, light, extreme):
    """The three libraries' names for a loss, each watching the mean absolute error."""
    return (
        {"loss": ours, "eval_metric": "mae"},
        [{"objective": light, "metric": "l1"}],
        {"objective": extreme, "eval_metric": "mae"},
    )


CASES = {
    "squared": Case(noisy, metrics.mean_squared_error, *named("squared_error", "l2", "reg:squarederror")),
    "gamma": Case(
        lambda random, mean: random.gamma(2, mean / 2),
        metrics.mean_gamma_deviance,
        *named("gamma", "gamma", "reg:gamma"),
    ),
    "tweedie": Case(
        claims,
        lambda y, predicted: metrics.mean_tweedie_deviance(y, predicted, power=1.5),
        *named("tweedie", "tweedie", "reg:tweedie"),
    ),
    "offset": Case(
        lambda random, mean: random.poisson(mean),
        metrics.mean_poisson_deviance,
        {"loss": "poisson", "eval_metric": "mae"},
        [{"objective": "poisson", "metric": "l1", "poisson_max_delta_step": 1e-9}],
        {"objective": "count:poisson", "eval_metric": "mae", "max_delta_step": 0},
    ),
    "quantiles": Case(
        lambda random, mean: random.gamma(2, mean / 2),
        pinball,
        {"loss": "quantile", "quantile": LEVELS, "eval_metric": "quantile"},
        [{"objective": "quantile", "alpha": level} for level in LEVELS],
        {"objective": "reg:quantileerror", "quantile_alpha": LEVELS},
    ),
    "outputs": Case(
        lambda random, mean: np.column_stack([noisy(random, mean**power) for power in (1, -1, 2)]),
        metrics.mean_squared_error,
        {"eval_metric": "mae"},
        [{"objective": "l2", "metric": "l1"}] * 3,
        {"objective": "reg:squarederror", "eval_metric": "mae"},
    ),
    "auc": Case(
        lambda random, mean: 1.0 * (noisy(random, mean) > 0),
        metrics.log_loss,
        {"loss": "log_loss", "eval_metric": "auc"},
        [{"objective": "binary", "metric": "auc"}],
        {"objective": "binary:logistic", "eval_metric": "auc"},
    ),
    "function": Case(
        noisy,
        lambda y, predicted: np.log(np.cosh(predicted - y)).mean(),
        *named(OWN_LOSS, lambda raw, rows: OWN_LOSS(rows.get_label(), raw), None),
    ),
}


def draw(name, n_rows, seed):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, 20)).astype(np.float32)
    X[:, 10:] = (2 * X[:, 10:]).round()
    mean = np.exp(np.sin(2 * X[:, 0]) / 2 + X[:, 1] * np.tanh(X[:, 2]) / 3 + X[:, 10:14].sum(axis=1) / 12)
    offset = np.log(random.uniform(0.1, 2, n_rows)) if name == "offset" else None
    return Rows(X, CASES[name].draw_y(random, mean if offset is None else mean * np.exp(offset)), offset)


def fit_ours(case, train, test, threads):
    classifies = case.ours.get("loss") == "log_loss"
    kind = hb.GradientBoostingClassifier if classifies else hb.GradientBoostingRegressor
    held_out = {"X_val": test.X, "y_val": test.y, "offset_val": test.offset}
    model = kind(ROUNDS, n_jobs=threads, **case.ours)
    model.fit(train.X, train.y, offset=train.offset, callbacks=[lambda *_: False], **held_out)
    return lambda: (
        model.predict_proba(test.X)[:, 1] if classifies else model.predict(test.X, offset=test.offset)
    )


def fit_lightgbm(case, train, test, threads):
    models = []
    binned = lightgbm.Dataset(train.X, init_score=train.offset, params=LIGHTGBM | {"num_threads": threads})
    held_out = binned.create_valid(test.X, init_score=test.offset)
    for index, parameters in enumerate(case.lightgbm):
        for dataset, rows in (binned, train), (held_out, test):
            dataset.set_label(rows.y if rows.y.ndim == 1 else rows.y[:, index].copy())
        parameters = LIGHTGBM | parameters | {"num_threads": threads}
        models.append(lightgbm.train(parameters, binned, ROUNDS, [held_out], callbacks=[lambda _: None]))
    factor = 1 if test.offset is None else np.exp(test.offset)
    return lambda: np.column_stack([model.predict(test.X) * factor for model in models]).squeeze()


def fit_xgboost(case, train, test, threads):
    binned = xgboost.QuantileDMatrix(train.X, train.y, base_margin=train.offset, nthread=threads)
    held_out = xgboost.DMatrix(test.X, test.y, base_margin=test.offset, nthread=threads)
    own = None if case.xgboost["objective"] else lambda raw, rows: OWN_LOSS(rows.get_label(), raw)
    model = xgboost.train(
        XGBOOST | case.xgboost | {"nthread": threads},
        binned,
        ROUNDS,
        evals=[(held_out, "test")],
        obj=own,
        verbose_eval=False,
        callbacks=[xgboost.callback.TrainingCallback()],
    )
    return lambda: model.predict(held_out)


def measure(fit, case, train, test, arguments):
    """The best time, that of the user's function within it, and the held-out loss."""
    clock = time.process_time if arguments.threads == 1 else time.perf_counter
    runs = []
    for _ in range(arguments.repeats):
        OWN_LOSS.seconds = 0.0
        start = clock()
        predict = fit(case, train, test, arguments.threads)
        runs.append((clock() - start, OWN_LOSS.seconds))
    return *min(runs), case.loss(test.y, predict())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES))
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    print("Our seconds; then for each peer its time over ours, and our held-out loss over its")
    for name in arguments.cases:
        case = CASES[name]
        fit_ours(case, draw(name, 5000, 0), draw(name, 5000, 1), arguments.threads)  # Compiles.
        given = case, draw(name, arguments.rows, 0), draw(name, arguments.rows // 4, 1), arguments
        seconds, in_function, loss = measure(fit_ours, *given)
        line = f"{name:10} {seconds:.2f} s" + (f" ({in_function:.2f} in the function)" if in_function else "")
        for peer, fit in ("LightGBM", fit_lightgbm), ("XGBoost", fit_xgboost):
            their_seconds, _, their_loss = measure(fit, *given)
            line += f"   {peer} {their_seconds / seconds:.1f}x {loss / their_loss:.3f}"
        print(line, flush=True)


if __name__ == "__main__":
    main()
