"""`read_table` against Polars' own reader, on clean files of many shapes.

python benchmarks/reading.py

Polars has its defaults, except that it looks for keys in every line of JSON, as `read_table` does.
"""

import functools
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

import hornbeam as hb

WORDS = np.array(["north", "south", "east", "west", "São Paulo"])
STREETS = np.array([" Main St", " Oak Ave, Flat 2", " Königstraße"])
MAKERS = {
    "fractions": lambda rng, n: pl.Series(rng.normal(size=n).round(4)),
    "integers": lambda rng, n: pl.Series(rng.integers(0, 256, n)),
    "words": lambda rng, n: pl.Series(WORDS[rng.integers(0, len(WORDS), n)]),
    "booleans": lambda rng, n: pl.Series(rng.random(n) < 0.5),
    "gaps": lambda rng, n: pl.Series(
        np.where(rng.random(n) < 0.1, np.nan, rng.random(n).round(3)), nan_to_null=True
    ),
    "ids": lambda rng, n: "user-" + pl.Series(rng.permutation(n)).cast(pl.String),
    "addresses": lambda rng, n: (
        pl.Series(rng.integers(1, 9999, n)).cast(pl.String)
        + pl.Series(STREETS[rng.integers(0, len(STREETS), n)])
    ),
    "dates": lambda rng, n: pl.Series(rng.integers(15_000, 20_000, n)).cast(pl.Date),
}
MIXED = "fractions integers words gaps booleans"
CASES = [
    (3, 300, "fractions", "csv"),
    (150, 5, MIXED, "csv"),
    (1_000, 785, "integers", "csv"),
    (1_000, 785, MIXED, "csv"),
    (100, 20_000, "fractions", "csv"),
    (100, 20_000, "words", "csv"),
    (1_000_000, 10, "fractions", "csv"),
    (1_000_000, 10, "integers", "csv"),
    (1_000_000, 10, "words", "csv"),
    (1_000_000, 10, MIXED + " ids dates", "csv"),
    (1_000_000, 4, "addresses fractions integers words", "csv"),
    (1_000_000, 10, MIXED, "quoted"),
    (1_000_000, 10, MIXED, "parquet"),
    (200_000, 10, MIXED, "jsonl"),
]
FORMATS = {
    "csv": (pl.DataFrame.write_csv, pl.read_csv),
    "quoted": (functools.partial(pl.DataFrame.write_csv, quote_style="non_numeric"), pl.read_csv),
    "parquet": (pl.DataFrame.write_parquet, pl.read_parquet),
    "jsonl": (pl.DataFrame.write_ndjson, functools.partial(pl.read_ndjson, infer_schema_length=None)),
}
RUNS = 3


def make_table(n_rows, n_columns, kinds):
    rng = np.random.default_rng(0)
    makers = [MAKERS[kind] for kind in kinds.split()]
    return pl.DataFrame({f"x{place}": makers[place % len(makers)](rng, n_rows) for place in range(n_columns)})


def best_seconds(read, path):
    times = []
    for _ in range(RUNS):
        start = time.perf_counter()
        read(path)
        times.append(time.perf_counter() - start)
    return min(times)


def main():
    print(
        "| Rows | Columns | Holding | Format | Polars, ms | `read_table`, ms | Ratio |\n" + "| --- " * 7 + "|"
    )
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table")
        for n_rows, n_columns, kinds, form in CASES:
            write, read = FORMATS[form]
            table = make_table(n_rows, n_columns, kinds)
            write(table, path)
            if not hb.read_table(path).equals(table):
                raise SystemExit(f"The table of {kinds} was misread.")
            theirs = best_seconds(read, path)
            ours = best_seconds(hb.read_table, path)
            print(
                f"| {n_rows:,} | {n_columns:,} | {kinds.replace(' ', ', ')} | {form} "
                f"| {1000 * theirs:,.1f} | {1000 * ours:,.1f} | {ours / theirs:.1f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
