"""What is written and drawn for each node of a picture."""

import math
from functools import cached_property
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
from hornbeam.export.picture.outline import Branch
from hornbeam.export.picture.palette import palette_for, tint
from hornbeam.export.wording import Outcome, counted, number
from hornbeam.model.ensemble import Model
from hornbeam.model.nodes import subtree_totals
from hornbeam.model.tree import SPREAD, STOP

TEXT_WIDTH = 150
_LEAST_WIDTH = 64
_SPREADS = {"squared_error": "standard deviation", "absolute_error": "mean absolute deviation"}
_FATES = {SPREAD: "are shared among the branches", STOP: "stop at their node"}


class Caption(NamedTuple):
    heading: str
    details: list[str]


class Cards:
    """`criterion` says what a regression tree's impurities measure."""

    def __init__(self, model: Model, branches: list[Branch], criterion: str | None) -> None:
        self.model, self._branches = model, branches
        (self.tree,) = model.ensemble.trees
        self.palette = palette_for(model, [index for branch in branches for index in branch.nodes])
        varied = len(model.outputs.names) == 1 and self.tree.nodes["impurity"][self.tree.is_leaf].any()
        self._criterion = criterion if criterion in _SPREADS and varied else None
        self._leaves = subtree_totals(self.tree, self.tree.is_leaf.astype(int))

    def n_rows(self, branch: Branch) -> int:
        return int(self.tree.nodes["n_rows"][branch.nodes].sum())

    def share(self, branch: Branch) -> float:
        return self.n_rows(branch) / max(self.tree.nodes["n_rows"][0], 1)

    def colour(self, branch: Branch) -> str:
        return self.palette.colour(self._values(branch))

    def hidden_leaves(self, branch: Branch) -> int:
        empty = len(branch.nodes) > 1 and not self.tree.nodes["weight"][branch.nodes].any()
        below = 0 if branch.children or empty else int(self._leaves[branch.nodes].sum())
        return below if below > 1 else 0

    def caption(self, branch: Branch) -> Caption:
        index, rows = branch.nodes[0], counted(self.n_rows(branch), "row")
        node, hidden = self.tree.nodes[index], self.hidden_leaves(branch)
        if branch.children:
            return Caption(self.model.schema.names[node["column"]], [rows])
        more = [f"{counted(hidden, 'leaf', 'leaves')} hidden"] * bool(hidden)
        if hidden and len(branch.nodes) > 1:
            return Caption(f"{len(branch.nodes):,} branches", [rows, *more])
        if self.model.outputs.classes:
            values = self.tree.values[index : index + 1]
            labels = np.ravel(self.model.decide(values).astype(object))
            return Caption(", ".join(map(str, labels)), [Outcome.of(self.model, index).evidence, *more])
        heading = ", ".join(number(value, self._digits, True) for value in self.tree.values[index])
        spread = [f"± {number(self._spread(branch), 3, True)}"] * bool(self._criterion)
        return Caption(heading, [*spread, rows, *more])

    def draw(
        self, branch: Branch, chart: Drawing | None = None, remark: str = "", marked: bool = False
    ) -> Drawing:
        """A split is plain, with its `chart` if given. An end is tinted, and dashed if it hides more."""
        heading, details = self.caption(branch)
        lines = [paragraph(heading, STRONG, TEXT_WIDTH), *(paragraph(d, SMALL, TEXT_WIDTH) for d in details)]
        text = stack(lines + [paragraph(remark, PLAIN, TEXT_WIDTH)] * bool(remark), 0)
        width, colour = max(text.width, _LEAST_WIDTH), self.colour(branch)
        bar = self.palette.bar(self._values(branch), self._spread(branch), width, 5 if branch.children else 8)
        inside = stack([text, chart or bar], 4) if self.n_rows(branch) else text
        fill, stroke = (PAPER, RULE) if branch.children else (tint(colour, 0.13), colour)
        return framed(
            inside,
            8,
            7,
            fill,
            rx=7,
            stroke=INK if marked else stroke,
            stroke_width=2.2 if marked else 1.3,
            stroke_dasharray="5 3" if self.hidden_leaves(branch) else None,
            tip=" and ".join(str(c.whole()) for c in branch.route.values())[:600],
        )

    def notes(self) -> list[str]:
        """How to read the cards, and what they leave out."""
        notes, nodes = [], self.tree.nodes
        if hidden := sum(map(self.hidden_leaves, self._branches)):
            cut = [b.depth for b in self._branches if len(b.nodes) == 1 and self.hidden_leaves(b)]
            notes += [f"Cut at depth {min(cut)} of {self.tree.max_depth:,}."] if cut else []
            which = "all" if hidden == self.tree.n_leaves else f"{hidden:,} of the"
            notes.append(f"Dashed boxes hide {which} {self.tree.n_leaves:,} leaves.")
        if self._criterion:
            notes.append(f"± is the {_SPREADS[self._criterion]}.")
        if self.model.outputs.classes and abs(nodes["weight"][0] - nodes["n_rows"][0]) > 1e-6:
            notes.append("Rates are weighted; row counts are not.")
        if self.model.costs is not None:
            notes.append("Each decision is the class of least expected cost.")
        if self.tree.node_count > 1:
            fate = _FATES.get(int(nodes["missing_slot"][0]), "take the heavier branch")
            notes.append(f"Line width follows the rows. Missing values {fate} unless an edge names them.")
        return notes

    def _values(self, branch: Branch) -> np.ndarray:
        weights = self.tree.nodes["weight"][branch.nodes]
        if len(weights) == 1 or not weights.any():
            return self.tree.values[branch.nodes[0]]
        return np.average(self.tree.values[branch.nodes], 0, weights)

    def _spread(self, branch: Branch) -> float:
        impurity = float(self.tree.nodes["impurity"][branch.nodes[0]]) if self._criterion else 0.0
        return math.sqrt(max(impurity, 0)) if self._criterion == "squared_error" else impurity

    @cached_property
    def _digits(self) -> int:
        """Enough to tell predictions apart that are large beside their range."""
        values = self.tree.values
        ratio = np.abs(values).max() / np.ptp(values) if np.ptp(values) else 1
        return min(4 + int(math.log10(max(ratio, 1))), 15)
