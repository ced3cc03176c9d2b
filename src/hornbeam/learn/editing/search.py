"""Each column's best split at a node, found and ranked as the tree's own learner would."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hornbeam.learn.cart.learner import CartLearner
from hornbeam.learn.category_penalty import subset_penalty
from hornbeam.learn.editing.rows import EditRows
from hornbeam.learn.multiway.grow import search_root
from hornbeam.learn.multiway.learner import MultiwayLearner
from hornbeam.learn.multiway.to_tree import move_cuts, threshold_of
from hornbeam.learn.settings import CartSettings, MultiwaySettings
from hornbeam.model.builder import Split
from hornbeam.model.tree import SPREAD, STOP, Tree

_TIE_DIGITS = 10  # Scores that agree so far are equal, and then the earlier column comes first.


class Candidate(NamedTuple):
    split: Split
    gain: float
    """The fall in the node's impurity."""
    penalty: float
    """What a column of so many values could gain by chance."""
    gain_ratio: float | None = None
    """For C4.5, which goes by this."""


def find_candidates(here: EditRows, positions: Sequence[int]) -> list[Candidate]:
    """For the rows at a node, best first. A column that has no split within the limits on leaves is left out."""
    y = here.targets.y
    if (y == y[0]).all():
        return []
    if isinstance(here.settings, MultiwaySettings):
        return _multiway_candidates(here, here.settings, positions)
    assert isinstance(here.settings, CartSettings)
    return _binary_candidates(here, here.settings, positions)


def stump_settings(settings: CartSettings) -> CartSettings:
    """For the one best split, however little it gains."""
    return replace(
        settings,
        max_depth=1,
        max_leaf_nodes=None,
        max_features=None,
        splitter="best",
        min_impurity_decrease=0.0,
        min_samples_split=2,
    )


def _binary_candidates(here: EditRows, settings: CartSettings, positions: Sequence[int]) -> list[Candidate]:
    unpenalised = replace(stump_settings(settings), category_penalty=0.0)
    learner = CartLearner(here.table, here.targets, unpenalised, many=True)
    found = []
    for position in positions:
        stump = learner.grow(here.targets.weights, here.seed, 1, np.array([position]))
        if stump.node_count > 1:
            gain = stump.impurity_decreases(position + 1)[position]
            penalty = _binary_penalty(here, settings, stump)
            rank = round((penalty - gain) / (stump.nodes["impurity"][0] or 1), _TIE_DIGITS)
            found.append((rank, Candidate(Split.at(stump, 0), float(gain), penalty)))
    return [candidate for _, candidate in sorted(found, key=lambda pair: pair[0])]


def _binary_penalty(here: EditRows, settings: CartSettings, stump: Tree) -> float:
    position, impurity, n_rows = stump.nodes[["column", "impurity", "n_rows"]].item(0)
    if not here.table.schema.categorical[position] or settings.categorical_split != "subset":
        return 0.0
    n_categories = len(np.unique(here.table.column(position)))
    return subset_penalty(n_categories, settings.category_penalty * impurity / max(n_rows - 2, 1))


def _multiway_candidates(
    here: EditRows, settings: MultiwaySettings, positions: Sequence[int]
) -> list[Candidate]:
    learner = MultiwayLearner(here.table, here.targets, settings, many=True)
    problem, rows, keys_of = learner.problem_for(here.targets.weights, np.array(positions))
    found, _, _ = search_root(problem, rows, np.ones(len(rows)))
    move_cuts(problem, np.where(found["possible"], positions, -1), found, keys_of)
    scores = np.where(found["admitted"], found["score"], found["gain"]).round(_TIE_DIGITS)
    order = np.lexsort((-scores, ~found["eligible"], ~found["admitted"]))
    by_ratio = problem.rules.by_ratio
    candidates = []
    for place in order[found["possible"][order]].tolist():
        position = positions[place]
        test = found[place]
        values = here.table.dense_columns([position])[:, 0]
        saw_missing = bool(np.isnan(values).any())
        elsewhere = SPREAD if by_ratio else STOP
        has_missing_branch = saw_missing and not problem.column_info["spreads"][position]
        if not here.table.schema.categorical[position]:
            threshold = threshold_of(problem, position, test["cut"], test["next_key"])
            missing_branch = int(not test["missing_left"]) if has_missing_branch else elsewhere
            split = Split(position, threshold, missing_branch=missing_branch, saw_missing=saw_missing)
        elif len(codes := np.unique(values[~np.isnan(values)])) == 1:
            split = Split(position, math.inf, missing_branch=1, saw_missing=True)
        else:  # A branch for each, after any for missing values.
            branches = {
                int(code): branch for branch, code in enumerate(codes, 1 if has_missing_branch else 0)
            }
            split = Split(
                position, math.nan, branches, elsewhere, 0 if has_missing_branch else elsewhere, saw_missing
            )
        ratio = float(test["score"] if test["admitted"] else 0.0) if by_ratio else None
        candidates.append(
            Candidate(split, float(test["gain"] + test["penalty"]), float(test["penalty"]), ratio)
        )
    return candidates
