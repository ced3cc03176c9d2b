"""One round of gradient boosting, on rows in memory."""

import contextlib
from collections.abc import Iterator

import numpy as np

from hornbeam.learn.boosting.growers import Grower
from hornbeam.learn.boosting.leaf_sums import leaf_sums
from hornbeam.learn.boosting.losses.base import Loss
from hornbeam.learn.forest.sampling import ROW_DRAWS, Sampler
from hornbeam.learn.settings import BoostingSettings
from hornbeam.model.tree import Tree
from hornbeam.runtime.row_passes import row_pass
from hornbeam.runtime.threads import thread_map


class Booster:
    """Adds trees to `scores`, which are (scores, rows). Rows of no weight get their steps too."""

    mean_loss: float

    def __init__(
        self,
        growers: list[Grower],
        loss: Loss,
        scores: np.ndarray,
        directions: np.ndarray,
        settings: BoostingSettings,
    ) -> None:
        self._growers = growers
        self._loss = loss
        self._scores = scores
        self._directions = directions
        self._rate = float(settings.learning_rate)
        rows = np.flatnonzero(loss.weights > 0).astype(np.uint32)
        n_drawn = max(int(settings.subsample * len(rows)), 1)
        self._sampler = Sampler(rows, len(loss.weights), n_drawn, False, ROW_DRAWS)
        self._weighted = np.count_nonzero(loss.weights == 1) < len(rows)

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        """Add the rounds within this block."""
        with self._growers[0].team():
            self.mean_loss = self._loss.move_to(self._scores)
            yield

    def add_round(self, seed: int) -> list[Tree]:
        """A tree for each score."""
        weights = self._loss.weights
        if not self._sampler.takes_all:
            weights = weights * self._sampler.counts(seed)
        idle = self._growers.copy()

        def add(score: int) -> Tree:
            grower = idle.pop()
            try:
                return self._add_tree(grower, score, weights, seed)
            finally:
                idle.append(grower)

        scores = range(len(self._scores))
        trees = thread_map(add, scores, len(idle)) if len(idle) > 1 else list(map(add, scores))
        self.mean_loss = self._loss.move_to(self._scores)
        return trees

    def _add_tree(self, grower: Grower, score: int, weights: np.ndarray, seed: int) -> Tree:
        self._loss.derive(score, weights, grower.gradients, grower.hessians)
        draft = grower.grow(seed ^ score)
        steps = self._loss.leaf_steps(score, draft.newton_steps, grower.leaves, weights, self._rate)
        if self._weighted:
            leaf_weights = leaf_sums(weights, grower.leaves, len(steps))
        else:
            leaf_weights = draft.nodes["n_rows"].astype(np.float64)
        tree = draft.finish(steps, leaf_weights, self._directions)
        _add_steps(len(weights), self._scores[score], steps, grower.leaves)
        return tree


@row_pass
def _add_steps(rows: range, scores: np.ndarray, steps: np.ndarray, leaves: np.ndarray) -> None:
    for row in rows:
        scores[row] += steps[leaves[row]]
