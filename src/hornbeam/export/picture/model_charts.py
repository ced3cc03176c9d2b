"""The standard charts of a fitted model."""

from collections.abc import Sequence

import numpy as np

from hornbeam.export.listing import Listing
from hornbeam.export.picture.charts import Axis, Series, bar_chart, line_chart
from hornbeam.export.picture.palette import COLOURS
from hornbeam.export.picture.picture import Picture
from hornbeam.export.wording import counted, number, percent
from hornbeam.model.arguments import check_count

_WIDTH = 440
_HEIGHT = 230


def pruning_curve(table: Listing, n_leaves: int, error_name: str) -> Picture:
    """The errors in a `pruning_table()`, with the size of the tree in hand marked."""
    columns = {name: np.array([row[name] for row in table]) for name in table[0]}
    lines = [Series("training", columns["training_error"])]
    if "cv_error" in columns:
        name = "cross-validated, ± 1 standard error"
        lines.append(Series(name, columns["cv_error"], COLOURS[1], columns["cv_standard_error"]))
    leaves = columns["leaves"]
    axis = Axis("leaves", leaves, _WIDTH, logarithmic=leaves.max() > 30)
    plot = line_chart(leaves, axis, lines, error_name, _HEIGHT)
    plot.mark(n_leaves, f"this tree: {counted(n_leaves, 'leaf', 'leaves')}")
    return Picture(plot.finish(), "the error of each size of tree")


def loss_curve(losses: dict[str, np.ndarray], step_name: str, loss_name: str) -> Picture:
    """Each named loss after 1, 2, 3, ... steps."""
    steps = np.arange(1, max(map(len, losses.values())) + 1)
    lines = [
        Series(name if name != loss_name else "", loss, colour)
        for (name, loss), colour in zip(losses.items(), COLOURS, strict=False)
    ]
    plot = line_chart(steps, Axis(step_name, steps, _WIDTH), lines, loss_name, _HEIGHT)
    return Picture(plot.finish(), f"the {loss_name} by number of {step_name}")


def importance_bars(names: Sequence[str], amounts: np.ndarray, top: int, out_of_bag: bool = False) -> Picture:
    check_count("top", top, 1)
    order = np.argsort(-amounts, kind="stable")
    shown = order[: min(top, max(np.count_nonzero(amounts > 0), 1))]
    title = "rise in out-of-bag error when shuffled" if out_of_bag else "share of what the splits gain"
    if len(shown) < len(order):
        title += f" ({len(shown)} of {len(order):,} columns)"
    labels = [number(amount, 3) if out_of_bag else percent(amount) for amount in amounts[shown]]
    chart = bar_chart([names[place] for place in shown], amounts[shown], labels, title, 280)
    return Picture(chart, "the importance of each column")
