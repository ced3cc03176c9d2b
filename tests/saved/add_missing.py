"""Save a model of each kind that has none here yet, with its predictions: python tests/saved/add_missing.py

Never replace one. They stand for the files that users already have.
"""

import json
from pathlib import Path

import hornbeam as hb
from hornbeam.parameters.catalogue import ESTIMATORS

HERE = Path(__file__).parent
_SMALL = {"n_estimators": 3, "max_depth": 3, "effort": "quick", "random_state": 0}


def answers(model):
    """What a model says about some rows that have gaps and a new category."""
    rows = hb.read_table(HERE / "rows.csv")
    methods = [name for name in ("predict", "predict_proba", "predict_interval") if hasattr(model, name)]
    return {name: getattr(model, name)(rows).tolist() for name in methods}


def add(name):
    target = "species" if name.endswith("Classifier") else "body_mass_g"
    table = hb.read_table(HERE.parents[1] / "examples" / "penguins.csv").drop_nulls(target)[::3]
    model = getattr(hb, name)()
    model.set_params(**{key: value for key, value in _SMALL.items() if hasattr(model, key)})
    model.fit(table.drop(target), table[target]).save(HERE / f"{name}.model")
    (HERE / f"{name}.json").write_text(json.dumps(answers(model)) + "\n")


if __name__ == "__main__":
    for name in ESTIMATORS:
        if not (HERE / f"{name}.model").exists():
            add(name)
            print("Added", name)
