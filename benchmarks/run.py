"""Hornbeam beside its peers. Run it on a quiet machine; all parts take about half an hour."""

import argparse
import importlib
import warnings

import footprint
import speed
import tables
from contenders import COMPARISONS

OTHER_PARTS = {
    "memory": lambda _: footprint.memory(),
    "start-up": lambda _: footprint.start_up(),
    "one-row": footprint.forest_extras,
    "path": lambda _: footprint.pruning_path(),
    "shap": lambda loaded: importlib.import_module("shap_speed").run(loaded),
    "command-line": lambda _: importlib.import_module("command_line").run(),
}


def main():
    parts = [*COMPARISONS, *OTHER_PARTS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "parts", nargs="*", metavar="PART", help=f"Any of {', '.join(parts)}. By default all."
    )
    parser.add_argument("--tables", metavar="FOLDER", help="Add its Parquet files, with the target last.")
    parser.add_argument("--only", nargs="+", metavar="TABLE", help="Use just these tables.")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(parts):
        parser.error(f"no such part: {', '.join(unknown)}")
    warnings.simplefilter("ignore")
    loaded = [
        tables.load(name, arguments.tables) for name in arguments.only or tables.names(arguments.tables)
    ]
    # On a million rows the peers' ensembles take many minutes.
    smaller = [table for table in loaded if arguments.only or table.n_train < 1_000_000]
    for part in arguments.parts or parts:
        if part in COMPARISONS:
            speed.run(part, loaded if part in ("tree", "boosting") else smaller)
        else:
            OTHER_PARTS[part](smaller)


if __name__ == "__main__":
    main()
