"""Fitting and predicting on Dask collections, with the current `Client`.

Words used throughout:

partition  One of a collection's pieces. A row's *position* counts through all of them in order.
block      Some rows of one partition, as codes. Which blocks there are does not depend on the workers.
share      The blocks that one thread of a worker keeps, with what the fit needs to know of each row.
driver     The process that called `fit`. It searches the shares' sums for splits, and holds no table.

Sums over blocks are exact, as integers or fractions. So the model does not depend on who holds which.
"""

from hornbeam.runtime.extras import import_extra

import_extra("distributed", "dask", "A cluster")

from hornbeam.dask.fitting import fit  # noqa: E402
from hornbeam.dask.scoring import predict, predict_proba  # noqa: E402

__all__ = ["fit", "predict", "predict_proba"]
