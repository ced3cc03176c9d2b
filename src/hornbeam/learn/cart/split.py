"""Choosing a node's split among the columns, and carrying it out."""

import numpy as np

from hornbeam.data.keys import MISSING, gather
from hornbeam.learn.cart.categorical import search_categorical
from hornbeam.learn.cart.numeric import draw_cut, keep_drawn_cut, search_numeric, search_stored
from hornbeam.learn.cart.scan import scan_few, scan_one
from hornbeam.learn.cart.workspace import ABSOLUTE, FEW_ROWS, Problem, Workspace
from hornbeam.learn.sorting import item_of, key_of, sort_entries
from hornbeam.model.tree import TIE
from hornbeam.runtime.jit import Record, inline, signed, unsigned
from hornbeam.runtime.random import draw, draw_below

_COLUMN_DRAWS = 2**32  # Where, among a node's random numbers, each column's own begin.


@inline
def find_split(problem: Problem, work: Workspace, start: int, stop: int, seed: int) -> bool:
    """Leave the best split of a summarised node in `work.focus`. Returns whether there is one.

    As in scikit-learn, constant columns count toward `max_features`, but drawing goes on until one varies.
    A categorical column that cannot pay its penalty is as good as constant.
    """
    focus, rules, rows = work.focus[0], problem.rules, problem.rows[start:stop]
    constant, n_columns, focus.start = work.constant, len(problem.columns), start
    begin_search(problem, focus)
    if problem.keys.zero_key >= 0:
        for i in range(len(rows)):
            work.places[rows[i]] = i
    n_drawn, any_varied = 0, False
    while n_drawn < n_columns and (n_drawn < rules.max_features or not any_varied):
        position = draw_column(problem, work, seed, n_drawn)
        n_drawn += 1
        if constant[position, 0] <= start and stop <= constant[position, 1]:
            continue
        focus.leading, focus.bar, focus.direction = 0, focus.gain + focus.tie, problem.directions[position]
        if _search_column(problem, work, position, rows, seed):
            any_varied |= not (rules.category_penalty and problem.keys.columns[position].categorical)
        else:
            constant[position, 0], constant[position, 1] = start, stop
        if focus.leading:
            focus.column, any_varied = position, True
            if focus.gain >= focus.cost - focus.tie and not rules.l2:  # Nothing can beat pure children.
                break
    undo_draws(problem, work, n_drawn)
    return focus.column >= 0


@inline
def begin_search(problem: Problem, focus: Record) -> None:
    focus.column, focus.gain = -1, problem.rules.min_gain / focus.unit - 2 * focus.tie - 1e-300


@inline
def draw_column(problem: Problem, work: Workspace, seed: int, n_drawn: int) -> int:
    """The position of the next column that a node searches."""
    shuffled, n_columns = work.shuffled, len(problem.columns)
    if problem.rules.max_features < n_columns:
        other = work.swaps[n_drawn] = n_drawn + draw_below(seed, n_drawn, n_columns - n_drawn)
        shuffled[n_drawn], shuffled[other] = shuffled[other], shuffled[n_drawn]
    return problem.columns[shuffled[n_drawn]]


@inline
def undo_draws(problem: Problem, work: Workspace, n_drawn: int) -> None:
    """So that the next node's draws depend on its seed alone."""
    while problem.rules.max_features < len(problem.columns) and n_drawn:
        n_drawn -= 1
        work.shuffled[n_drawn], work.shuffled[work.swaps[n_drawn]] = n_drawn, work.swaps[n_drawn]


@inline
def _search_column(problem: Problem, work: Workspace, position: int, rows: np.ndarray, seed: int) -> bool:
    """Offer one column's splits. Returns whether it varies in the node."""
    focus, rules, column, keys = work.focus[0], problem.rules, problem.keys.columns[position], work.keys
    by_sums, seed = not rules.random_cuts and rules.family != ABSOLUTE, draw(seed, _COLUMN_DRAWS + position)
    if rules.family != ABSOLUTE and problem.keys.zero_key >= 0 and column.n_stored < 4 * len(rows):
        return search_stored(problem, work, column, rows, seed)
    # With many rows for its keys a column is counted in any case, and can be as it is read.
    in_place = by_sums and column.width == 1 and len(rows) > FEW_ROWS + 2 * column.n_keys
    focus.ungathered, low, high, any_missing = position if in_place else -1, 0, column.n_keys - 1, True
    if not in_place:
        gather(problem.keys, position, rows, keys)
        least, most, past_present = np.uint32(MISSING), np.uint32(0), np.uint32(0)
        for i in range(len(rows)):
            least, most = min(least, keys[i]), max(most, keys[i])
            past_present = max(past_present, np.uint32((keys[i] + 1) & MISSING))
        if least == most:
            return False
        low, high, any_missing = signed(least), signed(past_present) - 1, most == MISSING
    if column.categorical:
        return search_categorical(problem, work, low, high, seed)
    cut, threshold = 0, 0.0
    simple = not any_missing and not focus.width and rules.family != ABSOLUTE
    if rules.random_cuts:
        cut, threshold = draw_cut(problem, column, keys[: len(rows)], low, high, seed)
        if simple:
            scan_one(problem, work, cut)
            focus.threshold = threshold if focus.leading else focus.threshold
            return True
        for i in range(len(rows)):
            keys[i] = MISSING if keys[i] == MISSING else keys[i] > cut
        low, high = 0, 1
    if simple and len(rows) <= FEW_ROWS:
        scan_few(problem, work, high)
    elif not search_numeric(problem, work, low, high):
        return False
    if rules.random_cuts:
        keep_drawn_cut(focus, cut, threshold)
    return True


@inline
def apply_split(problem: Problem, work: Workspace, rows: np.ndarray, node: Record, pairs: np.ndarray) -> int:
    """Describe the best split in `node`, and move the left child's rows to the front. Returns their count.

    The node's pairs are written from `node.first_pair` on.
    """
    focus, keys, column = work.focus[0], work.keys, problem.keys.columns[work.focus[0].column]
    gather(problem.keys, focus.column, rows, keys)
    if column.categorical:
        list_categories(problem, work, node, pairs)
        for i in range(len(rows)):
            keys[i] = keys[i] if keys[i] == MISSING else work.marks[keys[i]]
        focus.cut = 0

    cut, missing_left, right_rows = focus.cut, focus.missing_left, work.spare_entries.view(np.uint32)
    last_left, first_right, most = 0, MISSING, 0
    for i in range(len(rows)):
        key = signed(keys[i])
        last_left = max(last_left, key if key <= cut else 0)
        first_right = min(first_right, key if key > cut else MISSING)
        most = max(most, key)
    n_left = unsigned(0)
    for i in range(unsigned(len(rows))):
        rows[n_left] = right_rows[i - n_left] = rows[i]
        n_left += unsigned((keys[i] + missing_left) & MISSING <= cut + missing_left)  # MISSING wraps to 0.
    for i in range(unsigned(len(rows)) - n_left):
        rows[n_left + i] = right_rows[i]
    write_split(problem, focus, node, last_left, first_right, most == MISSING)
    return signed(n_left)


@inline
def write_split(
    problem: Problem, focus: Record, node: Record, last_left: int, first_right: int, saw_missing: bool
) -> None:
    """Describe the best cut in `node`, given the node's keys on either side of it. Categories are listed first."""
    column = problem.keys.columns[focus.column]
    node.column, node.n_children, node.saw_missing = focus.column, 2, saw_missing
    node.missing_slot = 1 - focus.missing_left if saw_missing else _heavier(focus)
    if first_right == MISSING:
        node.threshold, node.n_pairs, node.unlisted_slot = np.inf, 0, 0
    elif column.categorical:
        node.threshold = np.nan
    elif problem.rules.random_cuts:
        node.threshold = focus.threshold
    elif column.first_level < 0:  # The values were not kept: `grow` puts them in place of these keys.
        node.threshold, node.first_pair = last_left, first_right
        return
    else:
        first = column.first_level
        node.threshold = midpoint(
            problem.keys.highs[first + last_left], problem.keys.lows[first + first_right]
        )
    node.first_pair *= node.n_pairs > 0


@inline
def _heavier(focus: Record) -> int:
    return int(focus.left_weight < focus.weight * (0.5 - TIE))


@inline
def midpoint(low: float, high: float) -> float:
    """Half way, or `low` if that would not be below `high`."""
    middle = low / 2 + high / 2
    return middle if low <= middle < high else low


@inline
def list_categories(problem: Problem, work: Workspace, node: Record, pairs: np.ndarray) -> None:
    """Write the pairs, and each key's side in `work.marks`.

    Only the lighter side is listed, so that categories absent from the node take the heavier. One against
    the rest lists the one, with the code for categories absent from all training rows if it is the heavier.
    """
    focus, chosen, column = work.focus[0], work.chosen, problem.keys.columns[work.focus[0].column]
    levels, n, heavier = problem.keys.lows[column.first_level :], focus.n_chosen, _heavier(focus)
    sort_entries(work, chosen, n, 0, column.n_keys)
    has_missing = int(key_of(chosen[n - 1]) == MISSING)
    n_left = 0
    for i in range(n - has_missing):
        n_left += item_of(chosen[i]) == 0
    flipped = int(n_left == 0)  # "Is missing" always has the missing values on the right.
    focus.missing_left = has_missing and item_of(chosen[n - 1]) == flipped
    node.unlisted_slot = 1 if problem.rules.one_vs_rest else heavier
    for i in range(n - has_missing):
        key, side = key_of(chosen[i]), item_of(chosen[i]) ^ flipped
        work.marks[key] = side
        pair = pairs[node.first_pair + node.n_pairs]
        pair.category, pair.slot = levels[key], side
        node.n_pairs += side != node.unlisted_slot
    if node.unlisted_slot != heavier:
        pair = pairs[node.first_pair + node.n_pairs]
        pair.category, pair.slot = column.n_keys, heavier
        node.n_pairs += 1
