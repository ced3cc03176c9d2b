"""Boosting trees of one shape on one set of features, many rounds to a call."""

from typing import NamedTuple

import numpy as np

from hornbeam.learn.auto.descent import Descent, derive, held_out_scores, take_steps
from hornbeam.learn.auto.rows import Rows
from hornbeam.learn.auto.sampling import Sample, draw_sample, new_sample
from hornbeam.learn.auto.shapes import Shape
from hornbeam.learn.boosting.histogram.binning import ColumnBins, lay_out, pack_words
from hornbeam.learn.boosting.histogram.grower import grow_best_first
from hornbeam.learn.boosting.histogram.symmetric import grow_symmetric
from hornbeam.learn.boosting.histogram.workspace import NO_INTERACTIONS, Workspace, allocate
from hornbeam.model.tree import NODE
from hornbeam.runtime.jit import inline, kernel, routine
from hornbeam.runtime.random import draw
from hornbeam.runtime.reference import by_reference

_ROWS_AT_A_TIME = 8192


class Design:
    """Some rows' features, laid out for growing trees. Any number of boosters may share it."""

    def __init__(self, rows: Rows, seed: int) -> None:
        features = self.features = rows.features(seed)
        n_trained = rows.n_trained
        self.codes = np.array([feature.codes for feature in features], np.uint8).reshape(-1, len(rows.y))
        self.has_missing = np.array([feature.has_missing for feature in features], bool)
        # A grown tree's thresholds are then the numbers of bins.
        by_feature = [ColumnBins(own.has_missing, np.arange(float(own.n_bins))) for own in features]
        bins = lay_out(by_feature, np.zeros(len(features), bool), n_trained)
        words = pack_words(bins, lambda index: self.codes[index, :n_trained], n_trained, 1)
        self.bins = bins._replace(words=words)


class Rounds(NamedTuple):
    """Trees whose tests are on the bins of features, by round and node."""

    sizes: np.ndarray
    nodes: np.ndarray
    steps: np.ndarray
    gains: np.ndarray


class _Rules(NamedTuple):
    symmetric: bool
    rate: float
    l2: float
    counts_rows: bool


class Booster:
    def __init__(
        self, design: Design, descent: Descent, shape: Shape, rate: float, seed: int, counts_rows: bool
    ) -> None:
        """Unless it `counts_rows`, its trees serve only to score the held-out rows."""
        n_trained = len(descent.weights)
        size = shape.sample_size(n_trained)
        limits = shape.limits(size, len(design.features), descent.classifies)
        sampled = design.bins._replace(words=np.zeros((len(design.bins.groups), size), np.int64))
        self._work = allocate(sampled, limits, NO_INTERACTIONS, np.zeros(len(design.features), np.int8), 1)
        self.design = design
        self._descent = descent
        self._sample = new_sample(design.bins.words)
        self._leaves = np.empty(len(descent.y), np.uint8)
        self._rules = _Rules(shape.symmetric, rate, limits.l2, counts_rows)
        self._seed = seed
        self._n_rounds = 0

    def held_out_scores(self) -> np.ndarray:
        return held_out_scores(self._descent)

    def add_rounds(self, n_rounds: int) -> Rounds:
        room = n_rounds, len(self._work.nodes)
        steps = np.zeros((*room, len(self._descent.predictions)))
        rounds = Rounds(np.zeros(n_rounds, np.int64), np.zeros(room, NODE), steps, np.zeros(room))
        _add_rounds(
            self._work,
            self._descent,
            self._sample,
            self.design.codes,
            self.design.has_missing,
            self._leaves,
            self._rules,
            self._seed,
            self._n_rounds,
            rounds,
        )
        self._n_rounds += n_rounds
        return rounds


@kernel
def _add_rounds(
    workspace: Workspace,
    descent_fields: Descent,
    sample_fields: Sample,
    codes: np.ndarray,
    has_missing: np.ndarray,
    leaves: np.ndarray,
    rules: _Rules,
    seed: int,
    first_round: int,
    rounds: Rounds,
) -> None:
    work = by_reference(workspace)
    descent = by_reference(descent_fields)
    sample = by_reference(sample_fields)
    share_of_gain = rules.rate * (2 - rules.rate)  # That a shortened step takes.
    for index in range(len(rounds.sizes)):
        round_seed = draw(seed, first_round + index)
        derive(descent)
        draw_sample(sample, descent, work, draw(round_seed, 0))
        if rules.symmetric:
            grow_symmetric(work, draw(round_seed, 1))
        else:
            grow_best_first(work, draw(round_seed, 1))
        size = rounds.sizes[index] = work.growth[0].n_nodes
        nodes = rounds.nodes[index, :size]
        for node in range(size):
            nodes[node] = work.nodes[node]
            rounds.gains[index, node] = work.gains[node] * share_of_gain
        _route(nodes, codes, has_missing, leaves)
        steps = rounds.steps[index, :size]
        take_steps(descent, leaves, rules.rate, rules.l2, steps)
        if rules.counts_rows:
            _count_rows(nodes, leaves, descent.weights, steps)


@routine
def _route(nodes: np.ndarray, codes: np.ndarray, has_missing: np.ndarray, leaves: np.ndarray) -> None:
    """Find every row's leaf. Each test is put to all rows, since one instruction compares 32 bytes."""
    for start in range(0, len(leaves), _ROWS_AT_A_TIME):
        at = leaves[start : start + _ROWS_AT_A_TIME]
        for row in range(len(at)):
            at[row] = 0
        for index in range(len(nodes)):
            node = nodes[index]
            if node.n_children:
                # Less 1, the bin of missing values wraps round from the least byte to the greatest.
                shift = node.missing_branch if has_missing[node.column] else 0
                cut = int(node.threshold) - shift
                _ask(codes[node.column][start:], shift, cut, index, node.first_child, at)


@inline
def _ask(codes: np.ndarray, shift: int, cut: int, node: int, first_child: int, at: np.ndarray) -> None:
    """Children come after their parent. A plain choice would be compiled to a masked store, which is slow."""
    byte = np.uint8
    for row in range(len(at)):
        child = byte(first_child + 1) if byte(codes[row] - byte(shift)) > byte(cut) else byte(first_child)
        at[row] = max(at[row], child if at[row] == byte(node) else byte(0))


@routine
def _count_rows(nodes: np.ndarray, leaves: np.ndarray, weights: np.ndarray, steps: np.ndarray) -> None:
    """Give each node its rows and their weight, in place of the sample's, and each split its leaves' mean step."""
    for node in nodes:
        node.n_rows = node.weight = 0
    for row in range(len(weights)):
        nodes[leaves[row]].n_rows += 1
        nodes[leaves[row]].weight += weights[row]
    for index in range(len(nodes) - 1, -1, -1):
        node = nodes[index]
        for child in range(node.first_child, node.first_child + node.n_children):
            node.n_rows += nodes[child].n_rows
            node.weight += nodes[child].weight
        for child in range(node.first_child, node.first_child + node.n_children):
            for score in range(steps.shape[1]):
                steps[index, score] += steps[child, score] * nodes[child].weight / node.weight
