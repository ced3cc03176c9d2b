"""Following the loss on held-out rows, round by round."""

import numpy as np

from hornbeam.data.table import Table
from hornbeam.data.targets import Targets
from hornbeam.learn.boosting.losses import Loss
from hornbeam.model.model import Model
from hornbeam.serve.predictor import Predictor


def choose_held_out(targets: Targets, share: float, seed: int) -> np.ndarray:
    """Every so many rows in order of the target, so that each class gives its share and keeps a row."""
    order = np.random.default_rng(seed).permutation(targets.rows)
    order = order[np.argsort(targets.y[order, 0], kind="stable")]
    chosen = np.diff(np.floor(np.arange(len(order) + 1) * share + 0.5)) > 0
    chosen[np.unique(targets.y[order, 0], return_index=True)[1] if targets.outputs.classes else 0] = False
    if not chosen.any():
        raise ValueError(f"validation_fraction={share} of {len(order)} rows leaves none to test on.")
    return np.sort(order[chosen])


class Validation:
    """The held-out loss after each round, in `curve`, and where it was least."""

    def __init__(self, curve: list[float], least: float, tolerance: float) -> None:
        self.curve, self.best_round, self._least, self._tolerance = curve, len(curve), least, tolerance

    def add_round(self, added: Model) -> None:
        self.curve.append(self._loss_after(added))
        if not self.best_round or self.curve[-1] < self._least * (1 - self._tolerance):
            self.best_round, self._least = len(self.curve), self.curve[-1]

    @property
    def rounds_since_best(self) -> int:
        return len(self.curve) - self.best_round

    def _loss_after(self, added: Model) -> float:
        raise NotImplementedError


class TableValidation(Validation):
    """Starts from the held-out rows' `scores` after the rounds whose losses are in `curve`."""

    def __init__(
        self, table: Table, loss: Loss, scores: np.ndarray, curve: list[float], tolerance: float
    ) -> None:
        super().__init__(curve, loss.move_to(scores) if curve else np.inf, tolerance)
        self._table, self._loss, self._scores = table, loss, scores

    def _loss_after(self, added: Model) -> float:
        self._scores += Predictor(added).scores(self._table, 1).T
        return self._loss.move_to(self._scores)
