"""Pruning by validation rows: before a node is split, or after the whole tree has grown."""

from collections.abc import Callable

from hornbeam.data.table import Table
from hornbeam.data.targets import Targets
from hornbeam.learn.pruning.bottom_up import Judgement, reduced_error
from hornbeam.learn.pruning.errors import ROUNDING, errors_on_rows
from hornbeam.model.model import Model

Validation = tuple[Table, Targets]


def pre_pruning(model: Model, table: Table, targets: Targets, n_jobs: int | None) -> Judgement:
    """Keeps a split only if, over leaves, it has less error on these rows than its node has as a leaf.

    A node's split does not depend on what grows below it. So to cut a grown tree at the first split that fails
    on each path gives the very tree that stopping its growth there would.
    """
    as_leaf, saved = errors_on_rows(model, table, targets, n_jobs)
    return Judgement(saved <= ROUNDING * as_leaf, as_leaf, (as_leaf - saved).clip(0))


BY_VALIDATION: dict[str | None, Callable[[Model, Table, Targets, int | None], Judgement]] = {
    "pre-pruning": pre_pruning,
    "reduced-error": reduced_error,
}
"""By the value of `pruning`."""
