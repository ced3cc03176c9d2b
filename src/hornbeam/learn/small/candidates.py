"""The tests that are worth completing at a node."""

import itertools
from collections.abc import Iterator

import numpy as np

from hornbeam.data.keys import MISSING, Keys, gather
from hornbeam.learn.cart.workspace import Workspace
from hornbeam.learn.small.completion import Completer, NodeRows
from hornbeam.learn.small.given_split import Test
from hornbeam.learn.small.objective import rounded
from hornbeam.runtime.jit import kernel

_MOST_SEARCHES = 64
_MOST_SUBSETS_OF = 8  # Categories.


def best_by_column(completer: Completer) -> list[Test]:
    """Each column's greedy test, best first. Very many columns are searched in groups, each for its best."""
    problem = completer.problem
    work = completer.grower.work
    n_groups = min(len(problem.columns), _MOST_SEARCHES)
    found = []
    for group in range(n_groups):
        columns = problem.columns[group::n_groups].copy()
        completer.begin()
        narrowed = problem._replace(columns=columns, rules=problem.rules._replace(max_features=len(columns)))
        completer.grower.go_on(narrowed, whole=False)
        if completer.grower.builder.counts["n_open"][0]:
            found.append((rounded(completer.grower.last_gain), best_test(problem.keys, work)))
    return [test for _, test in sorted(found, key=lambda pair: -pair[0])]


def best_test(keys: Keys, work: Workspace) -> Test:
    """That of the latest search."""
    best = work.best[0]
    position = int(best["column"])
    if not keys.columns["categorical"][position]:
        return Test(position, int(best["cut"]), bool(best["missing_left"]))
    entries = work.category_sides[: best["n_categories"]]
    return _subset(keys, position, (entries >> 32)[entries & 1 == 0])


def other_tests(keys: Keys, rows: NodeRows, greedy: Test, n_tests: int) -> Iterator[Test]:
    """Other tests on a column: cuts at its quantiles, or each of its heaviest categories against the rest."""
    found = _keys_of(keys, greedy.column, rows)
    if keys.columns["categorical"][greedy.column]:
        levels, places = np.unique(found, return_inverse=True)
        heaviest = levels[np.argsort(-np.bincount(places, rows.weights), kind="stable")]
        for key in heaviest[: n_tests if len(levels) > 2 else 0]:
            yield _subset(keys, greedy.column, key[None])
        return
    order = found.argsort()[: np.count_nonzero(found != MISSING)]
    if not len(order):
        return
    reached = rows.weights[order].cumsum()
    places = reached.searchsorted(np.arange(1, n_tests + 1) * (reached[-1] / (n_tests + 1)))
    for cut in sorted(set(found[order[places]].tolist()) - {greedy.cut}):
        if cut < found[order[-1]]:
            yield greedy._replace(cut=cut)
        elif len(order) < len(found):  # The split "is missing".
            yield Test(greedy.column, cut)


def every_test(keys: Keys, rows: NodeRows, position: int) -> Iterator[Test]:
    """All the ways in which a column can part the rows. Of many categories, only each against the rest."""
    levels = np.unique(_keys_of(keys, position, rows))
    if keys.columns["categorical"][position]:
        for size in range(1, len(levels) // 2 + 1 if len(levels) <= _MOST_SUBSETS_OF else 2):
            for subset in itertools.combinations(levels, size):
                yield _subset(keys, position, np.array(subset))
        return
    for cut in levels[:-1].tolist():
        yield Test(position, cut)
    for cut in levels[:-2].tolist() if levels[-1] == MISSING else []:
        yield Test(position, cut, missing_left=True)


def _subset(keys: Keys, position: int, left_keys: np.ndarray) -> Test:
    goes_left = np.zeros(keys.columns["n_keys"][position], np.uint8)
    goes_left[left_keys[left_keys != MISSING]] = 1
    return Test(position, 0, bool(MISSING in left_keys), goes_left)


def _keys_of(keys: Keys, position: int, rows: NodeRows) -> np.ndarray:
    found = np.empty(len(rows), np.uint32)
    _gather(keys, position, rows.rows, found)
    return found


@kernel
def _gather(keys: Keys, position: int, rows: np.ndarray, found: np.ndarray) -> None:
    gather(keys, position, rows, found)
