"""The offset of a fit, from the user's own and from an exposure."""

import numpy as np
from numpy.typing import ArrayLike

from hornbeam.data.offsets import read_exposure, read_offset
from hornbeam.data.targets import Targets
from hornbeam.learn.boosting.losses.choice import make_loss
from hornbeam.learn.settings import BoostingSettings
from hornbeam.runtime.errors import InputError


def total_offset(
    offset: ArrayLike | None,
    exposure: ArrayLike | None,
    targets: Targets,
    settings: BoostingSettings,
    suffix: str = "",
) -> np.ndarray | None:
    """(rows, scores), or None without either. `suffix` completes their names in errors."""
    if offset is None and exposure is None:
        return None
    n_rows = len(targets.y)
    n_scores = make_loss(settings.loss, targets, settings).n_scores
    total = read_offset(0.0 if offset is None else offset, n_rows, n_scores, "offset" + suffix)
    if exposure is None:
        return total
    if settings.loss != "poisson":
        raise InputError("{exposure} needs {loss=}. For another loss, give an {offset}.", loss="poisson")
    return total + np.log(read_exposure(exposure, n_rows, "exposure" + suffix))[:, None]
