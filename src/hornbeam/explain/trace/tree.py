"""The whole worked solution of one tree."""

from collections.abc import Callable
from typing import Any

import numpy as np

from hornbeam.explain.trace import pruning
from hornbeam.explain.trace.binary import BinaryScorer
from hornbeam.explain.trace.multiway import MultiwayScorer
from hornbeam.explain.trace.nodes import Scorer, node_sections
from hornbeam.explain.trace.view import View, tree_text
from hornbeam.explain.worksheet import Section, Worksheet
from hornbeam.export.wording import counted
from hornbeam.learn.learner import Learner
from hornbeam.learn.multiway.learner import MultiwayLearner
from hornbeam.learn.pruning.errors import loss_of
from hornbeam.model.ensemble import Model
from hornbeam.model.tree import Tree

Fit = Callable[[Learner], tuple[Model, dict[str, Any]]]
"""Grows and prunes with a learner, and gives the model and its fitted attributes."""


class _Witness:
    """A learner that remembers its last tree, and the weights that it was grown under."""

    def __init__(self, learner: Learner) -> None:
        self.table, self.targets, self._learner = learner.table, learner.targets, learner

    def grow(
        self, weights: np.ndarray, seed: int, n_jobs: int | None, columns: np.ndarray | None = None
    ) -> Tree:
        tree = self._learner.grow(weights, seed, n_jobs, columns)
        self.last = tree, weights
        return tree


def trace_tree(learner: Learner, fit: Fit, settings: Any, fitted: Model | None, view: View) -> Worksheet:
    """`settings` has a single tree's parameters as attributes, and `learner` is ready for many trees."""
    witness = _Witness(learner)
    final, attributes = fit(learner if settings.pruning in ("cv", "cv-1se") else witness)
    tree, weights = (final.grown, learner.targets.weights) if final.grown else witness.last
    pruned = _prune_upward(
        learner, Model.of_tree(final.schema, final.outputs, tree, final.costs), weights, settings
    )
    (tree,) = pruned.grown.ensemble.trees
    scorer: Scorer = (
        MultiwayScorer(learner, weights, tree, view)
        if isinstance(learner, MultiwayLearner)
        else BinaryScorer(learner, weights, tree, settings, view)
    )
    nodes = node_sections(pruned.grown, learner.table, weights, scorer, settings, view)

    size = (
        f"{counted(int(np.count_nonzero(weights)), 'row')} and {counted(len(final.schema.columns), 'column')}"
    )
    opening = Section(f"{type(settings).__name__} on {size}", [scorer.rule])
    if len(nodes) < tree.node_count:
        opening.parts.append(
            f"Of the {tree.node_count:,} nodes grown, {len(nodes):,} near the root are shown."
        )
    sections = [opening, *nodes]
    if len(pruned.verdicts):
        sections.append(pruning.verdict_section(pruned, settings, view))
    if pruned.left.ensemble.trees[0].node_count > 1:
        alpha = attributes.get("ccp_alpha_", settings.ccp_alpha)
        sections.append(pruning.weakest_link_section(pruned, alpha, attributes, settings, view))
    return Worksheet([*sections, _result(final, fitted, view)])


def _prune_upward(learner: Learner, grown: Model, weights: np.ndarray, settings: Any) -> pruning.Pruned:
    if isinstance(learner, MultiwayLearner) and learner.raises:
        return pruning.replay_raising(learner, grown, float(settings.confidence), settings.n_jobs)
    if settings.pruning == "error-based":
        return pruning.replay_estimates(grown, float(settings.confidence))
    if len(held_out := np.flatnonzero(learner.targets.weights > weights)):
        loss = loss_of(settings)
        return pruning.replay_held_out(
            grown, learner.table.take(held_out), learner.targets.take(held_out), loss
        )
    return pruning.not_pruned(grown)


def _result(final: Model, fitted: Model | None, view: View) -> Section:
    (tree,) = final.ensemble.trees
    section = Section(f"The tree: {counted(tree.n_leaves, 'leaf', 'leaves')}", [tree_text(final, view)])
    if fitted and not _same_tests(tree, fitted.ensemble.trees[0]):
        section.parts.append(
            "This is not the fitted tree: that had other rows or other random draws, or was pruned afterwards."
        )
    return section


def _same_tests(a: Tree, b: Tree) -> bool:
    tests = [tree.nodes[tree.preorder[~tree.is_leaf[tree.preorder]]] for tree in (a, b)]
    return all(
        np.array_equal(tests[0][name], tests[1][name], equal_nan=True) for name in ("column", "threshold")
    )
