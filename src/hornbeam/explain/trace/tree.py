"""The whole worked solution of one tree."""

from dataclasses import replace
from typing import Any

import numpy as np

from hornbeam.data.table import Table
from hornbeam.data.targets import Targets
from hornbeam.explain.trace import pruning
from hornbeam.explain.trace.binary import BinaryScorer
from hornbeam.explain.trace.multiway import MultiwayScorer
from hornbeam.explain.trace.nodes import Scorer, node_sections
from hornbeam.explain.trace.validation import after_growth, before_growth
from hornbeam.explain.trace.view import View, title_of, tree_text
from hornbeam.explain.worksheet import Section, Worksheet
from hornbeam.export.wording import counted
from hornbeam.learn.learner import Learner
from hornbeam.learn.multiway.learner import MultiwayLearner
from hornbeam.learn.plan import FitPlan
from hornbeam.learn.pruning.validation import Validation
from hornbeam.learn.settings import CartSettings, TreeSettings
from hornbeam.learn.tree import CROSS_VALIDATED, find_groups, grow_and_prune, make_learner
from hornbeam.model.model import Model
from hornbeam.model.tree import Tree


class _RecordingLearner:
    """A learner that remembers its last tree, and the weights that it was grown under."""

    def __init__(self, learner: Learner) -> None:
        self.table = learner.table
        self.targets = learner.targets
        self._learner = learner

    def grow(
        self, weights: np.ndarray, seed: int, n_jobs: int | None, columns: np.ndarray | None = None
    ) -> Tree:
        tree = self._learner.grow(weights, seed, n_jobs, columns)
        self.last = tree, weights
        return tree


def trace_tree(
    name: str,
    table: Table,
    targets: Targets,
    plan: FitPlan[TreeSettings],
    groups: Any,
    validation: Validation | None,
    fitted: Model | None,
    view: View,
) -> Worksheet:
    """Of the estimator with this name, whose tree is grown again. A `fitted` one is compared with the result."""
    settings = plan.settings
    learner = make_learner(table, targets, settings, many=True)
    recorder = _RecordingLearner(learner)
    grower = learner if settings.pruning in CROSS_VALIDATED else recorder
    groups = find_groups(table, targets, settings, groups)
    final = grow_and_prune(
        grower, settings, targets.weights, plan.seed, settings.n_jobs, groups, validation=validation
    )
    tree, weights = (final.grown, learner.targets.weights) if final.grown else recorder.last
    tree = replace(tree, values=tree.observed, unshrunk=None)
    grown = replace(final.with_tree(tree), grown=None)
    if len(held_out := np.flatnonzero(targets.weights > weights)):
        validation = table.take(held_out), targets.take(held_out)
    decisions = None
    if validation:
        decide = before_growth if settings.pruning == "pre-pruning" else after_growth
        decisions = decide(grown, validation, view)
    pruned = decisions.pruned if decisions else _prune_by_estimates(learner, grown, settings)
    (tree,) = pruned.grown.ensemble.trees
    if isinstance(settings, CartSettings):
        scorer: Scorer = BinaryScorer(learner, weights, tree, settings, view)
    else:
        assert isinstance(learner, MultiwayLearner)
        scorer = MultiwayScorer(learner, weights, tree, view)
    stopped = decisions.stopped if decisions else {}
    nodes = node_sections(pruned.grown, learner.table, weights, scorer, settings, view, stopped)

    opening = Section(title_of(name, int(np.count_nonzero(weights)), table), [scorer.rule])
    if len(held_out):
        opening.parts.append(
            "The tree is grown on two thirds of the rows. The others are the validation rows."
        )
    if len(nodes) < tree.node_count:
        opening.parts.append(
            f"Of the {tree.node_count:,} nodes grown, {len(nodes):,} near the root are shown."
        )
    sections = [opening, *nodes]
    if decisions:
        sections.append(decisions.section)
    if len(pruned.verdicts):
        sections.append(pruning.verdict_section(pruned, settings, view))
    if pruned.left.ensemble.trees[0].node_count > 1:
        alpha = settings.ccp_alpha if final.history.ccp_alpha is None else final.history.ccp_alpha
        sections.append(pruning.weakest_link_section(pruned, alpha, final.history.cv_errors, settings, view))
    if final.history.shrinkage and final.ensemble.trees[0].node_count > 1:
        sections.append(_shrinkage_section(final, settings))
    return Worksheet([*sections, _result(final, fitted, view)])


def _prune_by_estimates(learner: Learner, grown: Model, settings: TreeSettings) -> pruning.Pruned:
    if isinstance(learner, MultiwayLearner) and learner.raises:
        return pruning.replay_raising(learner, grown, float(settings.confidence), settings.n_jobs)
    if settings.pruning == "error-based":
        return pruning.replay_estimates(grown, float(settings.confidence))
    return pruning.not_pruned(grown)


def _shrinkage_section(final: Model, settings: TreeSettings) -> Section:
    strength = f"{final.history.shrinkage:g}"
    chosen = ", which gave the least cross-validated loss" if settings.shrinkage == "cv" else ""
    rule = (
        f"The strength is {strength}{chosen}. The root keeps its value. A child's is its parent's, plus "
        f"n / (n + {strength}) of the difference that their rows show, where n is the parent's rows."
    )
    return Section("Shrinkage", [rule])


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
