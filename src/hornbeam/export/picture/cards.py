"""What is written and drawn for each node of a picture."""

import functools
from typing import NamedTuple

import numpy as np

from hornbeam.export.picture.drawing import (
    INK,
    PAPER,
    PLAIN,
    RULE,
    SMALL,
    STRONG,
    Drawing,
    framed,
    paragraph,
    stack,
)
from hornbeam.export.picture.outline import Box
from hornbeam.export.picture.palette import palette_for, tint
from hornbeam.export.wording import brief, counted, digits_to_tell_apart, evidence, number
from hornbeam.model.model import Model
from hornbeam.model.nodes import subtree_totals
from hornbeam.model.tree import SPREAD, STOP, Tree

TEXT_WIDTH = 150
_LEAST_WIDTH = 64
_SPREADS = {"squared_error": "standard deviation", "absolute_error": "mean absolute deviation"}
_FATES = {SPREAD: "are shared among the branches", STOP: "stop at their node"}


class Card(NamedTuple):
    heading: str
    details: tuple[str, ...]
    colour: str
    share: float
    """Of the training rows."""
    hidden_leaves: int


class Cards(dict[Box, Card]):
    """Each box's card. `criterion` says what a regression tree's impurities measure."""

    def __init__(self, model: Model, boxes: list[Box], criterion: str | None) -> None:
        self._model, (tree,) = model, model.ensemble.trees
        self.palette = palette_for(model, [index for box in boxes for index in box.nodes])
        varied = len(model.outputs.names) == 1 and tree.nodes["impurity"][tree.is_leaf].any()
        self._criterion = criterion if criterion in _SPREADS and varied else None
        self._places = {box: place for place, box in enumerate(boxes)}
        firsts = [box.nodes[0] for box in boxes]
        self._values, rows, leaves = _totals(tree, boxes)
        impurities = tree.nodes["impurity"][firsts] if self._criterion else np.zeros(len(boxes))
        self._spreads = (impurities.clip(0) ** (0.5 if self._criterion == "squared_error" else 1)).tolist()

        predictions = model.decide(self._values).reshape(len(boxes), -1).tolist()
        rounded = functools.partial(number, digits=digits_to_tell_apart(model), commas=True)
        spell = str if model.outputs.classes else rounded
        columns = tree.nodes["column"][firsts].tolist()
        grounds = evidence(model, firsts)
        for place, (box, colour) in enumerate(zip(boxes, self.palette.colours_of(self._values), strict=True)):
            hidden = leaves[place] if leaves[place] > 1 and not box.children else 0
            if box.children:
                heading = model.schema.names[columns[place]]
                details = [counted(rows[place], "row")]
            elif hidden and len(box.nodes) > 1:
                heading = f"{len(box.nodes):,} branches"
                details = [counted(rows[place], "row")]
            else:
                heading = ", ".join(map(spell, predictions[place]))
                details = [grounds[place]]
                if self._criterion:
                    details.insert(0, f"± {number(self._spreads[place], 3, True)}")
            if hidden:
                details.append(f"{hidden:,} leaves hidden")
            self[box] = Card(heading, tuple(details), colour, rows[place] / max(rows[0], 1), hidden)

    def draw(self, box: Box, chart: Drawing | None = None, remark: str = "", marked: bool = False) -> Drawing:
        """A split is plain, with its `chart` if given. An end is tinted, and dashed if it hides more."""
        card = self[box]
        place = self._places[box]
        lines = [(card.heading, STRONG), *((detail, SMALL) for detail in card.details)]
        lines += [(remark, PLAIN)] if remark else []
        text = stack([paragraph(line, style, TEXT_WIDTH) for line, style in lines], 0)
        size = max(text.width, _LEAST_WIDTH), 5 if box.children else 8
        chart = chart or self.palette.bar(self._values[place], self._spreads[place], *size)
        fill, stroke = (PAPER, RULE) if box.children else (tint(card.colour, 0.13), card.colour)
        return framed(
            stack([text, chart], 4) if card.share else text,
            8,
            7,
            fill,
            rx=7,
            stroke=INK if marked else stroke,
            stroke_width=2.2 if marked else 1.3,
            stroke_dasharray="5 3" if card.hidden_leaves else None,
            tip=" and ".join(brief(condition.whole()) for condition in box.route().values())[:600],
        )

    def notes(self) -> list[str]:
        """How to read the cards, and what they leave out."""
        (tree,) = self._model.ensemble.trees
        notes = []
        root = tree.nodes[0]
        if hidden := sum(card.hidden_leaves for card in self.values()):
            cut = [box.depth for box, card in self.items() if len(box.nodes) == 1 and card.hidden_leaves]
            notes += [f"Cut at depth {min(cut)} of {tree.max_depth:,}."] if cut else []
            which = "all" if hidden == tree.n_leaves else f"{hidden:,} of the"
            notes.append(f"Dashed boxes hide {which} {tree.n_leaves:,} leaves.")
        if self._criterion:
            notes.append(f"± is the {_SPREADS[self._criterion]}.")
        if self._model.outputs.classes and abs(root["weight"] - root["n_rows"]) > 1e-6:
            notes.append("Rates are weighted; row counts are not.")
        if self._model.costs is not None:
            notes.append("Each decision is the class of least expected cost.")
        if tree.node_count > 1:
            fate = _FATES.get(int(root["missing_slot"]), "take the heavier branch")
            notes.append(f"Line width follows the rows. Missing values {fate} unless an edge names them.")
        return notes


def _totals(tree: Tree, boxes: list[Box]) -> tuple[np.ndarray, list[int], list[int]]:
    """Each box's values, rows and leaves. Leaves that are all empty count as one."""
    firsts = [box.nodes[0] for box in boxes]
    below = subtree_totals(tree, tree.is_leaf.astype(int))
    values = tree.values[firsts]
    rows = tree.nodes["n_rows"][firsts]
    leaves = below[firsts]
    for place, box in enumerate(boxes):
        if len(box.nodes) > 1 and (weights := tree.nodes["weight"][box.nodes]).any():
            values[place] = np.average(tree.values[box.nodes], 0, weights)
            rows[place] = tree.nodes["n_rows"][box.nodes].sum()
            leaves[place] = below[box.nodes].sum()
    return values, rows.tolist(), leaves.tolist()
