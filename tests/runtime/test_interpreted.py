"""With NUMBA_DISABLE_JIT=1, kernels run as plain Python and give the same answers."""

import io
import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from kinds import make, mixed_table, outputs

import hornbeam as hb
from hornbeam.runtime.jit import kernel
from hornbeam.runtime.kernels.interpreter import interpret


def answers(name, n_rows, parameters):
    X, y = mixed_table(n_rows)
    make(name, max_depth=2, **parameters).fit(X, y > 0).save(file := io.BytesIO())
    loaded = hb.load(io.BytesIO(file.getvalue()))
    return outputs(loaded, X), loaded.shap_values(X[:2])


@pytest.mark.parametrize(
    "case",
    [
        ("CARTClassifier", 60, {"cv": 2}),
        ("C45Classifier", 60, {}),
        ("ExtraTreesRegressor", 60, {"n_estimators": 2, "n_jobs": 2}),
        ("GradientBoostingClassifier", 1200, {"n_estimators": 2}),
        ("DecisionTreeRegressor", 2500, {}),
    ],
    ids=lambda case: case[0],
)
def test_a_model_is_the_same_without_compiling(case):
    code = f"""
import pickle, sys, test_interpreted
pickle.dump(test_interpreted.answers(*{case}), sys.stdout.buffer)
assert not {{"numba", "llvmlite"}} & set(sys.modules)
"""
    here = Path(__file__).parent
    paths = os.pathsep.join(map(str, [here, here.parent, Path(hb.__file__).parents[1]]))
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1", "PYTHONPATH": paths}
    done = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    for interpreted, compiled in zip(pickle.loads(done.stdout), answers(*case), strict=True):
        np.testing.assert_allclose(interpreted, compiled, rtol=1e-12)


def test_integers_widen_and_wrap_as_they_do_when_compiled():
    def work(small, large):
        small[1] = small[0] + 300
        return small[0] * 1000, large[0] * large[0], large[0] - 1, large[0] >> 63, small[1]

    results = [
        run(work)(np.array([200, 0], np.uint8), np.array([2**63 + 3], np.uint64))
        for run in (kernel, interpret)
    ]
    assert results[0] == results[1] == (200_000, 9, -(2**63) + 2, 1, 244)
