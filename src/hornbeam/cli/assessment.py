"""What `fit` measures of its model: the scores, what smaller trees would score, and which columns matter."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hornbeam.cli import held_out
from hornbeam.cli.errors import in_shell_terms
from hornbeam.cli.scores import FoldModels, Score, constant_figures, named, out_of_bag_score
from hornbeam.cli.training import Training
from hornbeam.explain.metrics import Metrics, in_words
from hornbeam.export.listing import Listing
from hornbeam.learn.pruning.choice import prune_to_leaves
from hornbeam.model.model import Model

_SMALLER_SIZES = (4, 8, 12, 24, 48)
_LARGER_SIZES = (8, 12)  # As many segments as a meeting usually wants.
_FIGURES_BY_SIZE = ("accuracy", "roc_auc", "log_loss", "r2", "rmse", "deviance_explained")
_ADVICE = {
    "groups": "If the model will meet new values of {!r}, go by their score, and name that column in --group.",
    "time": "If the model will meet later values of {!r}, go by the latest rows, and name that column in --time.",
}


@dataclass
class Assessment:
    scores: list[Score] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    constant: Metrics | None = None
    sizes: dict[int, Metrics] = field(default_factory=dict)
    """By a tree's leaves, among them its own."""
    importances: np.ndarray | None = None

    def __str__(self) -> str:
        lines = [*map(str, self.scores), *(f"Score: none. {failure}" for failure in self.failures)]
        if self.constant and self.scores:
            lines.append(
                f"Always predicting the commonest class has accuracy {self.constant['accuracy']:.4f}, "
                f"and the classes' shares have log loss {self.constant['log_loss']:.4f}."
            )
        if len(self.scores) > 1 and self.scores[0].held_out.kind == "rows":
            lines += (_ADVICE[score.held_out.kind].format(score.held_out.column) for score in self.scores[1:])
        return "\n".join(lines)

    def cost_of_size(self) -> str:
        if not self.sizes:
            return ""
        rows = Listing(
            {"leaves": leaves, **dict(in_words({name: figures.get(name) for name in _FIGURES_BY_SIZE}))}
            for leaves, figures in self.sizes.items()
        )
        return (
            f"Other sizes, scored in the same way:\n{rows!r}\n"
            "`--leaves N` gives one of them. `hornbeam prune MODEL --leaves N -o MODEL` cuts back a saved tree.\n"
            "`--model small --leaves N` searches for the best tree of that size."
        )

    def as_json(self) -> dict[str, Any]:
        sizes = [{"leaves": leaves, **named(figures)} for leaves, figures in self.sizes.items()]
        return {
            "scores": [score.as_json() for score in self.scores],
            "constant": self.constant,
            "sizes": sizes,
        }


def assess(
    model: Model, unfitted: Any, training: Training, leaves: int | None, **fit_options: Any
) -> Assessment:
    """`model` was fitted on all rows. Copies of `unfitted` are fitted on parts of them, and pruned to `leaves`."""
    found = Assessment(constant=constant_figures(training) if model.outputs.classes else None)
    try:
        first, *others = held_out.asked_for(training)
        folds = FoldModels(unfitted, training, first, leaves, **fit_options)
        at_random = first.kind == "rows" and training.copies is None
        found.scores.append((out_of_bag_score(model, training) if at_random else None) or folds.score)
        found.importances = folds.importances()
        if model.is_one_tree:
            found.sizes = _score_sizes(model, folds)
        for other in [*others, *held_out.also_worth_a_score(training, model)]:
            found.scores.append(FoldModels(unfitted, training, other, leaves, **fit_options).score)
    except ValueError as error:  # Part of a table can be unfit to learn from, although all of it was not.
        found.failures.append(in_shell_terms(error))
    return found


def _score_sizes(model: Model, folds: FoldModels) -> dict[int, Metrics]:
    own = model.ensemble.trees[0].n_leaves
    wanted = [most for most in _SMALLER_SIZES if most < own]
    if model.grown:
        wanted += [most for most in _LARGER_SIZES if most > own]
    reached = {prune_to_leaves(model, most).ensemble.trees[0].n_leaves for most in wanted} - {1, own}
    sizes = {leaves: folds.figures(leaves) for leaves in reached}
    if own > 1:
        sizes[own] = folds.score.figures
    return dict(sorted(sizes.items())) if reached else {}
