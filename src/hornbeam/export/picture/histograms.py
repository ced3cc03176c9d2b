"""At each split, the spread of the rows that reach it over its column, with the cut marked."""

import numpy as np

from hornbeam.data.schema import Column, Kind
from hornbeam.data.table import Table
from hornbeam.export.columns import values_of
from hornbeam.export.picture.charts import LARGEST
from hornbeam.export.picture.drawing import GREY, INK, RULE, Drawing, Style
from hornbeam.export.picture.fonts import text_width
from hornbeam.export.picture.outline import Box
from hornbeam.export.picture.palette import ClassPalette, Palette
from hornbeam.export.wording import counted, value_text
from hornbeam.model.model import Model
from hornbeam.model.nodes import subtree_totals

_WIDTH = 148.0
_HEIGHT = 44.0
_MOST_BARS = 24
_TICK = Style(10, GREY)


class Histograms:
    """`y` is each row's class slot, or its number, or None."""

    def __init__(self, model: Model, palette: Palette, table: Table, y: np.ndarray | None) -> None:
        (self._tree,) = model.ensemble.trees
        self._palette = palette
        self._y = y
        self._table = table
        # In preorder, the rows that end below a node lie side by side.
        rows, ends, shares = model.predictor.arrivals(table)
        order = np.argsort(self._tree.ids[ends], kind="stable")
        self._rows = rows[order]
        self._ids = self._tree.ids[ends][order]
        self._shares = shares[order]
        self._sizes = subtree_totals(self._tree, np.ones(self._tree.node_count, int))

    def draw(self, box: Box) -> Drawing | None:
        if not box.children:
            return None
        index = box.nodes[0]
        node = self._tree.nodes[index]
        first = self._tree.ids[index]
        here = slice(*np.searchsorted(self._ids, [first, first + self._sizes[index]]))
        values = values_of(self._table, node["column"], self._rows[here])
        if not (known := np.abs(values) < LARGEST).any():
            return None
        column = self._table.schema.columns[node["column"]]
        values = values[known]
        drawing = Drawing(_WIDTH, _HEIGHT + 17)
        if column.kind is Kind.CATEGORY:
            bars, tips, cuts = _by_category(drawing, column, values.astype(np.intp), box)
        else:
            bars, tips, cuts = _by_range(drawing, column, values, float(node["threshold"]))
        self._draw_bars(drawing, bars, tips, self._rows[here][known], self._shares[here][known])
        drawing.line(0, _HEIGHT + 3, _WIDTH, _HEIGHT + 3)
        for x in (_WIDTH * cut / len(tips) for cut in cuts):
            drawing.line(x, 0, x, _HEIGHT + 6, INK, stroke_width=1.3, stroke_dasharray="3 2")
        return drawing

    def _draw_bars(
        self, drawing: Drawing, bars: np.ndarray, tips: list[str], rows: np.ndarray, shares: np.ndarray
    ) -> None:
        """Stacked by class, or shaded by the mean target."""
        totals = np.bincount(bars, shares, len(tips))
        step = _WIDTH / len(tips)
        for bar in np.flatnonzero(totals):
            weights = shares[bars == bar]
            parts = {RULE: totals[bar]}
            if self._y is not None and isinstance(self._palette, ClassPalette):
                colours = np.array([*self._palette.colours, RULE])[self._y[rows[bars == bar]].astype(np.intp)]
                order = dict.fromkeys([*self._palette.colours, RULE])
                parts = {colour: weights[colours == colour].sum() for colour in order if colour in colours}
            elif self._y is not None:
                mean = np.average(self._y[rows[bars == bar]], weights=weights)
                parts = {self._palette.colours_of(np.array([[mean]]))[0]: totals[bar]}
            top = _HEIGHT + 3
            gap = max(step * 0.12, step - 26)
            tip = f"{tips[bar]}: {counted(round(totals[bar]), 'row')}"
            for colour, amount in parts.items():
                height = max(_HEIGHT * amount / totals.max(), 0.6)
                top -= height
                drawing.rect(bar * step + gap / 2, top, step - gap, height, colour, tip=tip)


Bars = tuple[np.ndarray, list[str], list[float]]
"""Each row's bar, each bar's name, and where the cuts fall, counted in bars."""


def _by_range(drawing: Drawing, column: Column, values: np.ndarray, threshold: float) -> Bars:
    """Bars of one width, laid so that the cut falls between two of them."""
    low = float(values.min())
    high = float(values.max())
    cut = threshold if abs(threshold) < LARGEST else low
    step = (max(high, cut) / _MOST_BARS - min(low, cut) / _MOST_BARS) or 1.0
    distinct = np.unique(values)
    if len(distinct) > 1 and (unit := np.diff(distinct).min()) > step / 8:
        # Values on a coarse scale: each bar takes equally many of its steps, or the bars would form a comb.
        step = np.ceil(step / unit) * unit
        cut = low + (np.floor((cut - low) / unit + 1e-6) + 0.5) * unit
    places = np.ceil(values / step - cut / step).astype(np.int64)  # 0 is the last bar left of the cut.
    first = min(places.min(), 0)
    last = max(places.max(), 1)
    ends = [value_text(column, end) for end in (low, high)]
    if sum(text_width(end, _TICK.size) for end in ends) < _WIDTH - 6:
        drawing.text(0, _HEIGHT + 11, ends[0], _TICK, "start")
        drawing.text(_WIDTH, _HEIGHT + 11, ends[1] if high > low else "", _TICK, "end")
    tips = [
        f"about {value_text(column, float(np.clip(cut + (place - 0.5) * step, low, high)))}"
        for place in range(first, last + 1)
    ]
    return places - first, tips, [1 - first] * (abs(threshold) < LARGEST)


def _by_category(drawing: Drawing, column: Column, codes: np.ndarray, box: Box) -> Bars:
    """A bar for each of a branch's commonest categories, and one for its others."""
    counts = np.bincount(codes, minlength=len(column.levels) + 1)
    names = [*column.levels, "unseen"]
    bar_of = np.full(len(counts), -1)
    tips: list[str] = []
    cuts: list[float] = []
    most = max(_MOST_BARS // len(box.children), 1)
    for child in [*box.children, None]:  # Last, the categories that no branch takes.
        taken = bar_of < 0
        if child and child.condition and child.condition.codes is not None:
            taken &= np.isin(np.arange(len(counts)), child.condition.codes) != child.condition.negated
        if len(members := np.flatnonzero(taken & (counts > 0))):
            members = members[np.argsort(-counts[members], kind="stable")]
            bar_of[members] = len(tips) + np.minimum(np.arange(len(members)), most - 1)
            cuts.append(len(tips))
            tips += [str(names[code]) for code in members[:most]]
            tips[-1] = "others" if len(members) > most else tips[-1]
    step = _WIDTH / len(tips)
    if all(text_width(tip, _TICK.size) < step - 2 for tip in tips):
        for place, tip in enumerate(tips):
            drawing.text((place + 0.5) * step, _HEIGHT + 11, tip, _TICK)
    else:
        drawing.text(
            _WIDTH / 2, _HEIGHT + 11, counted(int(np.count_nonzero(counts)), "category", "categories"), _TICK
        )
    return bar_of[codes], tips, cuts[1:]
