"""Choosing each node's test by looking ahead."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from hornbeam.learn.cart.branch import Branch, join_branches
from hornbeam.learn.cart.growth import Grower
from hornbeam.learn.cart.open_nodes import OpenNode
from hornbeam.learn.cart.problem import Problem
from hornbeam.learn.small.candidates import best_by_column, every_test, other_tests
from hornbeam.learn.small.completion import Completer, Completion, NodeRows
from hornbeam.learn.small.given_split import Test
from hornbeam.learn.small.objective import Objective
from hornbeam.learn.small.rerouting import rerouted_test

LOOKAHEADS = ("none", "root", "all")
"""The nodes whose tests are chosen by looking ahead."""

_EXHAUSTIVE_CELLS = 4000
"""Up to so many rows times columns, a tree of two levels or four leaves is the best of all."""


class Effort(NamedTuple):
    n_columns: int  # The best columns' greedy tests are candidates.
    n_varied_columns: int  # The best of these also have other tests...
    n_other_tests: int  # ...so many each.
    first_sample: int  # The rows on which all candidates are tried.
    n_finalists: int  # They are tried on all rows.
    n_rerouted: int  # Of the finalists.
    n_reroutings: int


QUICK = Effort(8, 4, 3, 800, 3, 2, 2)
THOROUGH = Effort(16, 12, 5, 1500, 5, 4, 3)

_SPARE_LEAVES = 1.5
_ROWS_A_CLASS = 75
_RARE_ROWS_A_SAMPLE = 200
_NARROWING = 3  # Each round keeps a third of the candidates, and tries them on three times the rows.


class Found(NamedTuple):
    branch: Branch
    loss: float


class _Tried(NamedTuple):
    test: Test
    completion: Completion
    tree: Branch


class _Trials:
    """The tests that have been completed on all of a node's rows. Rerouting often leads back to one of them."""

    def __init__(self, completer: Completer) -> None:
        self._completer = completer
        self._tried: dict[Hashable, _Tried] = {}
        self._proposed: dict[Hashable, Test | None] = {}

    def of(self, test: Test) -> _Tried:
        if (key := test.identity) not in self._tried:
            self._tried[key] = _Tried(test, self._completer.complete(test), self._completer.branch())
        return self._tried[key]

    def rerouted(self, tried: _Tried, columns: np.ndarray, n_turns: int) -> _Tried:
        """Take turns at fitting the test to the subtrees, and the subtrees to the test."""
        for _ in range(n_turns):
            if (key := tried.test.identity) not in self._proposed:
                self._proposed[key] = rerouted_test(self._completer, tried.tree, columns)
            test = self._proposed[key]
            if test is None or self.of(test).completion.rank >= tried.completion.rank:
                break
            tried = self.of(test)
        return tried


class Search:
    """For the rows that the problem's sample holds."""

    def __init__(
        self, problem: Problem, n_rows: int, objective: Objective, effort: Effort, seed: int
    ) -> None:
        self._problem = problem
        self._objective = objective
        self._grower = Grower(problem, n_rows)
        self._root = NodeRows.of(problem, OpenNode(stop=n_rows, seed=seed))
        self._draws = np.random.default_rng(seed).random(problem.keys.n_rows, np.float32)
        self._effort = effort
        is_shallow = problem.rules.max_depth <= 2 or problem.rules.max_leaves <= 4
        self._exhaustive = is_shallow and n_rows * len(problem.columns) <= _EXHAUSTIVE_CELLS

    def trees(self) -> list[Found]:
        """A tree for each of `LOOKAHEADS`."""
        n_leaves = self._problem.rules.max_leaves
        greedy = self._grow(self._root, n_leaves)
        if (chosen := self._choose(self._root, n_leaves)) is None:
            return [greedy] * 3
        return [
            greedy,
            self._grow(self._root, n_leaves, chosen.test),
            self._descend(self._root, n_leaves, chosen),
        ]

    def _grow(self, rows: NodeRows, n_leaves: int, test: Test | None = None) -> Found:
        completer = Completer(self._problem, self._grower, self._objective, rows, n_leaves, n_leaves)
        loss = completer.complete(test).loss
        return Found(completer.branch(), loss)

    def _search(self, rows: NodeRows, n_leaves: int) -> Found:
        chosen = self._choose(rows, n_leaves)
        return self._descend(rows, n_leaves, chosen) if chosen else self._grow(rows, n_leaves)

    def _descend(self, rows: NodeRows, n_leaves: int, chosen: _Tried) -> Found:
        """Search the children, with the leaves that the completion gave each."""
        top, gain, (left_rows, right_rows) = self._completer(rows, n_leaves).split(chosen.test)
        left = self._search(left_rows, chosen.completion.n_left)
        right = self._search(right_rows, n_leaves - chosen.completion.n_left)
        branch = join_branches([(0, top), (1, left.branch), (2, right.branch)])
        return Found(branch, left.loss + right.loss - gain)

    def _completer(self, rows: NodeRows, n_leaves: int) -> Completer:
        """Greedy growth may spend leaves on splits that avoid no mistake, so it is given some to spare."""
        n_grown = int(n_leaves * _SPARE_LEAVES) if self._objective.mistakes and n_leaves > 2 else n_leaves
        return Completer(self._problem, self._grower, self._objective, rows, n_leaves, n_grown)

    def _choose(self, rows: NodeRows, n_leaves: int) -> _Tried | None:
        """The node's best test. None if looking ahead can add nothing to greedy growth."""
        is_last_split = n_leaves == 2 or rows.node.depth + 1 == self._problem.rules.max_depth
        if n_leaves < 2 or (is_last_split and not self._objective.mistakes):
            return None
        completer = self._completer(rows, n_leaves)
        if not (by_column := best_by_column(completer)):
            return None
        trials = _Trials(completer)
        tried = [trials.of(test) for test in by_column[:1] + self._rivals(rows, n_leaves, by_column)]
        ordered = np.array(
            [test.column for test in by_column if not len(test.goes_left)][: self._effort.n_columns],
            np.int64,
        )
        leading = sorted(tried, key=lambda each: each.completion.rank)[: self._effort.n_rerouted]
        best = tried[0]
        for each in leading:
            each = trials.rerouted(each, ordered, self._effort.n_reroutings)
            if each.completion.rank < best.completion.rank:
                best = each
        return best if best.completion.n_left else None

    def _rivals(self, rows: NodeRows, n_leaves: int, by_column: list[Test]) -> list[Test]:
        """The tests to complete on all the node's rows, beside the greedy one. Samples weed out the others."""
        keys = self._problem.keys
        if self._exhaustive:
            return [test for at in self._problem.columns.tolist() for test in every_test(keys, rows, at)]
        size = self._first_sample_size(rows)
        sample = self._sample(rows, size)
        tests = by_column[1 : self._effort.n_columns]
        for test in by_column[: self._effort.n_varied_columns]:
            tests += other_tests(keys, sample, test, self._effort.n_other_tests)
        while len(tests) > self._effort.n_finalists and sample is not rows:
            completer = self._completer(sample, n_leaves)
            tests.sort(key=lambda test: completer.complete(test).rank)
            del tests[max(len(tests) // _NARROWING, self._effort.n_finalists) :]
            size *= _NARROWING
            sample = self._sample(rows, size)
        return tests

    def _first_sample_size(self, rows: NodeRows) -> float:
        """Enough for many classes, and for rare events."""
        y = rows.y[0]
        commonest = np.bincount(y.astype(np.intp)).argmax() if self._problem.n_classes else 0
        n_rare = int(np.count_nonzero(y != commonest))
        return max(
            self._effort.first_sample,
            _ROWS_A_CLASS * self._problem.n_classes,
            _RARE_ROWS_A_SAMPLE * len(y) / max(n_rare, 1),
        )

    def _sample(self, rows: NodeRows, size: float) -> NodeRows:
        """About so many of the rows, or all if that saves little."""
        if 1.5 * size >= len(rows):
            return rows
        return rows.take(np.flatnonzero(self._draws[rows.rows] < size / len(rows)))
