"""What is written and drawn in each box of a tree. Pictures, DOT and the report share these words."""

import functools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hornbeam.export.outcomes import adjusted_share
from hornbeam.export.picture.box_totals import BoxFigures, BoxTotals
from hornbeam.export.picture.drawing import INK, PLAIN, STRONG, Drawing, Style, framed, paragraph, stack
from hornbeam.export.picture.outline import Box
from hornbeam.export.picture.palette import ClassPalette, Palette, event_palette, number_palette
from hornbeam.export.wording import amount, brief, counted_rows, digits_to_tell_apart, number, percent
from hornbeam.model.model import Model
from hornbeam.model.tree import SPREAD, STOP

TEXT_WIDTH = 150
_LEAST_WIDTH = 56
_LONGEST_EVENT = 12  # Characters. A longer label is left to the legend.
_DETAIL = Style(12, "#39424f")
_NUMBER = Style(10.5, "#39424f")
_SPREADS = {"squared_error": "standard deviation", "absolute_error": "mean absolute deviation"}
_FATES = {SPREAD: "is shared among the branches", STOP: "stops at that split"}
_ADJUSTMENTS = {
    "weighted": "Weighted: with each row counted by its weight.",
    "shrunk": "Shrunk: the prediction, drawn toward the nodes above, since a few rows can mislead.",
    "constrained": "Constrained: the prediction, held within the monotonic constraints.",
}


class Card(NamedTuple):
    heading: str
    figure: str
    """The rate or the mean, unless that is the heading."""
    details: tuple[str, ...]
    number: str
    """Such as `leaf 14`."""
    fill: str
    border: str
    edge: str
    share: float
    """Of the training rows."""
    hidden_leaves: int

    @property
    def lines(self) -> Iterator[str]:
        return filter(None, (self.heading, self.figure, *self.details, self.number))


Words = tuple[str, str, list[str]]
"""A card's heading, figure and details."""


class Cards(dict[Box, Card]):
    """Each box's card."""

    def __init__(self, model: Model, boxes: list[Box]) -> None:
        self._model = model
        (self._tree,) = model.ensemble.trees
        self.figures = model.figures
        self._ids = self._tree.ids.tolist()
        self._is_leaf = self._tree.is_leaf.tolist()
        self._columns = self._tree.nodes["column"].tolist()
        self._write = functools.partial(number, digits=digits_to_tell_apart(model), commas=True)
        has_spread = len(model.outputs.names) == 1 and self._tree.nodes["impurity"][self._tree.is_leaf].any()
        self._spread_name = _SPREADS.get(model.criterion or "") if has_spread else None
        self._event_suffix = _event_suffix(model)
        self._only_prediction = self._find_only_prediction()

        totals = BoxTotals(model, boxes)
        self._places = {box: place for place, box in enumerate(boxes)}
        self._rates = totals.rates
        self.palette, colours = self._colour(totals)
        columns = boxes, totals.box_figures(), colours, totals.shares.tolist(), totals.n_leaves.tolist()
        for box, figures, colour, share, n_leaves in zip(*columns, strict=True):
            hidden = n_leaves if n_leaves > 1 and not box.children else 0
            heading, figure, details = self._words(box, figures, hidden)
            if hidden:
                details.append(f"{hidden:,} leaves hidden")
            paint = self.palette.paint(colour, bool(box.children))
            self[box] = Card(
                heading, figure, tuple(filter(None, details)), self._number(box), *paint, share, hidden
            )

    def draw(self, box: Box, chart: Drawing | None = None, remark: str = "", marked: bool = False) -> Drawing:
        """With its `chart` if given. It is dashed if it hides more."""
        card = self[box]
        details = [(detail, _DETAIL) for detail in card.details]
        lines = [(card.heading, STRONG), (card.figure, PLAIN), *details, (remark, PLAIN)]
        parts = [stack([paragraph(line, style, TEXT_WIDTH) for line, style in lines if line], 0)]
        if chart := chart or self.class_bar(box, max(parts[0].width, _LEAST_WIDTH)):
            parts.append(chart)
        if card.number:
            parts.append(paragraph(card.number, _NUMBER, TEXT_WIDTH))
        return framed(
            stack(parts, 3 if chart else 1),
            8,
            5,
            card.fill,
            rx=3 if box.children else 9,
            stroke=INK if marked else card.border,
            stroke_width=2.4 if marked else 1 if box.children else 1.6,
            stroke_dasharray="5 3" if card.hidden_leaves else None,
            tip=" and ".join(map(brief, box.route().values()))[:600],
        )

    def class_bar(self, box: Box, width: float) -> Drawing | None:
        """The classes' shares of the rows, where a box is not shaded by one of them."""
        rates = self._rates[self._places[box]]
        if not isinstance(self.palette, ClassPalette) or math.isnan(rates[0]):
            return None
        return self.palette.bar(rates, width, 5 if box.children else 8)

    def notes(self) -> list[str]:
        """How to read the cards, and what they leave out."""
        tree = self._tree
        adjustment = self.figures.adjustment
        notes = []
        if hidden := sum(card.hidden_leaves for card in self.values()):
            cut = [box.depth for box, card in self.items() if len(box.nodes) == 1 and card.hidden_leaves]
            notes += [f"Cut at depth {min(cut)} of {tree.max_depth:,}."] if cut else []
            which = "all" if hidden == tree.n_leaves else f"{hidden:,} of the"
            notes.append(f"Dashed boxes hide {which} {tree.n_leaves:,} leaves.")
        if self._spread_name:
            weighted = "weighted " if "weighted" in adjustment else ""
            notes.append(f"± is the {weighted}{self._spread_name}.")
        if adjustment and any(adjustment in " ".join(card.lines) for card in self.values()):
            notes += [note for cause, note in _ADJUSTMENTS.items() if cause in adjustment]
        if self._only_prediction is not None:
            notes.append(f"Every leaf predicts {self._only_prediction}.")
        if self._model.costs is not None:
            notes.append("Each decision is the class of least expected cost.")
        if tree.nodes["saw_missing"].any() and (fate := _FATES.get(int(tree.nodes["missing_branch"][0]))):
            notes.append(f"A row that lacks the value {fate}.")
        return notes

    def _find_only_prediction(self) -> str | None:
        """With a rare event every leaf may predict the other class, which is then said once."""
        if self.figures.event is None or not self.figures.has_mixed_leaves or self._tree.node_count == 1:
            return None
        labels = set(self._model.decide(self._tree.values[self._tree.is_leaf]).tolist())
        return str(labels.pop()) if len(labels) == 1 else None

    def _colour(self, totals: BoxTotals) -> tuple[Palette, list[str]]:
        values = totals.values
        if (event := self.figures.event) is not None:
            rates = totals.rates[:, event]
            rates = np.where(np.isnan(rates), values[:, event], rates)
            scale = event_palette(self._model, self.figures, event, rates)
            return scale, scale.colours_of(rates)
        if self._model.outputs.classes:
            palette = ClassPalette(self._model)
            return palette, palette.colours_of(values)
        scale = number_palette(self._model, self.figures, values[:, 0])
        return scale, scale.colours_of(values[:, 0])

    def _number(self, box: Box) -> str:
        if len(box.nodes) > 1:
            return ""
        kind = "leaf" if self._is_leaf[box.nodes[0]] else "node"
        return f"{kind} {self._ids[box.nodes[0]]}"

    def _words(self, box: Box, figures: BoxFigures, hidden: int) -> Words:
        question = ""
        if box.children:
            question = self._model.schema.names[self._columns[box.nodes[0]]]
        elif hidden and len(box.nodes) > 1:
            question = f"{len(box.nodes):,} branches"
        rows = counted_rows(figures.rows, self.figures.row_name) if self.figures.rows.item(0) else ""
        if self.figures.event is not None:
            return self._event_words(figures, question, rows)
        if self._model.outputs.classes:
            return (question, "", [rows]) if question else self._class_words(figures, rows)
        return self._number_words(box, figures, question, rows)

    def _event_words(self, figures: BoxFigures, question: str, rows: str) -> Words:
        rate = figures.rate
        prediction = figures.prediction
        if rows and not figures.rows:
            return str(prediction), "", [rows]
        adjusted = adjusted_share(self.figures, rate, figures.value)
        figure = (adjusted if math.isnan(rate) else percent(rate)) + self._event_suffix
        details = [rows] if question or math.isnan(rate) else [rows, adjusted]
        if question or not self.figures.has_mixed_leaves:
            return question or str(prediction), figure, details
        return figure, "", [*details, f"predicts {prediction}" if self._only_prediction is None else ""]

    def _class_words(self, figures: BoxFigures, rows: str) -> Words:
        if len(self._model.outputs.classes) > 1:
            return ", ".join(map(str, figures.prediction)), "", [rows]
        heading = str(figures.prediction)
        if rows and not figures.rows:
            return heading, "", [rows]
        share = figures.rate
        adjusted = adjusted_share(self.figures, share, figures.value)
        return heading, "", [rows if math.isnan(share) else f"{percent(share)} of {rows}", adjusted]

    def _number_words(self, box: Box, figures: BoxFigures, question: str, rows: str) -> Words:
        adjustment = self.figures.adjustment
        has_one_output = len(self._model.outputs.names) == 1
        is_known = has_one_output and not math.isnan(figures.rate)
        plain = self._write(figures.rate) if is_known and (question or adjustment) else ""
        name = "mean"
        details = [rows]
        if self.figures.exposure is not None:
            name = "rate"
            events = counted_rows(figures.total, "event") if is_known else ""
            details = [events, f"exposure {amount(figures.size)}", rows]
        if question:
            return question, f"{name} {plain}" if plain else "", details
        if self._spread_name:
            impurity = max(self._tree.fields["impurity"].item(box.nodes[0]), 0)
            spread = impurity**0.5 if self._model.criterion == "squared_error" else impurity
            details.insert(0, f"± {number(spread, 3, True)}")
        prediction = ", ".join(
            map(self._write, [figures.prediction] if has_one_output else figures.prediction)
        )
        if not adjustment or plain == prediction:
            return prediction, "", details
        if plain and name == "rate":
            return plain, "", [*details, f"{adjustment} {prediction}"]
        return f"{adjustment} {prediction}", f"{name} {plain}" if plain else "", details


def _event_suffix(model: Model) -> str:
    """What follows a rate. A label that is long, or would read as part of the number, is left to the legend."""
    label = None if model.figures.event is None else model.outputs.classes[0][model.figures.event]
    fits = isinstance(label, str) and len(label) <= _LONGEST_EVENT and not label[0].isdigit()
    return f" {label}" if fits else ""
