"""`hornbeam fit --model tree` and `predict` against pandas and scikit-learn scripts, as whole processes.

python benchmarks/command_line.py
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

PEER_FIT = """
import pickle
import pandas as pd
from sklearn.preprocessing import OrdinalEncoder
from sklearn.tree import DecisionTreeClassifier

X = pd.read_csv("table.csv")
y, text = X.pop("y"), list(X.select_dtypes(exclude="number"))
encoder = OrdinalEncoder()
X[text] = encoder.fit_transform(X[text])
with open("model.pickle", "wb") as file:
    pickle.dump((text, encoder, DecisionTreeClassifier(random_state=0).fit(X, y)), file)
"""
PEER_PREDICT = """
import pickle
import pandas as pd

with open("model.pickle", "rb") as file:
    text, encoder, tree = pickle.load(file)
X = pd.read_csv("table.csv")[tree.feature_names_in_]
X[text] = encoder.transform(X[text])
pd.DataFrame({"prediction": tree.predict(X)}).to_csv("peer.csv", index=False)
"""
RACES = {
    "fit": ("fit table.csv --target y --model tree -o model.hb", PEER_FIT),
    "predict": ("predict model.hb table.csv -o ours.csv", PEER_PREDICT),
}


def write_table(path, n_rows):
    """12 columns of decimals, 4 of integers and 3 of text, and two noisy classes."""
    random = np.random.default_rng(0)
    x = random.normal(size=(12, n_rows)).round(4)
    counts, levels = random.integers(100, size=(4, n_rows)), random.integers(12, size=(3, n_rows))
    signal = x[0] + x[1] * x[2] + counts[0] / 50 + levels[0] % 3 + random.normal(size=n_rows)
    columns = {f"x{place}": values for place, values in enumerate(x)}
    columns |= {f"n{place}": values for place, values in enumerate(counts)}
    columns |= {f"c{place}": "level" + pl.Series(codes).cast(pl.String) for place, codes in enumerate(levels)}
    pl.DataFrame(columns | {"y": np.where(signal > 2, "yes", "no")}).write_csv(path)


def seconds(arguments, folder):
    """The least of up to five runs, or of as many as start within ten seconds."""
    times = []
    while len(times) < 5 and sum(times) < 10:
        start = time.perf_counter()
        subprocess.run([sys.executable, *arguments], cwd=folder, check=True, capture_output=True)
        times.append(time.perf_counter() - start)
    return min(times)


def run(n_rows=1_000_000):
    with tempfile.TemporaryDirectory() as folder:
        write_table(table := Path(folder, "table.csv"), n_rows)
        print(f"{n_rows:,} rows, {table.stat().st_size / 1e6:.0f} MB")
        subprocess.run([sys.executable, "-m", "hornbeam", "warmup"], check=True, capture_output=True)
        for name, (command, script) in RACES.items():
            ours = seconds(["-m", "hornbeam", *command.split()], folder)
            peer = seconds(["-c", script], folder)
            print(
                f"{name:8} Hornbeam {ours:5.2f} s   pandas and scikit-learn {peer:5.2f} s   {peer / ours:.1f}x"
            )


if __name__ == "__main__":
    run()
