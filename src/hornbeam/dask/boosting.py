"""The rounds of gradient boosting, on the driver."""

import functools
from fractions import Fraction

import numpy as np

from hornbeam.dask.blocks import Lottery, encode
from hornbeam.dask.boosted_share import Aim, BoostedShare, Sampling
from hornbeam.dask.boosted_tree import ClusterGrower
from hornbeam.dask.labelling import Census
from hornbeam.dask.partitions import Partitions
from hornbeam.dask.selection import select
from hornbeam.dask.shares import Call, Shares
from hornbeam.dask.survey import Survey
from hornbeam.data.binning import find_bins
from hornbeam.data.table import Table
from hornbeam.data.targets import Targets
from hornbeam.learn.boosting import gradient
from hornbeam.learn.boosting.bins import Bins, ColumnBins, lay_out, pack_words
from hornbeam.learn.boosting.fitting import add_rounds, make_loss, objective_of
from hornbeam.learn.boosting.losses import Quantile
from hornbeam.learn.boosting.validation import Validation
from hornbeam.learn.cart.learner import read_directions
from hornbeam.learn.forest.sampling import COLUMN_DRAWS, ROW_DRAWS, round_seeds
from hornbeam.learn.settings import BoostingSettings
from hornbeam.model.ensemble import Ensemble
from hornbeam.model.model import Model
from hornbeam.model.tree import Tree

_HELD_OUT_DRAWS = COLUMN_DRAWS - 1
_LASTING = ("aim", "plant", "split", "step")  # The changes that the scores follow from.


def fit_boosting(
    settings: BoostingSettings, seed: int, partitions: Partitions, census: Census, survey: Survey
) -> Model:
    schema = survey.schema
    directions = read_directions(settings.monotonic_cst, schema, census.extremes)
    rarest = gradient.rarest_category(settings, int(census.counted.sum()))
    by_column = [
        ColumnBins.of_categories(own.counts, rarest, own.has_missing)
        if categorical
        else ColumnBins.of_numbers(own.lows, own.highs, own.has_missing)
        for own, categorical in zip(survey.columns, schema.categorical, strict=True)
    ]
    bins = lay_out(by_column, schema.categorical, int(census.sizes.sum()), 1)
    sampling = Sampling(
        seed,
        Lottery.once(settings.validation_fraction, _HELD_OUT_DRAWS) if settings.early_stopping else None,
        Lottery.once(settings.subsample, ROW_DRAWS) if settings.subsample < 1 else None,
    )
    encoder = functools.partial(
        encode, schema, census.labelling, functools.partial(_code, survey, by_column, bins)
    )
    with Shares(partitions, census.sizes, encoder, functools.partial(BoostedShare, bins, sampling)) as shares:
        booster = _Booster(settings, shares, census, bins, directions, seed)
        validation = _HeldOut(booster, settings.tol) if settings.early_stopping else None
        no_trees = Ensemble((), np.ones(0), booster.aim.base, booster.aim.loss.link, steps=True)
        start = Model(schema, census.labelling.outputs, no_trees, objective=objective_of(settings))
        return add_rounds(start, booster, validation, settings, seed)


def _code(survey: Survey, by_column: list[ColumnBins], bins: Bins, table: Table) -> np.ndarray:
    values = np.empty(table.n_rows)

    def codes_of(position: int) -> np.ndarray:
        values[:], own = table.column(position), survey.columns[position]
        if survey.schema.categorical[position]:
            return by_column[position].code_categories(values, len(own.counts))
        return find_bins(values, own.lows, own.highs, own.has_missing)

    return pack_words(bins, codes_of, table.n_rows, 1)


class _Booster:
    """Like the local `Booster`. The trip that ends a tree also begins the next."""

    mean_loss: float
    held_out_loss: float
    _measures: tuple[Fraction, ...]

    def __init__(
        self,
        settings: BoostingSettings,
        shares: Shares,
        census: Census,
        bins: Bins,
        directions: np.ndarray,
        seed: int,
    ) -> None:
        self._shares, self._directions, self._rate = shares, directions, float(settings.learning_rate)
        self.aim, n_rows = _take_aim(settings, shares, census)
        self._weighted = census.weighted
        count_bits = int(census.sizes.sum()).bit_length()
        limits = gradient.read_limits(settings, n_rows, len(bins.columns), count_bits)
        self._grower = ClusterGrower(shares, bins, limits, directions)
        self._round_seeds = round_seeds(seed, 0, settings.n_estimators + 1)
        self._move(Call("aim", (self.aim,)))

    def add_round(self, seed: int) -> list[Tree]:
        trees, n_scores, first = [], len(self.aim.base), len(self._shares.journal) - 1
        for score in range(n_scores):
            if not self._measures[-1]:
                raise ValueError("subsample drew no row for a round. Raise it.")
            tree = self._grower.grow(seed ^ score, list(map(float, self._measures)))
            leaves = np.flatnonzero(tree.is_leaf)
            places, sizes = self._grower.places[leaves], tree.nodes["weight"].copy()
            if self._weighted:
                sizes[leaves] = self._shares.ask([Call("sizes", (places,))])[0] / self.aim.mean_weight
            if isinstance(loss := self.aim.loss, Quantile):
                steps = np.zeros(tree.node_count)
                steps[leaves] = self._rate * _error_quantiles(self._shares, True, places, loss.level)
            else:  # These look at no row for their steps.
                steps = loss.steps(tree.values[:, 0], np.empty(0), np.empty(0), self._rate)
            gradient.settle(tree, steps, sizes, self._directions)
            trees.append(tree)
            step = Call("step", (score, places, tree.values[leaves, 0]))
            if score + 1 < n_scores:
                (self._measures,) = self._shares.ask([Call("measures")], [step, Call("derive", (score + 1,))])
            else:
                journal = self._shares.journal
                journal[first:] = [change for change in journal[first:] if change.method in _LASTING]
                self._move(step)
        gradient.check_loss(self.mean_loss, self._rate)
        return trees

    def _move(self, change: Call) -> None:
        move = Call("move", (next(self._round_seeds),))
        losses, self._measures = self._shares.ask([Call("losses"), Call("measures")], [change, move])
        self.mean_loss, self.held_out_loss = map(float, losses)


def _take_aim(settings: BoostingSettings, shares: Shares, census: Census) -> tuple[Aim, int]:
    """The aim, and how many rows there are to train on."""
    outputs = census.labelling.outputs
    n_classes = sum(map(len, outputs.classes))
    (((n_rows, n_held), (training, held)),) = shares.ask([Call("weigh", (n_classes,))])
    if settings.early_stopping and not (n_rows and n_held):
        raise ValueError(
            f"validation_fraction={settings.validation_fraction} of {n_rows + n_held} rows "
            f"leaves none to {'test' if n_rows else 'train'} on."
        )
    # A few rows stand in for all: one for each class, or one with the mean.
    if n_classes:
        y, weights, held_weight = np.arange(n_classes), training, held.sum()
    else:
        y = np.clip([float(training[1] / training[0])], *census.extremes.y)
        weights, held_weight = training[:1], held[0]
    stand_ins = Targets(outputs, y[:, None].astype(np.float64), weights.astype(np.float64))
    loss, mean_weight = make_loss(settings, stand_ins, fitting=True), float(weights.sum() / int(n_rows))
    totals = float(n_rows), float(held_weight) / mean_weight
    aim = Aim(loss, loss.best_constant(), mean_weight, totals)
    if isinstance(loss, Quantile):
        # Nothing stands in for the rows' quantile. From a score of 0, y is the error.
        shares.ask([], [Call("aim", (aim._replace(base=np.zeros(1)),)), Call("plant")])
        aim = aim._replace(base=_error_quantiles(shares, False, np.zeros(1, np.int64), loss.level))
    return aim, int(n_rows)


def _error_quantiles(shares: Shares, drawn: bool, places: np.ndarray, level: float) -> np.ndarray:
    def weigh(prefixes: np.ndarray, shift: int) -> np.ndarray:
        return shares.ask([Call("weigh_errors", (drawn, places, prefixes, shift))])[0]

    return select(weigh, len(places), level)


class _HeldOut(Validation):
    """The rows held out have no weight in the trees, but go through them with the others."""

    def __init__(self, booster: _Booster, tolerance: float) -> None:
        super().__init__([], np.inf, tolerance)
        self._booster = booster

    def _loss_after(self, added: Model) -> float:
        return self._booster.held_out_loss
