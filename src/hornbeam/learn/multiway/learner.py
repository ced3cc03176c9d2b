"""From settings and a table to ID3 and C4.5 trees."""

import functools

import numpy as np

from hornbeam.data.keys import MISSING, Keys, gather
from hornbeam.data.packing import key_table
from hornbeam.data.table import Table
from hornbeam.data.targets import Targets
from hornbeam.learn.cart.learner import count_of
from hornbeam.learn.multiway.grow import grow
from hornbeam.learn.multiway.partition import Draft
from hornbeam.learn.multiway.raising import collapse, prune_and_raise
from hornbeam.learn.multiway.to_tree import KeysOf, move_cuts, to_tree
from hornbeam.learn.multiway.workspace import COLUMN_INFO, Problem, Rules
from hornbeam.learn.pruning.errors import read_costs
from hornbeam.learn.pruning.estimates import Confidence
from hornbeam.learn.settings import MultiwaySettings
from hornbeam.learn.thresholds import column_roundings
from hornbeam.model.tree import TIE, Tree
from hornbeam.runtime.jit import kernel

_RELEASE_8_TIE = 1e-6
_LEVELS_A_ROW = 0.3  # With so many, release 8 keeps a column's gain out of the average.


class MultiwayLearner:
    """A `Learner` of multiway trees.

    Subtree raising needs the training rows, so with it `grow` gives a tree that is already pruned.
    """

    def __init__(self, table: Table, targets: Targets, settings: MultiwaySettings, many: bool) -> None:
        self.table = table
        self.targets = targets
        self._settings = settings
        self._many = many
        self.variant = settings.variant
        self.raises = settings.pruning == "error-based" and settings.subtree_raising
        self._keys = key_table(table, targets.rows, None, settings.n_jobs, keep_levels=True, tile_words=1)
        self._y = targets.y[:, 0].astype(np.uint16)
        costs = read_costs(settings.cost_matrix, targets.outputs)
        self._costs = np.empty((0, 0)) if costs is None else costs

    def grow(
        self, weights: np.ndarray, seed: int, n_jobs: int | None, columns: np.ndarray | None = None
    ) -> Tree:
        problem, rows, keys_of = self.problem_for(weights, columns)
        draft = self._grow_draft(problem, rows, keys_of, n_jobs)
        if self.raises:
            draft, _ = prune_and_raise(problem, rows, draft, Confidence.of(self._settings.confidence))
        return to_tree(problem, draft, keys_of)[0]

    def show_raising(
        self, confidence: float, n_jobs: int | None
    ) -> tuple[Tree, Tree, np.ndarray, np.ndarray]:
        """The tree before and after raising, the node that each split left came from, and the verdicts on nodes."""
        problem, rows, keys_of = self.problem_for(self.targets.weights, None)
        draft = self._grow_draft(problem, rows, keys_of, n_jobs)
        grown, sources = to_tree(problem, draft, keys_of)
        node_of = np.zeros(len(draft.nodes), np.int64)
        node_of[sources[~grown.is_leaf]] = np.flatnonzero(~grown.is_leaf)
        draft, logs = prune_and_raise(problem, rows, draft, Confidence.of(confidence))
        left, sources = to_tree(problem, draft, keys_of)
        verdicts = np.concatenate(logs)
        verdicts["node"] = node_of[verdicts["node"]]
        return grown, left, node_of[np.where(left.is_leaf, 0, draft.nodes["origin"][sources])], verdicts

    def _grow_draft(self, problem: Problem, rows: np.ndarray, keys_of: KeysOf, n_jobs: int | None) -> Draft:
        draft = grow(problem, rows, n_jobs, in_subtrees=not self._many)
        if problem.rules.release_8:
            collapse(problem, draft.nodes, draft.sums)
        nodes = draft.nodes
        move_cuts(problem, np.where(nodes["n_children"] > 0, nodes["column"], -1), nodes, keys_of)
        return draft

    def problem_for(
        self, weights: np.ndarray, columns: np.ndarray | None
    ) -> tuple[Problem, np.ndarray, KeysOf]:
        """Rows without weight leave no mark: not on the thresholds, nor on the counts of levels and classes."""
        settings = self._settings
        n_classes = len(self.targets.outputs.classes[0])
        weights = np.array(weights, np.float64)
        rows = np.flatnonzero(weights > 0).astype(np.uint32)
        columns = np.arange(len(self._keys.columns)) if columns is None else np.array(columns, np.int64)
        release_8 = self.variant == "release-8"
        total_weight = float(weights[rows].sum())
        rules = Rules(
            by_ratio=self.variant != "id3",
            release_8=release_8,
            max_depth=int(min(settings.max_depth or len(rows), len(rows))),
            min_leaf_size=float(count_of(settings.min_samples_leaf, len(rows))),
            min_leaf_weight=float(settings.min_weight_fraction_leaf) * total_weight * (1 - TIE),
            min_score=float(settings.min_gain),
            category_penalty=float(settings.category_penalty) if release_8 else 0.0,
            tie=_RELEASE_8_TIE if release_8 else TIE,
        )
        keys_of = functools.cache(functools.partial(self._distinct_keys, rows))
        problem = Problem(
            self._keys,
            rules,
            columns,
            self._column_info(rules, columns, len(rows), keys_of),
            self._y,
            weights,
            weighted=bool(np.count_nonzero(weights == 1) < len(rows)),
            rows_per_weight=len(rows) / total_weight,
            n_classes=n_classes,
            n_seen_classes=int(np.count_nonzero(np.bincount(self._y[rows]))),
            costs=self._costs,
        )
        return problem, rows, keys_of

    def _column_info(self, rules: Rules, columns: np.ndarray, n_rows: int, keys_of: KeysOf) -> np.ndarray:
        about = self._keys.columns
        column_info = np.zeros(len(about), COLUMN_INFO)
        column_info["spreads"] = rules.by_ratio
        column_info["rounding"] = column_roundings(self.table.schema, self._settings.short_thresholds)
        for position in columns[(about["categorical"] | about["has_missing"])[columns] > 0].tolist():
            n_levels = len(keys_of(position))
            column_info["n_levels"][position] = n_levels * about["categorical"][position]
            # All that a column with one value can tell is whether it is missing.
            column_info["spreads"][position] &= n_levels > 1
        few = column_info["n_levels"] < _LEVELS_A_ROW * n_rows - _RELEASE_8_TIE
        column_info["averaged"] = few | ~few[columns].any()
        return column_info

    def _distinct_keys(self, rows: np.ndarray, position: int) -> np.ndarray:
        n_keys = int(self._keys.columns["n_keys"][position])
        if len(rows) == self.table.n_rows and not self.table.is_sparse:
            return np.arange(n_keys)
        seen = np.zeros(n_keys, bool)
        _mark_seen(self._keys, position, rows, np.empty_like(rows), seen)
        return np.flatnonzero(seen)


@kernel
def _mark_seen(keys: Keys, position: int, rows: np.ndarray, found: np.ndarray, seen: np.ndarray) -> None:
    gather(keys, position, rows, found)
    for key in found:
        if key != MISSING:
            seen[key] = True
