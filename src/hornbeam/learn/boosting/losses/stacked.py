"""One model for several outputs, or for several quantiles."""

import numpy as np

from hornbeam.learn.boosting.losses.base import Loss
from hornbeam.model.ensemble import Link


class Stacked(Loss):
    """The mean of some losses on the same rows, each of which has one score to itself."""

    def __init__(self, parts: list[Loss], link: Link) -> None:
        super().__init__(parts[0].y, parts[0].weights)
        self._parts = parts
        self.link = link
        self.n_scores = len(parts)
        self.scale = max(part.scale for part in parts)

    def check_targets(self, fitting: bool) -> None:
        for part in self._parts:
            part.check_targets(fitting)

    def best_constant(self) -> np.ndarray:
        return np.concatenate([part.best_constant() for part in self._parts])

    def best_constant_beside(self, offset: np.ndarray) -> np.ndarray:
        return np.concatenate(
            [part.best_constant_beside(offset[i, None]) for i, part in enumerate(self._parts)]
        )

    def move_to(self, scores: np.ndarray) -> float:
        return sum(part.move_to(scores[i, None]) for i, part in enumerate(self._parts)) / self.n_scores

    def derive(self, score: int, weights: np.ndarray, gradients: np.ndarray, hessians: np.ndarray) -> None:
        part = self._parts[score]
        to_common_scale = self.scale / part.scale
        part.derive(0, weights if to_common_scale == 1 else weights * to_common_scale, gradients, hessians)

    def leaf_steps(
        self, score: int, newton_steps: np.ndarray, leaves: np.ndarray, weights: np.ndarray, rate: float
    ) -> np.ndarray:
        return self._parts[score].leaf_steps(0, newton_steps, leaves, weights, rate)
