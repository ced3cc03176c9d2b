"""Gradient boosting's rounds, on the driver."""

import functools
from fractions import Fraction

import numpy as np

from hornbeam.dask.blocks import encode
from hornbeam.dask.boosting_grower import ClusterGrower
from hornbeam.dask.boosting_shard import BoostingShard, Start
from hornbeam.dask.column_summary import TableSummary
from hornbeam.dask.held_out import HoldOut, detect_copies
from hornbeam.dask.partitions import Partitions
from hornbeam.dask.quantiles import select
from hornbeam.dask.sampling import RowSampler
from hornbeam.dask.shards import Call, Shards
from hornbeam.dask.target_summary import TargetSummary
from hornbeam.data.schema import Schema
from hornbeam.data.table import Table
from hornbeam.data.targets import Targets
from hornbeam.learn.boosting.histogram.binning import ColumnBins, lay_out, pack_words
from hornbeam.learn.boosting.histogram.bins import Bins
from hornbeam.learn.boosting.histogram.sums import Totals
from hornbeam.learn.boosting.limits import min_category_rows, read_interactions, read_limits
from hornbeam.learn.boosting.losses.choice import make_loss
from hornbeam.learn.boosting.losses.regression import Quantile
from hornbeam.learn.boosting.metrics import Measurement
from hornbeam.learn.boosting.rounds import add_rounds, model_of_no_trees
from hornbeam.learn.cart.learner import read_directions
from hornbeam.learn.forest.sampling import ROW_DRAWS, round_seeds
from hornbeam.learn.settings import BoostingSettings
from hornbeam.model.model import Model
from hornbeam.model.tree import Tree
from hornbeam.runtime.errors import InputError

_LASTING = ("start", "begin_tree", "split", "add_steps")  # The changes that the scores follow from.


def check_extremes(settings: BoostingSettings, extremes: Targets) -> None:
    """Whether the loss allows the least and the greatest y."""
    make_loss(settings.loss, extremes, settings).check_targets(fitting=True)


def fit_boosting(
    settings: BoostingSettings,
    seed: int,
    partitions: Partitions,
    target_summary: TargetSummary,
    table_summary: TableSummary,
) -> Model:
    schema = table_summary.schema
    category_rows = min_category_rows(settings, int(target_summary.counted.sum()))
    by_column = [
        ColumnBins.of_categories(own.counts, category_rows, own.has_missing)
        if categorical
        else ColumnBins.of_numbers(own.lows, own.highs, own.has_missing)
        for own, categorical in zip(table_summary.columns, schema.categorical, strict=True)
    ]
    bins = lay_out(by_column, schema.categorical, int(target_summary.sizes.sum()))
    hold_out = None
    if settings.early_stopping:
        copies = detect_copies(partitions, target_summary, schema, seed)
        hold_out = HoldOut(settings.validation_fraction, seed, copies)
    subsample = RowSampler.once(settings.subsample, ROW_DRAWS) if settings.subsample < 1 else None
    code = functools.partial(_code, table_summary, by_column, bins)
    encoder = functools.partial(encode, schema, target_summary.reader, code, hold_out)
    make_shard = functools.partial(BoostingShard, bins, subsample)
    with Shards(partitions, target_summary, encoder, make_shard) as workers:
        booster = _ClusterBooster(settings, workers, target_summary, schema, bins, seed)
        start = booster.start
        model = model_of_no_trees(
            schema, target_summary.reader.outputs, start.base, start.loss.link, settings
        )
        return add_rounds(model, booster, booster if settings.early_stopping else None, settings, seed)


def _code(table_summary: TableSummary, by_column: list[ColumnBins], bins: Bins, table: Table) -> np.ndarray:
    values = np.empty(table.n_rows)

    def codes_of(position: int) -> np.ndarray:
        values[:] = table.column(position)
        own = table_summary.columns[position]
        if table_summary.schema.categorical[position]:
            return by_column[position].code_categories(values, len(own.counts))
        return own.find_bins(values)

    return pack_words(bins, codes_of, table.n_rows, 1)


class _ClusterBooster:
    """Like the local `Booster`. The trip that ends a tree also begins the next.

    It is a `Validation` too: the rows held out have no weight in the trees, but go through them with the others.
    """

    mean_loss: float
    _held_out_loss: float
    _totals: tuple[Fraction, ...]

    def __init__(
        self,
        settings: BoostingSettings,
        workers: Shards,
        target_summary: TargetSummary,
        schema: Schema,
        bins: Bins,
        seed: int,
    ) -> None:
        self._workers = workers
        self._directions = read_directions(settings.monotonic_cst, schema, target_summary.extremes)
        self._rate = float(settings.learning_rate)
        self._weighted = target_summary.weighted
        self._round_seeds = round_seeds(seed, 0, settings.n_estimators + 1)
        interactions = read_interactions(settings.interaction_cst, schema, bins.columns["position"])
        self.start, n_rows = _find_start(settings, workers, target_summary)
        limits = read_limits(
            settings, n_rows, len(bins.columns), int(target_summary.sizes.sum()), self.start.loss.scale
        )
        self._grower = ClusterGrower(workers, bins, limits, interactions, self._directions)
        self._begin_round(Call("start", (self.start,)))

    def add_round(self, seed: int) -> list[Tree]:
        trees = []
        n_scores = len(self.start.base)
        journal = self._workers.journal
        first_change = len(journal) - 1
        for score in range(n_scores):
            tree, spans = self._grow_tree(score, seed)
            trees.append(tree)
            add_steps = Call("add_steps", (score, spans, tree.values[tree.is_leaf, 0]))
            if score + 1 < n_scores:
                (self._totals,) = self._workers.ask(
                    [Call("totals")], [add_steps, Call("derive", (score + 1,))]
                )
            else:
                journal[first_change:] = [
                    change for change in journal[first_change:] if change.method in _LASTING
                ]
                self._begin_round(add_steps)
        return trees

    def measure_after(self, trees: list[Tree]) -> Measurement:
        return Measurement("loss", self._held_out_loss)

    def _grow_tree(self, score: int, seed: int) -> tuple[Tree, np.ndarray]:
        """The tree, and the spans of its leaves."""
        totals = Totals(*map(float, self._totals))
        if not totals.hessian:
            raise InputError("{subsample} drew no row for a round. Raise it.")
        draft = self._grower.grow(seed ^ score, totals)
        leaves = np.flatnonzero(draft.nodes["n_children"] == 0)
        spans = self._grower.spans[leaves]
        weights = draft.nodes["n_rows"].astype(np.float64)
        if self._weighted:
            weights[leaves] = self._workers.ask([Call("weights", (spans,))])[0] / self.start.mean_weight
        if isinstance(loss := self.start.loss, Quantile):
            steps = np.zeros(len(draft.nodes))
            steps[leaves] = self._rate * _error_quantiles(self._workers, True, spans, loss.level)
        else:  # These look at no row for their steps.
            steps = loss.leaf_steps(score, draft.newton_steps, np.empty(0), np.empty(0), self._rate)
        return draft.finish(steps, weights, self._directions), spans

    def _begin_round(self, change: Call) -> None:
        changes = [change, Call("begin_round", (next(self._round_seeds),))]
        losses, self._totals = self._workers.ask([Call("losses"), Call("totals")], changes)
        self.mean_loss, self._held_out_loss = map(float, losses)


def _find_start(
    settings: BoostingSettings, workers: Shards, target_summary: TargetSummary
) -> tuple[Start, int]:
    """Also returns how many rows there are to train on."""
    outputs = target_summary.reader.outputs
    n_classes = sum(map(len, outputs.classes))
    (((n_rows, n_held_out), (training, held_out)),) = workers.ask([Call("weigh", (n_classes,))])
    if settings.early_stopping and not (n_rows and n_held_out):
        raise InputError(
            "{validation_fraction=} of {n_rows} rows leaves none to {use} on.",
            validation_fraction=settings.validation_fraction,
            n_rows=n_rows + n_held_out,
            use="test" if n_rows else "train",
        )
    # A few rows stand in for all: one for each class, or one with the mean.
    if n_classes:
        y = np.arange(n_classes)
        weights = training
        held_out_weight = held_out.sum()
    else:
        y = np.clip([float(training[1] / training[0])], *target_summary.extremes.y)
        weights = training[:1]
        held_out_weight = held_out[0]
    stand_ins = Targets(outputs, y[:, None].astype(np.float64), weights.astype(np.float64))
    loss = make_loss(settings.loss, stand_ins, settings)
    loss.check_targets(fitting=True)
    mean_weight = float(weights.sum() / int(n_rows))
    start = Start(
        loss, loss.best_constant(), mean_weight, float(n_rows), float(held_out_weight) / mean_weight
    )
    if isinstance(loss, Quantile):
        # Nothing stands in for the rows' quantile. From a score of 0, y is the error.
        workers.ask([], [Call("start", (start._replace(base=np.zeros(1)),)), Call("begin_tree")])
        start = start._replace(base=_error_quantiles(workers, False, np.zeros(1, np.int64), loss.level))
    return start, int(n_rows)


def _error_quantiles(workers: Shards, drawn: bool, spans: np.ndarray, level: float) -> np.ndarray:
    def weigh(prefixes: np.ndarray, shift: int) -> np.ndarray:
        return workers.ask([Call("weigh_errors", (drawn, spans, prefixes, shift))])[0]

    return select(weigh, len(spans), level)
