"""Calibrating a forest whose rows stay on the workers, from a sample that they send."""

from collections.abc import Callable, Sequence

import numpy as np

from hornbeam.dask.held_out import HoldOut, detect_copies, fetch
from hornbeam.dask.partitions import Partitions
from hornbeam.dask.sampling import RowSampler
from hornbeam.dask.target_summary import TargetSummary
from hornbeam.learn.calibration import find_bounds, values_by_tree
from hornbeam.learn.forest.intervals import TREES_A_FOLD, calibrate_by_trees, list_unseen
from hornbeam.learn.forest.sampling import tree_seeds
from hornbeam.model.calibration import Calibration
from hornbeam.model.model import Model
from hornbeam.model.tree import Tree

_MOST_HELD_OUT = 0.25


def calibrate_on_cluster(
    model: Model,
    sampler: RowSampler,
    seeds: list[int],
    grow: Callable[[list[int], HoldOut], Sequence[Tree]],
    partitions: Partitions,
    summary: TargetSummary,
) -> Calibration | None:
    """Out of bag if possible, or else by a few more trees. None if no row that has weight can be held out."""
    copies = detect_copies(partitions, summary, model.schema, seeds[0])
    hold_out = HoldOut.of_a_sample(summary, seeds[0], copies)
    sample = fetch(hold_out, partitions, summary, model.schema)
    unseen = None
    if not copies.exist and sample.table.n_rows:  # Otherwise a tree may have drawn a row's copy.
        # Those of each tree's first draw of rows.
        row_seeds = (int(tree_seeds(seed, 1)[0]) for seed in seeds)
        left_out = (sampler.left_out(seed, sample.positions) for seed in row_seeds)
        unseen = list_unseen(left_out, sample.table.n_rows)
    if unseen is not None:
        trees: Sequence[Tree] = model.ensemble.trees[: len(unseen)]
    else:
        hold_out = hold_out._replace(share=min(hold_out.share, _MOST_HELD_OUT))
        is_held_out = hold_out.holds(sample.fractions)
        if not 0 < is_held_out.sum() < summary.counted.sum():
            return None
        fractions, firsts = np.unique(sample.fractions, return_index=True)  # Of copies, only one.
        sample = sample.take(np.sort(firsts[hold_out.holds(fractions)]))
        trees = grow(seeds[:TREES_A_FOLD], hold_out)
        unseen = np.ones((len(trees), sample.table.n_rows), bool)
    table, targets, *_ = sample
    values = values_by_tree(model, trees, table, unseen, 1)
    return calibrate_by_trees(model, table, targets, values, unseen, find_bounds(targets), seeds[0], 1)
