"""Splitting a node by a test that is given, under the same rules as one that the grower finds."""

from typing import NamedTuple

import numpy as np

from hornbeam.data.keys import MISSING, gather
from hornbeam.learn.cart.builder import Builder
from hornbeam.learn.cart.categorical import charge_penalty, group_categories, keep_sides, offer_sides
from hornbeam.learn.cart.growth import examine_node, grow_open_nodes
from hornbeam.learn.cart.items import group_rows
from hornbeam.learn.cart.problem import Problem
from hornbeam.learn.cart.sample import sample_of
from hornbeam.learn.cart.search import begin_column, begin_search
from hornbeam.learn.cart.workspace import SplitInfo, Workspace
from hornbeam.learn.sorting import entry, item_of
from hornbeam.runtime.jit import Record, inline, kernel, signed
from hornbeam.runtime.reference import by_reference

NO_CATEGORIES = np.empty(0, np.uint8)


class Test(NamedTuple):
    """Which of a column's keys go left."""

    column: int
    cut: int = 0
    missing_left: bool = False
    goes_left: np.ndarray = NO_CATEGORIES
    """For categories, in place of the cut: 1 or 0 by key."""

    @property
    def identity(self) -> tuple[int, int, bool, bytes]:
        return self.column, self.cut, self.missing_left, self.goes_left.tobytes()


@kernel
def split_root(problem_fields: Problem, work_fields: Workspace, builder: Builder, test: Test) -> None:
    """The builder's root then waits for its children, or is a leaf if the rules do not allow the test."""
    source = by_reference(work_fields), test
    grow_open_nodes(by_reference(problem_fields), builder, 1, _examine, source)


@inline
def _examine(
    problem: Problem, builder: Builder, open_node: Record, may_split: bool, source: tuple[Workspace, Test]
) -> bool:
    return examine_node(problem, source[0], builder, open_node, may_split, _offer_test, source[1])


@inline
def _offer_test(problem: Problem, work: Workspace, test: Test) -> SplitInfo:
    best = begin_search(problem, work)
    begin_column(problem, work, test.column, -np.inf)
    column = problem.keys.columns[test.column]
    gather(problem.keys, test.column, sample_of(problem, work, 0).rows, work.keys)
    penalty = 0.0
    if column.categorical:
        n = group_categories(problem, work, 0, column.n_keys - 1)
        penalty = charge_penalty(problem, work, n)
        n_right = _key_categories(work, test, n)
    else:
        n = _group_sides(problem, work, test)
        n_right = n - 1
    if not 0 < n_right < n:
        return best
    offer_sides(problem, work, n)
    if work.search[0].leading:
        best.column = test.column
        best.lane = -1
        if column.categorical:
            keep_sides(work, n, penalty)
        else:
            best.cut = test.cut
            best.missing_left = test.missing_left
    return best


@inline
def _key_categories(work: Workspace, test: Test, n: int) -> int:
    """Key each category's entry by its side. Returns how many go right."""
    n_right = 0
    for i in range(n):
        group = item_of(work.entries[i])
        key = signed(work.key_of[group])
        goes_left = test.missing_left if key == MISSING else test.goes_left[key] > 0
        side = 0 if goes_left else 1
        work.entries[i] = entry(side, group)
        n_right += side
    return n_right


@inline
def _group_sides(problem: Problem, work: Workspace, test: Test) -> int:
    """Make a group and an entry of each side that has rows. Returns how many there are."""
    keys = work.keys
    wrap = int(test.missing_left)  # MISSING + 1 wraps around to 0.
    for i in range(work.summary[0].n_rows):
        keys[i] = (signed(keys[i]) + wrap) & MISSING > test.cut + wrap
    return group_rows(problem, work, 0, 2)
