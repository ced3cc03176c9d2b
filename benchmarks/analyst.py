"""What an analyst does after a fit, through an array, a DataFrame and the command line, as tables grow.

python benchmarks/analyst.py [--rows 2000 20000 200000] [TEXT...]

Each figure is CPU milliseconds, the least of two runs, and TEXT picks jobs by name. Commands run in this process,
so their times leave out its start. `growth` is the last time over the one before, per row: 1 is linear.
"""

import argparse
import contextlib
import io
import itertools
import tempfile
import time
import warnings
from functools import partial

import numpy as np
import pandas as pd
from click.testing import CliRunner
from sklearn.tree import DecisionTreeClassifier

import hornbeam as hb
from hornbeam.cli import hornbeam

COMMANDS = [
    "fit table.csv --target event --no-score",
    "fit table.csv --target event",
    "fit table.csv --target event --group customer",
    "fit table.csv --target event --time day",
    "compare table.csv --target event --model cart --model boosting",
    "predict ten.hb table.csv --segment -o scored.csv",
    "evaluate ten.hb table.csv",
    "segments ten.hb table.csv",
    "segments ten.hb table.csv -o segments.xlsx",
    "export ten.hb --data table.csv -o report.html",
    "edit ten.hb table.csv --node 0",
    "edit ten.hb table.csv --node 0 --split x0",
    "edit ten.hb table.csv --node 0 --grow",
    "edit ten.hb table.csv --refit",
    "edit ten.hb table.csv --stability",
    "prune full.hb",
    "prune full.hb --leaves 10",
]


def make_table(n_rows):
    """Eight columns of decimals, two of text, a date and a repeating id, and an event in a tenth of the rows."""
    random = np.random.default_rng(0)
    x = random.normal(size=(8, n_rows)).round(3)
    region = random.integers(12, size=n_rows)
    table = pd.DataFrame({f"x{place}": values for place, values in enumerate(x)})
    table["region"] = np.char.add("r", region.astype(str))
    table["town"] = np.char.add("t", random.integers(200, size=n_rows).astype(str))
    table["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(1000, size=n_rows), "D")
    table["customer"] = random.integers(n_rows // 4, size=n_rows)
    signal = x[0] + x[1] * x[2] + region % 3 + random.normal(size=n_rows)
    table["event"] = np.where(signal > 3.4, "yes", "no")
    return table


def library_jobs(X, y):
    """On a tree of ten leaves and, where the name says so, on a full one, which grows with the table."""
    cart = hb.CARTClassifier()
    ten = cart.fit(X, y).prune(leaves=10)
    full = hb.DecisionTreeClassifier().fit(X, y)
    yield "fit", partial(cart.fit, X, y)
    for name, tree in [("", ten), (", full tree", full)]:
        for method in (
            "segments",
            "report",
            "plot",
            "plot_gains",
            "plot_calibration",
            "refit",
            "round_thresholds",
        ):
            yield method + name, partial(getattr(tree, method), X, y)
        yield "to_xlsx" + name, partial(tree.to_xlsx, io.BytesIO(), X, y)
        yield "candidates" + name, partial(tree.candidates, 1, X, y)
        yield "split" + name, partial(tree.split, 1, X, y, 0)
        yield "grow" + name, partial(tree.grow, 1, X, y)
        yield "collapse" + name, partial(tree.collapse, 1)
    yield "stability", partial(ten.stability, X, y)
    yield "shap_explanation", partial(ten.shap_explanation, X)
    ten.save("ten.hb")
    full.save("full.hb")


def jobs(n_rows):
    table = make_table(n_rows)
    table.to_csv("table.csv", index=False)
    y = table.pop("event")
    numbers = table.iloc[:, :8].to_numpy()
    for form, X in [("array", numbers), ("DataFrame", table.drop(columns="customer"))]:
        for name, job in library_jobs(X, y):
            yield f"{form}: {name}", job
    yield "Model.load, full tree", partial(hb.Model.load, "full.hb")
    yield "convert, full tree", partial(hb.convert, DecisionTreeClassifier(max_features=1).fit(numbers, y))
    for command in COMMANDS:
        yield f"hornbeam {command}", partial(run_command, command)


def run_command(command):
    result = CliRunner().invoke(hornbeam, command, catch_exceptions=False)
    if result.exit_code:
        raise RuntimeError(result.output)


def cpu_seconds(job):
    start = time.process_time()
    job()
    return time.process_time() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[2_000, 20_000, 200_000])
    parser.add_argument("texts", nargs="*")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    times = {}
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for n_rows in arguments.rows:
            for name, job in jobs(n_rows):
                if not arguments.texts or any(text in name for text in arguments.texts):
                    times.setdefault(name, []).append(min(cpu_seconds(job), cpu_seconds(job)))
    print(f"{'rows':72}", *(f"{n_rows:9,}" for n_rows in arguments.rows), "growth")
    for name, seconds in times.items():
        per_row = np.divide(seconds, arguments.rows)
        growth = [f"{later / earlier:6.2f}" for earlier, later in itertools.pairwise(per_row)][-1:]
        print(f"{name:72}", *(f"{1000 * taken:9,.0f}" for taken in seconds), *growth)


if __name__ == "__main__":
    main()
