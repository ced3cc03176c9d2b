"""Each decision of pruning by validation rows, before a split or after growth."""

from typing import NamedTuple

import numpy as np

from hornbeam.explain.trace.pruning import (
    Pruned,
    closing_lines,
    kept_nodes,
    not_pruned,
    shown_verdicts,
    splits_from_the_leaves,
)
from hornbeam.explain.trace.view import View, count_text, name_test
from hornbeam.explain.worksheet import Section
from hornbeam.export.listing import Listing
from hornbeam.export.wording import counted
from hornbeam.learn.pruning.bottom_up import Judgement, reduced_error
from hornbeam.learn.pruning.validation import Validation, pre_pruning
from hornbeam.model.model import Model


class Decisions(NamedTuple):
    pruned: Pruned
    section: Section
    stopped: dict[int, str]
    """Why each node that pre-pruning did not split is a leaf."""


def before_growth(grown: Model, validation: Validation, view: View) -> Decisions:
    """What lies below a refused split was never grown, so it is neither shown nor numbered."""
    (tree,) = grown.ensemble.trees
    judgement = pre_pruning(grown, *validation, 1)
    stopped_early = grown.pruned(judgement.mask)
    sources = kept_nodes(tree, judgement.mask)
    (small,) = stopped_early.ensemble.trees
    rows = Listing()
    stopped = {}
    error = float(judgement.as_leaf[0])
    score = _Score(grown, validation)
    opening = f"As one leaf, the tree {score.sentence(error)}."
    for node in small.preorder.tolist():
        if tree.is_leaf[source := sources[node]]:
            continue
        as_leaf = judgement.as_leaf[source]
        as_split = judgement.as_subtree[source]
        test = name_test(grown, source)
        if judgement.mask[source]:
            stopped[node] = (
                f"its best split, on {test}, does not lower the validation error "
                f"({count_text(as_leaf)} before, {count_text(as_split)} after)"
            )
        else:
            error += as_split - as_leaf
        row = {"node": small.ids.item(node), "test": test} | _errors(judgement, source, "if split", view)
        rows.append(row | score.cell(error, view) | {"verdict": "not split" if node in stopped else "split"})
    rule = "From the root down, a node is split only if its children, as leaves, have less error than it has."
    section = _section("pre-pruning", [score.meaning, rule, opening], rows, view)
    return Decisions(not_pruned(stopped_early), section, stopped)


def after_growth(grown: Model, validation: Validation, view: View) -> Decisions:
    (tree,) = grown.ensemble.trees
    judgement = reduced_error(grown, *validation, 1)
    splits = splits_from_the_leaves(tree)
    changes = np.where(judgement.mask, judgement.as_leaf - judgement.as_subtree, 0.0)[splits]
    error = float(judgement.as_leaf[0] if judgement.mask[0] else judgement.as_subtree[0]) - changes.sum()
    score = _Score(grown, validation)
    opening = f"As grown, the tree {score.sentence(error)}."
    rows = Listing()
    errors = error + np.cumsum(changes)
    for step in shown_verdicts(tree, splits, view).tolist():
        node = splits[step]
        row = {"node": tree.ids.item(node), "test": name_test(grown, node)}
        row |= _errors(judgement, node, "as a subtree", view) | score.cell(errors[step], view)
        rows.append(row | {"verdict": "made a leaf" if judgement.mask[node] else "kept"})
    rule = "From the leaves up, a subtree becomes a leaf unless that has more error."
    section = _section("reduced-error", [score.meaning, rule, opening], rows, view)
    left = grown.pruned(judgement.mask)
    section.parts += closing_lines(tree, left.ensemble.trees[0], len(splits) - len(rows))
    ids = tree.ids[kept_nodes(tree, judgement.mask)]
    return Decisions(not_pruned(grown)._replace(left=left, ids=ids), section, {})


def _errors(judgement: Judgement, node: int, otherwise: str, view: View) -> dict[str, object]:
    figures = {"as a leaf": judgement.as_leaf[node], otherwise: judgement.as_subtree[node]}
    return {name: view.count(error) for name, error in figures.items()}


def _section(name: str, sentences: list[str], rows: Listing, view: View) -> Section:
    section = Section(f"Pruning: {name}", [" ".join(sentences)])
    if rows:
        section.parts.append(Listing(rows[: view.max_nodes]))
    if len(rows) > view.max_nodes:
        section.parts.append(f"Not shown: {counted(len(rows) - view.max_nodes, 'later verdict')}.")
    return section


class _Score:
    """The whole tree's error on the validation rows, as rows that it gets right wherever it is just that."""

    def __init__(self, model: Model, validation: Validation) -> None:
        table, targets = validation
        self._n_rows = table.n_rows
        counts_mistakes = len(model.outputs.classes) == 1 and model.costs is None
        self._counts_rows = (
            counts_mistakes and (targets.weights == 1).all() and not model.ensemble.trees[0].spreads
        )
        loss = "mistakes" if self._counts_rows else "total loss"
        rows = counted(table.n_rows, "validation row")
        self.meaning = f"A node's error is its {loss} on those of the {rows} that reach it."

    def sentence(self, error: float) -> str:
        if self._counts_rows:
            return f"gets {self._right(error)} right"
        return f"has the error {count_text(max(error, 0))}"

    def cell(self, error: float, view: View) -> dict[str, object]:
        if self._counts_rows:
            return {"tree then right": self._right(error)}
        return {"tree's error then": view.count(max(error, 0))}

    def _right(self, error: float) -> str:
        return f"{round(self._n_rows - error):,} of {self._n_rows:,}"
