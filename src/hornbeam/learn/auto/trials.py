"""Trying members on held-out rows, to learn how many rounds each needs."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from hornbeam.learn.boosting.losses.base import Loss
from hornbeam.runtime.threads import thread_map

_WORTHWHILE = 3e-4  # The share by which the loss must fall, to be worth more rounds.
_PATIENCE = 1.2  # Times the best round.
_CHECKS_A_DOUBLING = 8


class Member(Protocol):
    def add_rounds(self, n_rounds: int) -> object: ...

    def held_out_scores(self) -> np.ndarray: ...


class Schedule(NamedTuple):
    most_rounds: int
    stride: int
    """The fewest rounds from one measurement to the next."""
    patience: int
    """The fewest rounds that are tried past the best."""


class Trial:
    """One kind of member, on each fold. All folds stop at one round, which is less a matter of luck than their own."""

    def __init__(self, members: Sequence[Member], loss: Loss, schedule: Schedule) -> None:
        """`loss` is of all the folds' held-out rows, end to end."""
        self.members = members
        self._loss = loss
        self._schedule = schedule
        self._n_rounds = 0
        self.best_round = 0
        self.best_loss = np.inf
        self.best_scores = np.empty(0)

    @property
    def next_rounds(self) -> int:
        """0 once it is over."""
        most_rounds, stride, patience = self._schedule
        if self._n_rounds >= int(self.best_round * _PATIENCE) + patience:
            return 0
        return min(max(stride, self._n_rounds // _CHECKS_A_DOUBLING), most_rounds - self._n_rounds)

    def measure(self, n_added: int) -> None:
        self._n_rounds += n_added
        scores = np.hstack([member.held_out_scores() for member in self.members])
        loss = self._loss.move_to(scores)
        if loss < self.best_loss * (1 - _WORTHWHILE):
            self.best_round = self._n_rounds
            self.best_loss = loss
            self.best_scores = scores


def run_trials(trials: Sequence[Trial], n_threads: int, after_a_turn: Callable[[], None]) -> None:
    """In turns, so that threads have every fold of every trial to share."""
    while running := [(trial, trial.next_rounds) for trial in trials if trial.next_rounds]:
        tasks = [(member, n_rounds) for trial, n_rounds in running for member in trial.members]
        thread_map(lambda task: task[0].add_rounds(task[1]), tasks, n_threads)
        for trial, n_rounds in running:
            trial.measure(n_rounds)
        after_a_turn()
