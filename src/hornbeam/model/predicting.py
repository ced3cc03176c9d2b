"""The methods of `Model` that predict. `serve` does the work."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from hornbeam.data.alignment import refuse_misaligned
from hornbeam.data.offsets import read_offset
from hornbeam.data.table import Table
from hornbeam.data.targets import one_or_list
from hornbeam.runtime.arrays import Floats
from hornbeam.runtime.errors import InputWarning, Phrase, warn_caller

if TYPE_CHECKING:
    from hornbeam.model.model import Model


def predict(model: "Model", X: Any, *, offset: Any = None, n_jobs: int | None = None) -> NDArray[Any]:
    """The label or number for each row of X. A table's columns are matched by name."""
    if offset is not None or model.fitted_with_offset:
        return model.decide(predict_values(model, X, offset, n_jobs))
    return model.predictor.predict(model.read(X, n_jobs), n_jobs)


def predict_proba(model: "Model", X: Any, *, offset: Any = None, n_jobs: int | None = None) -> Floats:
    """Each class's probability for each row, in the order of `classes_`. Several outputs give a list."""
    _require_classes(model)
    return one_or_list(model.outputs.split(predict_values(model, X, offset, n_jobs)))


def predict_values(model: "Model", X: Any, offset: Any = None, n_jobs: int | None = None) -> np.ndarray:
    """(rows, slots): probabilities or numbers, before any class is chosen."""
    if offset is None and not model.fitted_with_offset:
        return model.predictor.values(model.read(X, n_jobs), n_jobs)
    return model.ensemble.link.apply(_scores(model, X, offset, n_jobs))


def _scores(model: "Model", X: Any, offset: Any, n_jobs: int | None) -> np.ndarray:
    scores = model.predictor.scores(model.read(X, n_jobs), n_jobs)
    offsets = read_given_offset(model, offset, X, len(scores))
    return scores if offsets is None else scores + offsets


def offset_or_zero(model: "Model", offset: Any) -> Any:
    """The offset that a caller gave. If the fit had one and the caller gave none, it is 0, with a warning."""
    if offset is None and model.fitted_with_offset:
        warn_caller(
            InputWarning(
                "This model was fitted with an offset, which is taken as 0 where none is given.{advice}",
                advice=Phrase(" Give `offset`, or `offset=0` to leave it out with no warning.", ""),
            )
        )
        return 0
    if offset is not None and not model.ensemble.steps:
        raise ValueError("Only gradient boosting takes an offset.")
    return offset


def read_given_offset(model: "Model", offset: Any, X: Any, n_rows: int) -> np.ndarray | None:
    """(rows, scores): what to add to the raw scores of X, if anything."""
    if (offset := offset_or_zero(model, offset)) is None:
        return None
    refuse_misaligned(X, offset=offset)
    return read_offset(offset, n_rows, len(model.ensemble.base))


def predict_one(model: "Model", row: Any, *, offset: Any = None) -> Any:
    """The prediction for one row, given as a dict or a sequence, with the least overhead."""
    if offset is not None or model.fitted_with_offset:
        return model.decide(_values_of_one(model, row, offset)).tolist()[0]
    return model.predictor.predict_one(row)


def predict_proba_one(model: "Model", row: Any, *, offset: Any = None) -> dict[Any, float]:
    """Each class's probability for one row, as a dict by class. Several outputs give a list."""
    _require_classes(model)
    if offset is not None or model.fitted_with_offset:
        values = iter(_values_of_one(model, row, offset)[0].tolist())
    else:
        values = iter(model.predictor.values_of_one(row))
    return one_or_list([dict(zip(labels, values, strict=False)) for labels in model.predictor.labels])


def _values_of_one(model: "Model", row: Any, offset: Any) -> np.ndarray:
    table = Table(model.schema, 1, model.predictor.row_encoder.encode(row)[None])
    return predict_values(model, table, offset_of_one(offset))


def offset_of_one(offset: Any) -> np.ndarray | None:
    """One row's number, or its number for each score, as the offset of a table of that row."""
    return None if offset is None else np.reshape(offset, (1, -1))


def _require_classes(model: "Model") -> None:
    if not model.outputs.classes:
        raise ValueError("This model predicts numbers, so it has no probabilities. Use predict.")


def decision_function(model: "Model", X: Any, *, offset: Any = None, n_jobs: int | None = None) -> Floats:
    """A score for each row and class. With two classes, one score: above zero for the second."""
    return model.as_shown(_scores(model, X, offset, n_jobs))


def predict_quantiles(model: "Model", X: Any, q: Any, *, n_jobs: int | None = None) -> Floats:
    """Quantiles of the target for each row: (rows, len(q)), or (rows,) if `q` is one number."""
    from hornbeam.serve.quantiles import predict_quantiles

    return predict_quantiles(model, model.read(X, n_jobs), q, n_jobs)


def predict_interval(model: "Model", X: Any, coverage: float = 0.9, *, n_jobs: int | None = None) -> Floats:
    """(rows, 2): the central interval that is estimated to hold a row's target with this probability."""
    if not 0 < coverage < 1:
        raise ValueError(f"coverage must lie between 0 and 1, not {coverage!r}.")
    return model.predict_quantiles(X, [(1 - coverage) / 2, (1 + coverage) / 2], n_jobs=n_jobs)


def apply(model: "Model", X: Any, *, n_jobs: int | None = None) -> NDArray[np.intp]:
    """(rows, trees): the id of the node that each row ends in."""
    leaves = model.predictor.leaves(model.read(X, n_jobs), n_jobs)
    for index, tree in enumerate(model.ensemble.trees):
        leaves[:, index] = tree.ids.take(leaves[:, index])
    return leaves
