"""How well predictions rank an event, and whether they can be taken at face value."""

from typing import NamedTuple

import numpy as np

from hornbeam.explain.intervals import Rates, Shares
from hornbeam.export.picture.charts import Axis, Plot, Series
from hornbeam.export.picture.palette import COLOURS, EVENT_COLOUR
from hornbeam.export.picture.picture import Picture
from hornbeam.export.wording import event_name, percent, target_name
from hornbeam.model.figures import event_of
from hornbeam.model.given_rows import GivenRows, needs_exposure
from hornbeam.model.model import Model
from hornbeam.runtime.errors import InputError

_WIDTH = 440
_HEIGHT = 280
_MOST_GROUPS = 20
_GROUPS_OF_MANY = 10


class Ranking(NamedTuple):
    """Rows in groups of one prediction each, highest first."""

    predictions: np.ndarray
    events: np.ndarray
    sizes: np.ndarray
    """Rows, or exposure."""

    @classmethod
    def of(cls, predictions: np.ndarray, events: np.ndarray, sizes: np.ndarray) -> "Ranking":
        distinct, groups = np.unique(-predictions, return_inverse=True)
        return cls(-distinct, np.bincount(groups, events), np.bincount(groups, sizes))


def has_events(model: Model) -> bool:
    """Whether it predicts an event's probability, or a Poisson rate."""
    return event_of(model) is not None or (model.predicts_counts and len(model.outputs.names) == 1)


def rank_given_rows(model: Model, given: GivenRows | None, n_jobs: int | None = None) -> Ranking:
    _require_events(model)
    if given is None or given.y is None:
        raise InputError("This chart needs rows: give {X} and {y}.")
    event = event_of(model)
    predictions = model.predict_values(given.table, given.offset, n_jobs)[:, event or 0]
    events = given.y[:, 0] if event is None else given.y[:, 0] == event
    return Ranking.of(predictions, events, np.ones(len(events)) if given.exposure is None else given.exposure)


def rank_training_rows(model: Model) -> Ranking | None:
    """If it is one tree, which keeps the counts."""
    _require_events(model)
    if not model.is_one_tree:
        return None
    figures = model.figures
    leaves = model.ensemble.trees[0].is_leaf
    slot = figures.event or 0
    if np.isnan(figures.rates[0, slot]):
        return None
    return Ranking.of(figures.values[leaves, slot], figures.totals[leaves, slot], figures.sizes[leaves])


def plot_gains(model: Model, given: GivenRows | None) -> Picture:
    training = rank_training_rows(model)
    rankings = {"training rows": training} if training else {}
    if given or not training:
        rankings["rows given"] = rank_given_rows(model, given)
    return gains_chart(model, rankings, given)


def plot_calibration(model: Model, given: GivenRows | None) -> Picture:
    return calibration_chart(model, rank_given_rows(model, given))


def gains_chart(model: Model, rankings: dict[str, Ranking], given: GivenRows | None) -> Picture:
    """The share of the events that is caught, against the share of the rows that is taken."""
    whole = np.array([0.0, 1.0])
    across = Axis(
        f"share of {_size_name(model, given)}, highest predictions first", whole, _WIDTH, label=percent
    )
    plot = Plot(across, Axis(f"share of all {_subject(model)} caught", whole, _HEIGHT, label=percent))
    plot.diagonal(0, 1)
    for (name, ranking), colour in zip(rankings.items(), [COLOURS[0], EVENT_COLOUR], strict=False):
        if ranking.events.any():
            taken, caught = (
                np.append(0, part.cumsum() / part.sum()) for part in (ranking.sizes, ranking.events)
            )
            plot.curve(taken, Series(name, caught, colour))
    return Picture(plot.finish("Gains"), "the cumulative gains")


def calibration_chart(model: Model, ranking: Ranking) -> Picture:
    """The rate that was observed against that which was predicted, for each prediction or each tenth of them."""
    groups = np.arange(len(ranking.sizes))
    if len(groups) > _MOST_GROUPS:
        middles = (ranking.sizes.cumsum() - ranking.sizes / 2) / ranking.sizes.sum()
        _, groups = np.unique(np.floor(middles * _GROUPS_OF_MANY), return_inverse=True)
    sizes = np.bincount(groups, ranking.sizes)
    events = np.bincount(groups, ranking.events)
    predicted = np.bincount(groups, ranking.predictions * ranking.sizes) / sizes
    is_share = bool(model.outputs.classes)
    lows, highs = (
        Shares(events, sizes) if is_share else Rates(events, sizes, np.ones(len(sizes)))
    ).interval()
    # A tiny group's interval is cut at the edge, or it would squash the others.
    largest = max(predicted.max(), (events / sizes).max())
    reach = np.array([0, min(max(highs.max(), largest), 1.25 * largest) or 1])
    label = percent if is_share else None
    title = f"observed rate of {_subject(model)}, with 95% {'' if is_share else 'Poisson '}intervals"
    plot = Plot(Axis("predicted", reach, _WIDTH, label=label), Axis(title, reach, _HEIGHT, label=label))
    plot.diagonal(*reach)
    plot.ranges(predicted, lows, highs.clip(max=reach[1]), EVENT_COLOUR)
    plot.dots(predicted, events / sizes, EVENT_COLOUR)
    return Picture(plot.finish("Calibration"), "observed against predicted rates")


def _size_name(model: Model, given: GivenRows | None) -> str:
    has_exposure = needs_exposure(model) or (given and given.exposure is not None)
    return "exposure" if has_exposure else "rows"


def _subject(model: Model) -> str:
    event = event_of(model)
    return target_name(model) if event is None else event_name(model, event)


def _require_events(model: Model) -> None:
    if not has_events(model):
        raise InputError(
            "This chart is for two classes or for Poisson rates. With more classes, name one as the {event}."
        )
