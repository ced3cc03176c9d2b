"""From a table to the blended model."""

from dataclasses import replace
from typing import Any

import numpy as np

from hornbeam.data.table import Table
from hornbeam.data.targets import Targets
from hornbeam.learn.auto.effort import N_FOLDS, choose_effort, count_folds
from hornbeam.learn.auto.members import additive_trees, boosted_trees
from hornbeam.learn.auto.rows import Rows, make_loss
from hornbeam.learn.auto.selection import Selection, make_additive, select
from hornbeam.learn.calibration import calibrate, choose_rows, find_bounds
from hornbeam.learn.copies import find_copies
from hornbeam.learn.pruning.folds import read_folds, read_groups
from hornbeam.learn.settings import AutoSettings
from hornbeam.model.builder import TreeBuilder
from hornbeam.model.ensemble import Ensemble
from hornbeam.model.history import History, Objective
from hornbeam.model.model import Model
from hornbeam.model.tree import Tree
from hornbeam.runtime.progress import Progress
from hornbeam.runtime.threads import count_threads, thread_map

_CELLS_WORTH_THREADS = 2_000


def fit_auto(table: Table, targets: Targets, settings: AutoSettings, seed: int, groups: Any = None) -> Model:
    """Rows of one of the `groups`, or else copies of a row, are held out together."""
    counted = targets.rows
    given = None if groups is None else read_groups(groups, table.n_rows)[counted]
    if len(counted) < table.n_rows:
        table = table.take(counted)
        targets = targets.take(counted)
    copies = find_copies(table, targets) if given is None else None
    units = copies if given is None else np.unique(given, return_inverse=True)[1]
    is_small = table.n_rows * len(table.schema.columns) < _CELLS_WORTH_THREADS
    n_threads = 1 if is_small else count_threads(settings.n_jobs)
    seed %= 2**62  # Room to count on from it.
    rows = Rows.of(table, targets, units, n_threads)
    effort = choose_effort(settings.effort, table.n_rows)
    folds = list(read_folds(N_FOLDS, targets, units, seed)[: count_folds(effort, targets)])

    with Progress(None, "check", bool(settings.verbose)) as progress:
        selection = select(rows, folds, effort, seed, n_threads, progress.advance)
    with Progress(sum(run.n_rounds for run in selection.runs), "tree", bool(settings.verbose)) as progress:
        ensemble = _fit_members(rows, selection, seed + N_FOLDS, n_threads, progress)

    classifies = rows.n_classes > 0
    model = Model(
        table.schema,
        targets.outputs,
        ensemble,
        objective=Objective("log_loss" if classifies else "squared_error"),
        history=History(cv_loss=float(selection.loss if classifies else 2 * selection.loss)),
    )
    if classifies:
        return model
    held_out = selection.held_out
    places = choose_rows(targets.take(held_out), None if copies is None else copies[held_out], seed)
    chosen = held_out[places]
    predicted = selection.scores[0, places]
    bounds = find_bounds(targets)
    calibration = calibrate(
        model, table.take(chosen), targets.take(chosen), predicted, bounds, seed, n_threads
    )
    return replace(model, calibration=calibration)


def _fit_members(rows: Rows, selection: Selection, seed: int, n_threads: int, progress: Progress) -> Ensemble:
    base = rows.base[:, 0]
    head_start: np.ndarray | float = 0.0
    trees: list[Tree] = []
    for ridge in selection.ridges:
        additive = make_additive(rows, ridge.pairs, (ridge.penalty,))
        additive.add_rounds(1)
        if not ridge.pairs:
            head_start = additive.head_start(1)
        base = base + ridge.weight * additive.constant
        trees += additive_trees(additive, ridge.weight)

    def grow(index: int) -> list[Tree]:
        return boosted_trees(rows, selection.runs[index], head_start, seed + index, progress.advance)

    by_run = thread_map(grow, range(len(selection.runs)), n_threads)
    # Boosted trees first, since the first tree is the one that is shown by default.
    trees = [tree for own in [*by_run, trees] for tree in own] or [_stump(rows)]
    link = make_loss(rows.y, rows.weights, rows.n_classes).link
    return Ensemble(tuple(trees), np.ones(len(trees)), base, link, steps=True)


def _stump(rows: Rows) -> Tree:
    """For a model of a constant."""
    builder = TreeBuilder()
    builder.add_node(np.zeros(len(rows.base)), rows.weights.sum(), rows.n_trained, gains=0.0)
    return builder.build()
