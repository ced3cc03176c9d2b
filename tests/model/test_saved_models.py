"""Files that earlier versions saved still open, and predict the same. saved/add_missing.py adds a new kind's."""

import json

import numpy as np
import pytest
from kinds import every_kind
from saved.add_missing import HERE, answers

import hornbeam as hb


@every_kind
def test_an_earlier_file_predicts_as_it_did(name):
    model, expected = hb.load(HERE / f"{name}.model"), json.loads((HERE / f"{name}.json").read_text())
    assert type(model).__name__ == name
    for method, values in expected.items():
        found, saved = np.array(answers(model)[method]), np.array(values)
        assert (
            found.tolist() == values if saved.dtype.kind == "U" else found == pytest.approx(saved, rel=1e-12)
        )
