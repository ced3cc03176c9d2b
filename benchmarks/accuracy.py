"""Held-out loss and time with no tuning: Hornbeam beside CatBoost, ChimeraBoost and LightGBM at their defaults.

Run it as the part `accuracy` of run.py. Run by itself, it draws the chart from the file that run.py saved.
"""

import argparse
import importlib
import io
import math
import pickle
from html import escape
from pathlib import Path

import contenders
import numpy as np
import pandas as pd
import speed
from chart import FASTER, INK
from sklearn.metrics import log_loss, mean_squared_error

import hornbeam as hb

REFERENCE = "CatBoost"
_FOLDS = 4
_ROWS_FOR_ONE_FOLD = 10_000
_ROWS_PREDICTED = 10_000
_ROWS_TO_WARM_UP = 2000
WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM = 640, 380, 70, 610, 44, 330


def _named(module, stem, table):
    return getattr(importlib.import_module(module), stem + ("Classifier" if table.classify else "Regressor"))


def _fit(contender, table, X, y):
    """Each is told which columns are categories."""
    threads = contenders.THREADS
    text = [place for place, name in enumerate(X) if not pd.api.types.is_numeric_dtype(X[name])]
    if contender.startswith("Auto"):
        effort = "quick" if "quick" in contender else "normal"
        return _named("hornbeam", "Auto", table)(effort, n_jobs=threads).fit(X, y)
    if contender == "GradientBoosting":
        return _named("hornbeam", "GradientBoosting", table)(n_jobs=threads).fit(X, y)
    if contender == "LightGBM":
        return _named("lightgbm", "LGBM", table)(n_jobs=threads, verbose=-1).fit(X, y)
    if contender == "ChimeraBoost":
        model = _named("chimeraboost", "ChimeraBoost", table)(thread_count=threads, random_state=0)
    else:
        model = _named("catboost", "CatBoost", table)(
            thread_count=threads, verbose=0, allow_writing_files=False
        )
    return model.fit(X, y, cat_features=text)


def _as_taken(contender, X):
    """CatBoost takes no missing category, and LightGBM no text."""
    text = X.select_dtypes(exclude=["number", "bool"])
    if contender == "LightGBM":
        return X.assign(**text.astype("category")).set_axis(range(X.shape[1]), axis=1)
    return X.assign(**text.astype(object).fillna("missing").astype(str)) if contender == REFERENCE else X


def _size(model):
    if not isinstance(getattr(model, "model_", None), hb.Model):
        return len(pickle.dumps(model))
    file = io.BytesIO()
    model.save(file)
    return file.tell()


def _measure(contender, table):
    """A small table is scored on four folds, and a larger one on the first."""
    X = _as_taken(contender, pd.DataFrame(table.X))
    y = table.y
    order = np.random.default_rng(0).permutation(len(y))
    folds = (order % _FOLDS)[order]  # Dealt to the rows of the file, which `Table` has put in this order.
    if contender != REFERENCE:  # Which has nothing to compile.
        _fit(contender, table, X[:_ROWS_TO_WARM_UP], y[:_ROWS_TO_WARM_UP])
    losses = []
    times = []
    for fold in range(_FOLDS if len(y) < _ROWS_FOR_ONE_FOLD else 1):
        held = folds == fold
        start = speed.clock()
        model = _fit(contender, table, X[~held], y[~held])
        times.append(speed.clock() - start)
        if table.classify:
            losses.append(log_loss(y[held], model.predict_proba(X[held]), labels=model.classes_))
        else:
            losses.append(mean_squared_error(y[held], model.predict(X[held])))
    rows = X.sample(_ROWS_PREDICTED, replace=True, random_state=0)
    options = {"thread_count": contenders.THREADS} if contender == REFERENCE else {}
    predicting = []
    for _ in range(3):
        start = speed.clock()
        (model.predict_proba if table.classify else model.predict)(rows, **options)
        predicting.append(speed.clock() - start)
    return {"loss": np.mean(losses), "fit": np.mean(times), "predict": min(predicting), "bytes": _size(model)}


def run(tables, names=(REFERENCE, "ChimeraBoost", "LightGBM", "GradientBoosting", "Auto, quick", "Auto")):
    rows = []
    for table in tables:
        for contender in names:
            figures = _measure(contender, table)
            print(
                table.name, contender, *(f"{name} {value:.4g}" for name, value in figures.items()), flush=True
            )
            rows.append({"table": table.name, "contender": contender, **figures})
    print(summary(pd.DataFrame(rows)).round(3))
    return rows


def summary(rows):
    """Each figure over CatBoost's, as a geometric mean over the tables."""
    logs = np.log(rows.set_index(["contender", "table"])[["loss", "fit", "predict", "bytes"]])
    return np.exp(logs.sub(logs.loc[REFERENCE], level="table").groupby("contender", sort=False).mean())


def draw(means):
    """Loss against time, which is on a logarithmic axis."""
    quickest, slowest = means.fit.min() / 2, means.fit.max() * 2
    least, most = means.loss.min() - 0.012, means.loss.max() + 0.012

    def across(time):
        return LEFT + (RIGHT - LEFT) * math.log(time / quickest) / math.log(slowest / quickest)

    def down(loss):
        return BOTTOM - (BOTTOM - TOP) * (loss - least) / (most - least)

    def text(x, y, words, anchor="middle", more=""):
        return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}"{more}>{escape(words)}</text>'

    title = "Held-out loss against time to fit, as multiples of CatBoost's"
    parts = [f"<title>{escape(title)}</title>", text(8, 18, title, "start", ' font-weight="bold"')]
    grid = f'stroke="{INK}" opacity=".25"'
    for time in (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3):
        if quickest <= time <= slowest:
            parts.append(f'<path d="M{across(time):.0f} {TOP}V{BOTTOM}" {grid}/>')
            parts.append(text(across(time), BOTTOM + 18, f"{time}×"))
    for loss in np.arange(math.ceil(least * 50), most * 50) / 50:
        parts.append(f'<path d="M{LEFT} {down(loss):.0f}H{RIGHT}" {grid}/>')
        parts.append(text(LEFT - 8, down(loss) + 4, f"{loss:.2f}", "end"))
    parts.append(
        text((LEFT + RIGHT) / 2, HEIGHT - 10, "Time to fit (lower left is better; Hornbeam is green)")
    )
    for name, (loss, time) in means[["loss", "fit"]].iterrows():
        colour = FASTER if name.startswith(("Auto", "Gradient")) else INK
        parts.append(f'<circle cx="{across(time):.0f}" cy="{down(loss):.0f}" r="6" fill="{colour}"/>')
        parts.append(text(across(time), down(loss) - 11, name))
    size = f'width="{WIDTH}" height="{HEIGHT}" viewBox="0 0 {WIDTH} {HEIGHT}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13" fill="{INK}">'
    return "\n".join([head, *parts, "</svg>\n"])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, help="JSON or CSV.")
    parser.add_argument("--output", type=Path, default=Path(__file__).parents[1] / "docs/images/accuracy.svg")
    arguments = parser.parse_args()
    rows = (pd.read_csv if arguments.file.suffix == ".csv" else pd.read_json)(arguments.file)
    arguments.output.write_text(draw(summary(rows.dropna(subset="contender"))), encoding="utf-8")


if __name__ == "__main__":
    main()
