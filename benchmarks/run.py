"""Hornbeam beside its peers. Run it on a quiet machine; all parts take about forty minutes."""

import argparse
import functools
import importlib
import os
import time
import warnings
from pathlib import Path

import contenders
import footprint
import joblib
import pandas as pd
import scaling
import speed
import tables
import threadpoolctl
import wide


def _tables(arguments, largest=False):
    """On a million rows the peers' ensembles take many minutes, so most parts leave that table out."""
    loaded = (
        tables.load(name, arguments.tables) for name in arguments.only or tables.names(arguments.tables)
    )
    return (table for table in loaded if largest or arguments.only or table.n_train < 1_000_000)


def _compare(name, arguments):
    loaded = _tables(arguments, largest=name in ("tree", "boosting"))
    return speed.run(name, loaded, arguments.untuned, arguments.without)


# A part may return rows for --output.
PARTS = {
    **{name: functools.partial(_compare, name) for name in contenders.COMPARISONS},
    "wide": lambda arguments: wide.run(arguments.only, arguments.operations, arguments.scale),
    "scaling": lambda arguments: scaling.run(arguments.operations, arguments.scale),
    "cores": lambda arguments: importlib.import_module("cores").run(arguments.operations, arguments.scale),
    "memory": lambda _: footprint.memory(),
    "start-up": lambda _: importlib.import_module("start_up").run(),
    "one-row": lambda arguments: footprint.forest_extras(_tables(arguments)),
    "path": lambda _: footprint.pruning_path(),
    "converted": lambda arguments: importlib.import_module("converted").run(arguments.only),
    "shap": lambda arguments: importlib.import_module("shap_speed").run(arguments.only),
    "accuracy": lambda arguments: importlib.import_module("accuracy").run(_tables(arguments)),
    "exports": lambda _: importlib.import_module("exports").run(),
    "command-line": lambda _: importlib.import_module("command_line").run(),
    "cluster": lambda _: importlib.import_module("cluster").run(),
}


def _arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("parts", nargs="*", metavar="PART", help=f"Any of {', '.join(PARTS)}. By default all.")
    add("--tables", nargs="+", metavar="FOLDER", help="Add their Parquet files, with the target last.")
    add("--untuned", nargs="+", default=(), metavar="TABLE", help="Give these a mean of their own.")
    add("--without", nargs="+", default=(), metavar="PEER", help="Leave these out, such as ydf.")
    add(
        "--only",
        nargs="+",
        metavar="TABLE",
        help="Use just these tables. wide runs 5000000-rows only if named.",
    )
    add(
        "--operations",
        nargs="+",
        metavar="PATTERN",
        help="In wide, scaling and cores, just these, such as 'fit-*'.",
    )
    add("--scale", type=float, default=1.0, help="In those three, multiply the rows by this.")
    add("--cpu", action="store_true", help="Use one thread and count CPU time, which suits a busy machine.")
    add("--output", type=Path, metavar="FILE", help="Save the ratios as .json or .csv, for chart.py.")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(unknown)}")
    if arguments.output and arguments.output.suffix not in (".json", ".csv"):
        parser.error("--output must end in .json or .csv")
    return arguments


def main():
    arguments = _arguments()
    warnings.simplefilter("ignore")
    if arguments.cpu:
        contenders.THREADS, speed.clock = 1, time.process_time
    os.environ |= dict.fromkeys(["OMP_NUM_THREADS", "POLARS_MAX_THREADS"], str(contenders.THREADS))
    threadpoolctl.threadpool_limits(contenders.THREADS)
    joblib.parallel_config("threading")  # In processes, scikit-learn's bagging fails on missing values.
    rows = pd.DataFrame([row for part in arguments.parts or PARTS for row in PARTS[part](arguments) or []])
    if arguments.output and arguments.output.suffix == ".csv":
        rows.to_csv(arguments.output, index=False)
    elif arguments.output:
        rows.to_json(arguments.output, orient="records", indent=1)


if __name__ == "__main__":
    main()
