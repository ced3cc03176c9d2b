"""How far to trust looking ahead, and pruning. On a small or noisy table, both mostly follow noise.

Two trees are compared row by row on the same held-out rows, since the difference of their losses varies far
less than either loss does.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hornbeam.learn.pruning.cross_validation import CrossValidation, choose_size
from hornbeam.learn.pruning.errors import LOG_LOSS, MISTAKES, loss_of
from hornbeam.learn.row_losses import row_losses
from hornbeam.learn.settings import TreeSettings
from hornbeam.learn.shrinkage import MILD
from hornbeam.learn.small.objective import Objective
from hornbeam.model.tree import TIE

_FEW_OF_THE_LEAVES = 0.25
_REGRESSION_STANDARD_ERRORS = 2.5  # The folds' trees differ too, which the rows' spread does not show.


class Choice(NamedTuple):
    """A cross-validated tree, and which of its subtrees to keep."""

    validated: CrossValidation
    size: int


class _Gain(NamedTuple):
    """How much lower one tree's mean held-out loss is than another's."""

    mean: float
    standard_error: float


@dataclass(frozen=True)
class Comparison:
    """Of trees that were validated on the same folds."""

    settings: TreeSettings
    objective: Objective
    weights: np.ndarray
    """Of the held-out rows, fold after fold."""
    groups: np.ndarray
    """Of those rows. The rows of one group are one piece of evidence."""
    shrinkage: float

    def choose(self, validate: Callable[[str], CrossValidation]) -> tuple[str, Choice]:
        """The most looking ahead that beats greedy growth, with each at its own size."""
        greedy = self._sized(validate("none"))
        for lookahead in ("all", "root"):
            if self._beats(searched := self._sized(validate(lookahead)), greedy):
                return lookahead, searched
        return "none", greedy

    def _sized(self, validated: CrossValidation) -> Choice:
        """The leaves that were asked for are all kept, unless fewer are better by a standard error.

        Among large subtrees, the least error is mostly luck. But if a few leaves have it, the others are noise.
        """
        pruning = str(self.settings.pruning)
        best = Choice(validated, choose_size(validated.errors, validated.standard_errors, pruning))
        leaves = validated.subtrees.leaves
        if pruning == "cv-1se" or best.size == 0 or leaves[best.size] <= _FEW_OF_THE_LEAVES * leaves[0]:
            return best
        whole = Choice(validated, 0)
        gain = self._gain(best, whole, self._loss(best))
        return best if gain.mean >= gain.standard_error else whole

    def _beats(self, searched: Choice, greedy: Choice) -> bool:
        """A classifier must win by the search's own objective, and its probabilities must not clearly lose.

        They are judged by their log loss, since the Brier score favours a few pure leaves over many classes that
        are told apart roughly.
        """
        loss = self._loss(greedy)
        if not greedy.validated.subtrees.model.outputs.classes:
            gain = self._gain(searched, greedy, loss)
            return gain.mean > _REGRESSION_STANDARD_ERRORS * gain.standard_error
        mistakes = self._gain(searched, greedy, MISTAKES)
        if loss == MISTAKES:
            return mistakes.mean > 0
        log_loss = self._gain(searched, greedy, LOG_LOSS)
        if not self.objective.entropy:
            return log_loss.mean > 0
        wins = self.objective.mistakes * mistakes.mean + self.objective.entropy * log_loss.mean > 0
        return wins and log_loss.mean >= -log_loss.standard_error

    def _loss(self, choice: Choice) -> int:
        return loss_of(choice.validated.subtrees.model, self.settings.cv_metric)

    def _gain(self, choice: Choice, other: Choice, loss: int) -> _Gain:
        others = self._held_out_losses(other, loss)
        gains = others - self._held_out_losses(choice, loss)
        gains[np.abs(gains) <= TIE * others] = 0
        shares = self.weights / self.weights.sum()
        mean = float(shares @ gains)
        by_group = np.bincount(self.groups, shares * (gains - mean))
        unit = np.abs(by_group).max() or 1.0  # So that the square of a loss stays finite.
        return _Gain(mean, float(unit * np.linalg.norm(by_group / unit)))

    def _held_out_losses(self, choice: Choice, loss: int) -> np.ndarray:
        model = choice.validated.subtrees.model
        strength = self.shrinkage or (MILD if loss == LOG_LOSS else 0.0)  # Pure leaves would swamp it.
        by_fold = []
        middle = choice.validated.middles[choice.size]
        for fold in choice.validated.folds:
            tree, held, (_, ends, _) = fold.pruned(middle)
            values = tree.shrunk(strength)[ends]
            by_fold.append(row_losses(loss, model, values, held.y, model.costs))
        return np.concatenate(by_fold)
