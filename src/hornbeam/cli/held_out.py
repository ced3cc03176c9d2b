"""Ways of holding rows out of a fit: at random, by whole groups, or the latest."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from hornbeam.cli.identifiers import is_time
from hornbeam.cli.training import Training
from hornbeam.data.texts import is_text
from hornbeam.export.wording import counted
from hornbeam.learn.pruning.folds import Fold, deal_folds, read_groups
from hornbeam.model.conditions import printable
from hornbeam.model.model import Model

FOLDS = 5
_MOST_ROWS_TO_CROSS_VALIDATE = 10_000
_MOST_ROWS_TO_REFIT = 200_000
_MOST_UNASKED = 2  # Of each kind, since every one takes more fits.
_FEWEST_GROUPS = 10
_FEWEST_UNNAMED_GROUPS = 20
_IMPORTANCE_THAT_MATTERS = 0.1


@dataclass(frozen=True)
class HeldOut:
    """Rows to fit on and rows to score, the same for whichever estimator is tried."""

    kind: Literal["rows", "groups", "time"]
    column: str | None
    folds: list[Fold]
    description: str

    @property
    def purpose(self) -> str:
        """The words that follow "Score"."""
        column = printable(self.column)
        return {"rows": "", "groups": f" for new {column}", "time": f" on the latest {column}"}[self.kind]


def asked_for(training: Training, n_folds: int | None = None) -> list[HeldOut]:
    """Those that --group and --time name, or else rows at random. Without `n_folds`, a large table gets one."""
    named = [by_groups(training, training.groups, n_folds)] if training.groups is not None else []
    named += [by_time(training, training.times)] if training.times is not None else []
    return named or [by_rows(training, n_folds)]


def also_worth_a_score(training: Training, model: Model, n_folds: int | None = None) -> list[HeldOut]:
    """Unless the person chose: new values of a repeating id, and the latest rows if a date matters to the model.

    Rows held out at random have relatives and neighbours among the others, which the user's next rows will not.
    """
    if training.groups is not None or training.times is not None:
        return []
    importances = model.feature_importances_
    leading = [training.X.to_series(int(position)) for position in np.argsort(-importances, kind="stable")]
    mattering = leading[: np.count_nonzero(importances >= _IMPORTANCE_THAT_MATTERS)]
    ids = sorted(training.repeating_ids, key=lambda cells: -cells.n_unique())
    groups = {cells.name: cells for cells in ids if cells.n_unique() >= _FEWEST_GROUPS}
    groups |= {c.name: c for c in mattering if is_text(c) and c.n_unique() >= _FEWEST_UNNAMED_GROUPS}
    times = [cells for cells in mattering if is_time(cells) and cells.drop_nulls().n_unique() >= FOLDS]
    return [
        *(by_groups(training, cells, n_folds) for cells in list(groups.values())[:_MOST_UNASKED]),
        *(by_time(training, cells) for cells in times[:_MOST_UNASKED]),
    ]


def by_rows(training: Training, n_folds: int | None) -> HeldOut:
    folds, description = _deal(training, training.copies, n_folds)
    return HeldOut(
        "rows", None, folds, description + ("" if training.copies is None else ", copies together")
    )


def by_groups(training: Training, cells: pl.Series, n_folds: int | None) -> HeldOut:
    """A row with no label is a group of its own."""
    ranks = cells.rank("dense").cast(pl.Int64)
    labels = ranks.zip_with(ranks.is_not_null(), -pl.int_range(len(cells), eager=True))
    folds, description = _deal(training, read_groups(labels, len(cells)), n_folds)
    return HeldOut("groups", cells.name, folds, description)


def by_time(training: Training, cells: pl.Series) -> HeldOut:
    """About the latest fifth. Rows of one time stay together, and those with no time are on neither side."""
    dated = cells.drop_nulls().sort()
    if dated.n_unique() < 2:
        raise ValueError(f"{cells.name!r} has only one time, so no rows are later than others.")
    first = max(dated[len(dated) * (FOLDS - 1) // FOLDS], dated.filter(dated > dated[0])[0])
    earlier, later = (side.fill_null(False).arg_true().to_numpy() for side in (cells < first, cells >= first))
    earlier = np.sort(earlier[cells[earlier].arg_sort().to_numpy()[-_MOST_ROWS_TO_REFIT:]])
    description = (
        f"{counted(len(later), 'row')} from {first} on, after a separate fit on {len(earlier):,} before"
    )
    return HeldOut("time", cells.name, [(earlier, later)], description)


def _deal(training: Training, groups: np.ndarray | None, n_folds: int | None) -> tuple[list[Fold], str]:
    """Cross-validation for a small table. For a large one a single fit, on a bounded number of rows."""
    n_rows = len(training.y)
    if n_rows < 2:
        raise ValueError("One row is too few to score a model on.")
    with training.reworded():
        folds = deal_folds(training.targets, min(n_folds or FOLDS, n_rows), 0, groups)
    if n_folds or n_rows <= _MOST_ROWS_TO_CROSS_VALIDATE:
        return list(folds), f"{len(folds)}-fold cross-validation"
    train, test = folds[0]
    if len(train) > _MOST_ROWS_TO_REFIT:
        train = np.sort(np.random.default_rng(0).choice(train, _MOST_ROWS_TO_REFIT, replace=False))
    return [(train, test)], f"{len(test):,} held-out rows, after a separate fit on {len(train):,} others"
