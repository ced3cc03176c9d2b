"""Fitting and predicting on Dask collections, with the current `Client`.

Words used throughout:

partition  One of a collection's pieces. A row's *position* counts through all of them in order.
block      Some rows of one partition, as codes. Which blocks there are does not depend on the workers.
shard      The blocks that one thread of a worker keeps, with what the fit needs to know of each row.
driver     The process that called `fit`. It searches the shards' sums for splits, and holds no large table.

Sums over blocks are exact, as integers or fractions. So the model does not depend on who holds which.
"""

import importlib
from typing import TYPE_CHECKING, Any

from hornbeam.runtime.extras import import_extra

if TYPE_CHECKING:
    from hornbeam.dask.fitting import fit as fit
    from hornbeam.dask.scoring import predict as predict
    from hornbeam.dask.scoring import predict_proba as predict_proba

import_extra("distributed", "dask", "A cluster")

# Names load on first use: `fit` brings in scikit-learn, which would only take up a worker's memory.
_HOMES = {"fit": "fitting", "predict": "scoring", "predict_proba": "scoring"}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'hornbeam.dask' has no attribute {name!r}")
    return getattr(importlib.import_module(f"hornbeam.dask.{_HOMES[name]}"), name)
