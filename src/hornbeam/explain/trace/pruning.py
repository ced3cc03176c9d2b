"""The pruning steps: verdicts from the leaves up, and the weakest links with their g(t)."""

import math
from typing import NamedTuple

import numpy as np

from hornbeam.explain.trace.view import View, name_test
from hornbeam.explain.worksheet import Section
from hornbeam.export.listing import Listing
from hornbeam.export.wording import counted
from hornbeam.learn.multiway.learner import MultiwayLearner
from hornbeam.learn.multiway.raising import KEPT, MADE_LEAF, VERDICT
from hornbeam.learn.pruning.bottom_up import error_based
from hornbeam.learn.pruning.cost_complexity import Subtrees
from hornbeam.learn.pruning.errors import BRIER, loss_of
from hornbeam.learn.settings import TreeSettings
from hornbeam.model.model import Model
from hornbeam.model.tree import Tree

_FEW_SPLITS = 6  # Then each step shows the g(t) of every split, and not only the least.
_OUTCOMES = ("kept", "made a leaf", "largest branch raised")
_ESTIMATES = (
    "A leaf's errors are estimated as its mistakes at their upper confidence limit "
    "(confidence={confidence:g}), and a subtree's as the sum over its leaves. From the leaves up, the smaller "
    "tree is taken unless its estimate is more than 0.1 greater."
)


class Pruned(NamedTuple):
    """A grown tree, and what pruning from the leaves up made of it."""

    grown: Model
    left: Model
    ids: np.ndarray  # For each split that is left, its id in the grown tree.
    verdicts: np.ndarray


def not_pruned(grown: Model) -> Pruned:
    return Pruned(grown, grown, grown.ensemble.trees[0].ids, np.empty(0, VERDICT))


def replay_raising(learner: MultiwayLearner, like: Model, confidence: float, n_jobs: int | None) -> Pruned:
    grown, left, origins, verdicts = learner.show_raising(confidence, n_jobs)
    before, after = (Model.of_tree(like.schema, like.outputs, tree, like.costs) for tree in (grown, left))
    return Pruned(before, after, grown.ids[origins], verdicts)


def replay_estimates(grown: Model, confidence: float) -> Pruned:
    (tree,) = grown.ensemble.trees
    mask, as_leaf, as_subtree = error_based(grown, confidence)
    columns = np.arange(len(mask)), np.where(mask, MADE_LEAF, KEPT), as_leaf, as_subtree, mask * math.nan
    verdicts = np.array(np.rec.fromarrays(columns, VERDICT))[splits_from_the_leaves(tree)]
    return Pruned(grown, grown.pruned(mask), tree.ids[kept_nodes(tree, mask)], verdicts)


def splits_from_the_leaves(tree: Tree) -> np.ndarray:
    """In the order in which pruning judges them."""
    upward = tree.preorder[::-1]
    return upward[~tree.is_leaf[upward]]


def shown_verdicts(tree: Tree, judged: np.ndarray, view: View) -> np.ndarray:
    """The places, among the nodes that were judged, of those nearest the root."""
    return np.sort(np.argsort(tree.depths[judged], kind="stable")[: view.max_nodes])


def closing_lines(grown: Tree, left: Tree, n_not_shown: int) -> list[str]:
    lines = [f"Not shown: {counted(n_not_shown, 'verdict')} on deeper nodes."] if n_not_shown else []
    return [*lines, f"Leaves: {grown.n_leaves:,} before, {left.n_leaves:,} after."]


def kept_nodes(tree: Tree, mask: np.ndarray) -> np.ndarray:
    """For each node of `tree.collapse(mask)`, the node that it was."""
    numbered = Tree(tree.nodes, np.arange(tree.node_count)[:, None], tree.pairs)
    return numbered.collapse(mask).values[:, 0].astype(np.intp)


def verdict_section(pruned: Pruned, settings: TreeSettings, view: View) -> Section:
    (grown,) = pruned.grown.ensemble.trees
    (left,) = pruned.left.ensemble.trees
    verdicts = pruned.verdicts
    shown = shown_verdicts(grown, verdicts["node"], view)
    raising = not np.isnan(verdicts["raised"]).all()
    rows = Listing()
    for node, verdict, as_leaf, as_subtree, raised in verdicts[shown].tolist():
        row = {"node": int(grown.ids[node]), "test": name_test(pruned.grown, node)}
        row |= {"as a leaf": view.figure(as_leaf), "as a subtree": view.figure(as_subtree)}
        row |= {"its largest branch": view.figure(raised)} if raising else {}
        rows.append(row | {"verdict": _OUTCOMES[verdict]})
    section = Section(f"Pruning: {settings.pruning}")
    section.parts += [
        _ESTIMATES.format(confidence=settings.confidence),
        rows,
    ]
    if len(np.unique(verdicts["node"][shown])) < len(shown):
        section.parts.append("A raised branch takes all its parent's rows, so its tests are judged again.")
    section.parts += closing_lines(grown, left, len(verdicts) - len(shown))
    return section


def weakest_link_section(
    pruned: Pruned, alpha: float, cv_errors: np.ndarray | None, settings: TreeSettings, view: View
) -> Section:
    subtrees = Subtrees(pruned.left)
    links, removed = subtrees.steps()
    prunes = bool(alpha) or cv_errors is not None
    n_taken = int(subtrees.mask(alpha)[links].sum()) if prunes else 0
    # The steps around the last one taken say the most. If none is, those near the root do.
    first = max(min((n_taken or len(links)) - view.max_nodes // 2, len(links) - view.max_nodes), 0)
    steps = range(len(links))[first : first + view.max_nodes]
    leaves = subtrees.tree.n_leaves - np.cumsum(removed)
    rows = Listing()
    for step in steps:
        weakest = int(links[step]), int(removed[step]) + 1, subtrees.node_alphas[links[step]] * removed[step]
        outcome = (
            f"{'cut' if step < n_taken else 'would be cut'}: {counted(leaves[step], 'leaf', 'leaves')} left"
        )
        for node, n_leaves, saving in _standing_splits(subtrees, links[:step]) or [weakest]:
            cost = subtrees.costs[node]
            is_weakest = node == links[step]
            row = {"step": step + 1, "node t": int(pruned.ids[node]), "test": name_test(pruned.left, node)}
            row |= {"C(t)": view.figure(cost), "C(Tt)": view.figure(cost - saving, cost), "|Tt|": n_leaves}
            row["g(t)"] = view.figure(saving / (n_leaves - 1), cost)
            if cv_errors is not None:
                subtree = np.searchsorted(subtrees.alphas, subtrees.node_alphas[node])
                row["cv error"] = view.figure(cv_errors[subtree] if is_weakest else math.nan)
            rows.append(row | {"note": outcome if is_weakest else ""})
    meaning = "impurity" if pruned.left.costs is None else "mean cost of mistakes"
    section = Section("Pruning: cost-complexity")
    section.parts += [
        f"C(t) is node t's {meaning} times its share of the rows. C(Tt) is the sum of that over the |Tt| leaves "
        "below it. Each step cuts the node with the least g(t) = (C(t) - C(Tt)) / (|Tt| - 1). The steps with "
        "g(t) <= alpha are taken.",
        rows,
    ]
    if len(steps) < len(links):
        section.parts.append(f"Shown: steps {steps[0] + 1:,} to {steps[-1] + 1:,} of {len(links):,}.")
    if cv_errors is not None:
        rule = "the least" if settings.pruning == "cv" else "within one standard error of the least"
        metric = " (the Brier score)" if loss_of(pruned.left, settings.cv_metric) == BRIER else ""
        section.parts.append(
            f"At alpha = 0 the cross-validated error{metric} is {view.figure(cv_errors[0])}. "
            f"The smallest tree whose error is {rule} is taken, unless ccp_alpha cuts more."
        )
    taken = f"alpha = {view.figure(alpha)}: {n_taken:,} of {counted(len(links), 'step')} taken."
    section.parts.append(taken if prunes else "No step is taken, since ccp_alpha is 0.")
    return section


def _standing_splits(subtrees: Subtrees, cut: np.ndarray) -> list[tuple[int, int, float]]:
    """Of a small tree, each split that is left once these are cut: its node, its leaves, and the cost they save."""
    tree = subtrees.tree
    costs = subtrees.costs
    splits = []

    def leaves_below(node: int) -> list[int]:
        if node in cut or not tree.children(node):
            return [node]
        below = [leaf for child in tree.children(node) for leaf in leaves_below(child)]
        splits.append((node, len(below), costs[node] - costs[below].sum()))
        return below

    if tree.node_count - tree.n_leaves <= _FEW_SPLITS:
        leaves_below(0)
    return sorted(splits, key=lambda split: tree.ids[split[0]])
