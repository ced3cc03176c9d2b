import contextlib
import threading

import numpy as np
import pytest

from hornbeam.runtime import team
from hornbeam.runtime.row_passes import row_pass


@row_pass
def visit(rows, visits, values):
    total = 0.0
    for row in rows:
        visits[row] += 1
        total += values[row]
    return total


def visit_all(size, values, n_times=1):
    visits = np.zeros(len(values), np.int64)
    with team.leading(team.new_board(size)):
        totals = {visit(len(values), visits, values) for _ in range(n_times)}
    assert np.all(visits == n_times)
    return totals


@pytest.mark.parametrize("n_rows", [0, 1, 1023, 1024, 5003])
def test_each_row_is_visited_once_and_the_sum_does_not_depend_on_the_team(n_rows):
    values = np.random.default_rng(0).normal(size=n_rows)
    (total,) = set.union(*(visit_all(size, values, 20) for size in (1, 2, 3, 7)))
    assert total == pytest.approx(values.sum())


def test_the_leader_does_the_parts_of_helpers_that_never_come(monkeypatch):
    monkeypatch.setattr(team, "_help", lambda board, member: None)
    assert visit_all(4, np.ones(5000), 3) == {5000}


def test_a_team_belongs_to_its_leader_and_ends_with_its_block():
    board = team.new_board(2)
    seen = []
    with contextlib.suppress(KeyError), team.leading(board):
        other = threading.Thread(target=lambda: seen.append(team.current_board()))
        other.start()
        other.join()
        seen.append(team.current_board())
        raise KeyError
    assert seen[0] is team.ALONE
    assert seen[1] is board
    assert team.current_board() is team.ALONE
    assert not any(thread.name == "hornbeam" for thread in threading.enumerate())
