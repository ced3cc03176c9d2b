"""The figures of the nodes in each box together. Most boxes have one node."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from hornbeam.export.picture.outline import Box
from hornbeam.model.figures import ratio
from hornbeam.model.model import Model


class BoxFigures(NamedTuple):
    """Of one box. Its total, rate and value are those of the event, or else of its own class or first output."""

    rows: float
    size: float
    total: float
    rate: float
    value: float
    prediction: Any


class BoxTotals:
    """As `NodeFigures`, by box."""

    def __init__(self, model: Model, boxes: list[Box]) -> None:
        self._model = model
        (tree,) = model.ensemble.trees
        figures = model.figures
        weights = tree.nodes["weight"]
        sizes = figures.rows if figures.rows[0] else weights
        by_node = [
            figures.rows,
            figures.sizes,
            figures.totals,
            np.nan_to_num(ratio(sizes, sizes[0])),
            tree.count_below(tree.is_leaf),
        ]
        firsts = np.array([box.nodes[0] for box in boxes])
        by_box = [amounts[firsts] for amounts in by_node]
        self.values = figures.values[firsts]
        for place, box in enumerate(boxes):
            if len(box.nodes) > 1 and weights[box.nodes].any():  # Leaves that are all empty count as one.
                for sums, amounts in zip(by_box, by_node, strict=True):
                    sums[place] = amounts[box.nodes].sum(axis=0)
                self.values[place] = np.average(figures.values[box.nodes], 0, weights[box.nodes])
        self.rows, self.sizes, self.totals, self.shares, self.n_leaves = by_box
        self.rates = ratio(self.totals, self.sizes[:, None])

    def box_figures(self) -> Iterator[BoxFigures]:
        model = self._model
        slots: int | np.ndarray | None = model.figures.event
        if slots is None:
            slots = model.chosen_slots(self.values)[:, 0] if model.outputs.classes else 0
        of_slots = (
            by_slot[np.arange(len(by_slot)), slots] for by_slot in (self.totals, self.rates, self.values)
        )
        columns = self.rows, self.sizes, *of_slots, model.decide(self.values)
        return map(BoxFigures, *(column.tolist() for column in columns))
