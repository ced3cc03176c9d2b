"""The small chart in a split's box: the rows that reach it, over its column, with the cut marked."""

from typing import Any, NamedTuple

import numpy as np

from hornbeam.data.schema import Column
from hornbeam.export.columns import values_of
from hornbeam.export.picture.bins import Bins, by_category, by_range, range_to_show, runs_with_enough_rows
from hornbeam.export.picture.cards import Cards
from hornbeam.export.picture.charts import LARGEST, bulk_of
from hornbeam.export.picture.drawing import GREY, INK, PAPER, RULE, Drawing, Style, framed
from hornbeam.export.picture.fonts import shorten, text_width
from hornbeam.export.picture.outline import Box
from hornbeam.export.picture.palette import COLOURS, EVENT_COLOUR, ClassPalette
from hornbeam.export.wording import counted, digits_to_tell_apart, number, percent, value_text
from hornbeam.model.figures import ratio
from hornbeam.model.given_rows import GivenRows
from hornbeam.model.model import Model

_WIDTH = 148.0
_HEIGHT = 48.0
_LINE = 13.0
_MOST_DOTS = 150
_LONGEST_NAME = 96
_TICK = Style(10, GREY)
_RATE = Style(10, EVENT_COLOUR)


class Arrivals(NamedTuple):
    """The rows at a split that have a value in its column."""

    rows: np.ndarray
    shares: np.ndarray
    values: np.ndarray


class SplitCharts:
    def __init__(self, model: Model, cards: Cards, given: GivenRows) -> None:
        (self._tree,) = model.ensemble.trees
        self._table = given.table
        self._palette = cards.palette
        self._digits = digits_to_tell_apart(model) - 1
        self._event = cards.figures.event
        self._exposure = given.exposure
        self._y = None if given.y is None else given.y[:, 0]
        is_stacked = isinstance(cards.palette, ClassPalette)
        self._has_rates = self._y is not None and (self._event is not None or model.criterion == "poisson")
        self._has_means = self._y is not None and not (is_stacked or self._has_rates)
        # In preorder, the rows that end below a node lie side by side.
        rows, ends, shares = model.predictor.arrivals(given.table)
        order = np.argsort(self._tree.ids[ends], kind="stable")
        self._rows = rows[order]
        self._ids = self._tree.ids[ends][order]
        self._shares = shares[order]

    def note(self) -> str:
        if self._has_rates:
            return "In the charts, bars count the rows given, red marks give their rate, and dashes mark the cut."
        if self._has_means:
            return "Charts show the target of the rows given, and its means, against the column; dashes mark the cut."
        return "In the charts, bars count the rows given, and dashes mark the cut."

    def draw(self, box: Box) -> Drawing | None:
        if not box.children:
            return None
        index = box.nodes[0]
        node = self._tree.nodes[index]
        first = self._tree.ids[index]
        here = slice(*np.searchsorted(self._ids, [first, first + self._tree.sizes[index]]))
        values = values_of(self._table, node["column"], self._rows[here])
        if not (known := np.abs(values) < LARGEST).any():
            return None
        arrivals = Arrivals(self._rows[here][known], self._shares[here][known], values[known])
        column = self._table.schema.columns[node["column"]]
        threshold = float(node["threshold"])
        if column.has_levels:
            chart = self._category_bars(arrivals, by_category(column, arrivals.values.astype(np.intp), box))
        elif self._has_means and self._y is not None:
            chart = self._scatter(column, arrivals, self._y[arrivals.rows], threshold)
        else:
            chart = self._histogram(column, arrivals, threshold)
        return framed(chart, 4, 3, PAPER, rx=3)

    def _histogram(self, column: Column, arrivals: Arrivals, threshold: float) -> Drawing:
        low, high = range_to_show(arrivals.values, threshold)
        bins = by_range(column, arrivals.values.clip(low, high), threshold)
        drawing = _axis(column, arrivals.values, low, high)
        totals = np.bincount(bins.of_rows, arrivals.shares, len(bins.names))
        parts = self._parts(arrivals, bins)
        step = _WIDTH / len(totals)
        width = min(step * 0.88, 26)
        for bar in np.flatnonzero(totals).tolist():
            top = _HEIGHT
            tip = f"{bins.names[bar]}: {counted(round(totals[bar]), 'row')}"
            for colour, part in parts[bar].items():
                height = max((_HEIGHT - 3) * part / totals.max(), 0.6)
                top -= height
                drawing.rect((bar + 0.5) * step - width / 2, top, width, height, colour, tip=tip)
        for cut in bins.cuts:
            _mark_cut(drawing, cut * step)
        if not self._has_rates:
            return drawing
        runs = runs_with_enough_rows(totals, bins.cuts)
        rates = self._rates(arrivals, runs[bins.of_rows])
        middles = np.bincount(runs, totals * (np.arange(len(totals)) + 0.5)) / np.bincount(runs, totals)
        highest = rates.max()
        for middle, rate in zip(middles.tolist(), rates.tolist(), strict=True):
            y = _HEIGHT - (_HEIGHT - 5) * rate / (highest or 1)
            drawing.add("circle", self._write(rate), cx=middle * step, cy=y, r=1.9, fill=EVENT_COLOUR)
        return _with_scale(drawing, self._write(0), self._write(highest) if highest else "", _RATE)

    def _scatter(self, column: Column, arrivals: Arrivals, y: np.ndarray, threshold: float) -> Drawing:
        """Some of the rows, and the mean of all on each side of the cut. Outliers are drawn at the edges."""
        low, high = range_to_show(arrivals.values, threshold)
        drawing = _axis(column, arrivals.values, low, high)
        sides = [arrivals.values <= threshold, arrivals.values > threshold]
        means = [np.average(y[side], weights=arrivals.shares[side]) for side in sides if side.any()]
        bottom, top = bulk_of(y)
        bottom = min(bottom, *means)
        top = max(top, *means)

        def across(values: np.ndarray | float) -> Any:
            return np.interp(values, [low, high], [3, _WIDTH - 3])

        def up(values: np.ndarray | float) -> Any:
            return np.interp(values, [bottom, top], [_HEIGHT - 3, 5])

        chosen = np.random.default_rng(0).permutation(len(y))[:_MOST_DOTS]
        for cx, cy in zip(across(arrivals.values[chosen]).tolist(), up(y[chosen]).tolist(), strict=True):
            drawing.add("circle", cx=cx, cy=cy, r=1.5, fill=COLOURS[0], opacity=0.35)
        edges = [0.0, float(across(threshold)), _WIDTH] if len(means) == 2 else [0.0, _WIDTH]
        for start, stop, mean in zip(edges, edges[1:], means, strict=False):
            level = float(up(mean))
            drawing.line(start, level, stop, level, EVENT_COLOUR, stroke_width=1.8, tip=self._write(mean))
        if len(means) == 2:
            _mark_cut(drawing, edges[1])
        return _with_scale(drawing, self._write(bottom), self._write(top) if top > bottom else "", _TICK)

    def _category_bars(self, arrivals: Arrivals, bins: Bins) -> Drawing:
        """A line for each category: its name, a bar of its rows, and its rate or mean."""
        names = [shorten(name, _LONGEST_NAME, _TICK.size) for name in bins.names]
        has_figures = self._has_rates or self._has_means
        figures = list(map(self._write, self._rates(arrivals, bins.of_rows).tolist())) if has_figures else []
        left = max(text_width(name, _TICK.size) for name in names) + 4
        right = max((text_width(figure, _TICK.size) + 4 for figure in figures), default=0)
        length = max(_WIDTH - left - right, 40)
        drawing = Drawing(left + length + right, _LINE * len(names) + 3 * len(bins.cuts))
        totals = np.bincount(bins.of_rows, arrivals.shares, len(names))
        parts = self._parts(arrivals, bins)
        y = 0.0
        for bar, name in enumerate(names):
            if bar in bins.cuts:
                drawing.line(0, y + 1.5, drawing.width, y + 1.5, INK, stroke_dasharray="3 2")
                y += 3
            drawing.text(left - 4, y + _LINE / 2, name, _TICK, "end")
            x = left
            tip = f"{bins.names[bar]}: {counted(round(totals[bar]), 'row')}"
            for colour, part in parts[bar].items():
                width = max(length * part / totals.max(), 0.6)
                drawing.rect(x, y + 2, width, _LINE - 4, colour, tip=tip)
                x += width
            if figures:
                drawing.text(drawing.width, y + _LINE / 2, figures[bar], _RATE, "end")
            y += _LINE
        return drawing

    def _parts(self, arrivals: Arrivals, bins: Bins) -> list[dict[str, float]]:
        """Each bar's rows, by colour."""
        colours = [RULE]
        places = np.zeros(len(arrivals.rows), np.intp)
        if self._y is not None and isinstance(self._palette, ClassPalette):
            by_slot = [*self._palette.colours, RULE]  # The last is for a class that the model lacks.
            colours = list(dict.fromkeys(by_slot))
            places = np.array(list(map(colours.index, by_slot)))[self._y[arrivals.rows].astype(np.intp)]
        sums = np.bincount(
            bins.of_rows * len(colours) + places, arrivals.shares, len(bins.names) * len(colours)
        )
        return [
            {colour: part for colour, part in zip(colours, bar, strict=True) if part}
            for bar in sums.reshape(-1, len(colours)).tolist()
        ]

    def _rates(self, arrivals: Arrivals, bins: np.ndarray) -> np.ndarray:
        """Each bin's share of events, its events for each unit of exposure, or its mean."""
        assert self._y is not None
        y = self._y[arrivals.rows]
        totals = arrivals.shares * (y if self._event is None else y == self._event)
        sizes = arrivals.shares * (1 if self._exposure is None else self._exposure[arrivals.rows])
        return ratio(np.bincount(bins, totals), np.bincount(bins, sizes))

    def _write(self, figure: float) -> str:
        return number(figure, self._digits, True) if self._event is None else percent(figure)


def _axis(column: Column, values: np.ndarray, low: float, high: float) -> Drawing:
    """An empty chart, with its ends named. An end that gathers outliers says so."""
    drawing = Drawing(_WIDTH, _HEIGHT + 14)
    drawing.line(0, _HEIGHT, _WIDTH, _HEIGHT)
    first = ("≤ " if values.min() < low else "") + value_text(column, low)
    last = ("≥ " if values.max() > high else "") + value_text(column, high)
    drawing.text(0, _HEIGHT + 9, shorten(first, _WIDTH, _TICK.size), _TICK, "start")
    if high > low:
        if text_width(first + last, _TICK.size) > _WIDTH - 6:
            drawing.height += _LINE
        drawing.text(_WIDTH, drawing.height - 5, shorten(last, _WIDTH, _TICK.size), _TICK, "end")
    return drawing


def _mark_cut(drawing: Drawing, x: float) -> None:
    drawing.line(x, 0, x, _HEIGHT + 3, INK, stroke_width=1.2, stroke_dasharray="3 2")


def _with_scale(chart: Drawing, bottom: str, top: str, style: Style) -> Drawing:
    """The chart, with the two ends of its upright scale on its left."""
    margin = max(text_width(bottom, style.size), text_width(top, style.size))
    drawing = Drawing()
    drawing.text(margin, _HEIGHT - 4, bottom, style, "end")
    drawing.text(margin, 5, top, style, "end")
    drawing.place(chart, margin + 4, 0)
    return drawing
