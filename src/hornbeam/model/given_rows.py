"""The rows that a segment table, a picture or a report is asked to show."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from hornbeam.data.alignment import refuse_misaligned
from hornbeam.data.offsets import read_exposure
from hornbeam.data.table import Table
from hornbeam.data.targets import Outputs, read_targets
from hornbeam.runtime.errors import InputError

if TYPE_CHECKING:
    from hornbeam.model.model import Model


class GivenRows(NamedTuple):
    table: Table
    y: np.ndarray | None
    """(rows, outputs): numbers or class slots. A class that the model lacks is -1."""
    exposure: np.ndarray | None
    offset: Any = None
    """As it was given, for `predict_values`."""


def read_given_rows(model: "Model", X: Any, y: Any, exposure: Any, offset: Any = None) -> GivenRows | None:
    if X is None:
        if y is not None or exposure is not None:
            raise ValueError(f"{'exposure' if y is None else 'y'} was given without X.")
        return None
    refuse_misaligned(X, y=y, exposure=exposure, offset=offset)
    table = model.read(X)
    if not table.n_rows:
        raise InputError("{X} has no rows.")
    if y is None:
        return GivenRows(table, None, None)
    targets = read_targets(y, None, table.n_rows, bool(model.outputs.classes)).under(target_outputs(model))
    by_output = targets.y.repeat(len(model.quantile_levels) or 1, axis=1)
    return GivenRows(table, by_output, read_given_exposure(model, exposure, table.n_rows), offset)


def target_outputs(model: "Model") -> Outputs:
    """The columns of y. They are the model's outputs, unless those are quantiles, named like `price_q0.9`."""
    if not model.quantile_levels:
        return model.outputs
    return Outputs((str(model.outputs.names[0]).rpartition("_q")[0] or None,))


def needs_exposure(model: "Model") -> bool:
    """Whether it predicts a rate for one unit of exposure."""
    boosted = model.objective is not None and model.objective.per_exposure
    return boosted or model.ensemble.trees[0].exposure is not None


def read_given_exposure(model: "Model", exposure: Any, n_rows: int) -> np.ndarray | None:
    if exposure is None:
        if needs_exposure(model):
            raise InputError("This model predicts a rate, so the counts in {y} need their {exposure}.")
        return None
    if not model.predicts_counts:
        raise InputError("{exposure} is for a model of Poisson rates, which this is not.")
    return read_exposure(exposure, n_rows)
