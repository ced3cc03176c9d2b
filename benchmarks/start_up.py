"""New processes, from start to end. Run it after `pip install .`, since an editable install has no kernels yet."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import lightgbm
import numpy as np

import hornbeam as hb

PENGUINS = str(Path(__file__).parents[1] / "examples" / "penguins.csv")
SKLEARN_TREE = """
from sklearn.datasets import load_iris
from sklearn.tree import DecisionTreeClassifier
DecisionTreeClassifier().fit(*load_iris(return_X_y=True))
"""
FIRST_SCRIPT = f"""
import hornbeam as hb
penguins = hb.read_table({PENGUINS!r})
X, y = penguins.drop("species"), penguins["species"]
hb.CARTClassifier().fit(X, y).save("tree.hb")
hb.load("tree.hb").predict(X)
boosting = hb.GradientBoostingClassifier().fit(X, y)
boosting.predict(X)
boosting.shap_values(X)
"""
OUR_ROW = "import hornbeam as hb; hb.Model.load('boosting.hb').predict_proba_one([0.1] * 10)"
LIGHTGBMS_ROW = """
import sys  # It imports these if they are installed, which a bare LightGBM would not.
sys.modules |= dict.fromkeys(["cffi", "dask", "graphviz", "matplotlib", "pandas", "polars", "pyarrow", "sklearn"])
import lightgbm, numpy as np
lightgbm.Booster(model_file="boosting.txt").predict(np.full((1, 10), 0.1))
"""
PROCESSES = {
    "hornbeam fit": ["-m", "hornbeam", "fit", PENGUINS, "--target", "species"],
    "a tree in scikit-learn": ["-c", SKLEARN_TREE],
    "a first script": ["-c", FIRST_SCRIPT],
    "load and score a row": ["-c", OUR_ROW],
    "the same in LightGBM": ["-c", LIGHTGBMS_ROW],
}


def seconds(arguments, folder):
    environment = os.environ | {"NUMBA_CACHE_DIR": folder, "XDG_CACHE_HOME": folder}
    start = time.perf_counter()
    subprocess.run([sys.executable, *arguments], cwd=folder, env=environment, check=True, capture_output=True)
    return time.perf_counter() - start


def run():
    random = np.random.default_rng(0)
    X = random.normal(size=(5000, 10))
    y = X[:, 0] + random.normal(size=len(X)) > 0
    with tempfile.TemporaryDirectory() as folder:
        ours = hb.GradientBoostingClassifier(n_estimators=100, max_leaf_nodes=31).fit(X, y)
        ours.save(Path(folder, "boosting.hb"))
        lightgbm.LGBMClassifier(verbose=-1).fit(X, y).booster_.save_model(Path(folder, "boosting.txt"))
        for name, arguments in PROCESSES.items():
            first, *later = (seconds(arguments, folder) for _ in range(3))
            print(f"{name:24} first {first:5.2f} s, later {min(later):5.2f} s")
