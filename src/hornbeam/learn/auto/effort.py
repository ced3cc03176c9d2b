"""How much is tried, for a table of some size."""

from typing import NamedTuple

import numpy as np

from hornbeam.data.targets import Targets
from hornbeam.learn.auto.shapes import CAUTIOUS, DEEP, SYMMETRIC, Shape

N_FOLDS = 5
_LARGE = 200_000  # Rows.
_SMALL = 4_000  # Fewer rows bear out fewer trees.
_FEWEST_TREES = 30


class Effort(NamedTuple):
    shapes: tuple[Shape, ...]
    enough_rows: int
    """Folds are tried until they have held out so many, or all."""
    haste: float
    """Multiplies the shapes' learning rates."""
    most_rounds: int
    """Of a trial."""
    n_trees: int
    """For all the members of the model together, unless they need more at the rates of their trials."""
    most_slowing: float
    """How many times lower than its trial's a member's learning rate may be."""


EFFORTS = {
    "normal": Effort(
        (SYMMETRIC, DEEP, CAUTIOUS), 3_500, haste=1.0, most_rounds=700, n_trees=1800, most_slowing=6
    ),
    "quick": Effort((SYMMETRIC, DEEP), 600, haste=1.6, most_rounds=250, n_trees=400, most_slowing=3),
}


def choose_effort(name: str, n_rows: int) -> Effort:
    effort = EFFORTS[name]
    if n_rows > _LARGE:
        return effort._replace(
            shapes=effort.shapes[:2], haste=1.3 * effort.haste, n_trees=effort.n_trees * 2 // 3
        )
    share = min(n_rows / _SMALL, 1)
    return effort._replace(
        most_rounds=min(effort.most_rounds, _FEWEST_TREES + n_rows // 2),
        n_trees=min(effort.n_trees, _FEWEST_TREES + round(share * effort.n_trees)),
    )


def count_folds(effort: Effort, targets: Targets) -> int:
    """Rows tell less where nearly all are of one class."""
    worth = float(len(targets.y))
    if targets.outputs.classes:
        n_commonest = np.bincount(targets.y[:, 0].astype(np.intp)).max()
        worth = min(worth, 3 * (worth - n_commonest) + 1)
    return min(max(int(N_FOLDS * effort.enough_rows / worth), 1), N_FOLDS)
