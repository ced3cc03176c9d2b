"""The reference data that lies beside a developer's checkout. Tests that need it skip where it is absent."""

import json
from pathlib import Path

import pandas as pd
import pytest

DATA = Path(__file__).parents[2] / "shared" / "data"
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="the reference data folder is absent")


def load(name):
    """X and y of a data set, with its nominal columns and classes as text."""
    about = pd.read_csv(DATA / "index.csv", keep_default_na=False).set_index("name").loc[name]
    if about.folder == "big":
        table = pd.read_parquet(DATA / "big" / f"{name}.parquet")
    else:
        text = [*filter(None, about.nominal.split("|")), *[about.target] * (about.task == "classification")]
        path = DATA / "small" / f"{name}.csv"
        table = pd.read_csv(path, keep_default_na=False, na_values=[""], dtype=dict.fromkeys(text, str))
    return table.iloc[:, :-1], table.iloc[:, -1]


def reference(path):
    return json.loads((DATA / "reference" / path).read_text())
