"""What nodes predict, and the training rows behind that, in words.

A share of rows is always a plain count. Where the node predicts something else, that stands beside it, named.
"""

import functools
import math
from collections.abc import Sequence

import numpy as np

from hornbeam.export.wording import (
    amount,
    counted_rows,
    digits_to_tell_apart,
    number,
    percent,
    prediction_speller,
    slot_names,
)
from hornbeam.model.conditions import printable
from hornbeam.model.figures import NodeFigures
from hornbeam.model.model import Model


def outcomes(model: Model, nodes: Sequence[int]) -> list[str]:
    """For these nodes of a one-tree model, such as `Adelie (96.7% of 151 rows)`."""
    figures = model.figures
    predictions = map(prediction_speller(model), model.decide(figures.values[nodes]).tolist())
    if len(model.outputs.names) > 1:
        adjustment = "" if model.outputs.classes else figures.adjustment
        grounds = ["; ".join(filter(None, [adjustment, rows])) for rows in _rows(figures, nodes)]
    elif model.outputs.classes:
        grounds = _shares(model, figures, nodes)
    else:
        grounds = _means(model, figures, nodes)
    return [
        f"{prediction} ({text})" if text else prediction
        for prediction, text in zip(predictions, grounds, strict=True)
    ]


def adjusted_share(figures: NodeFigures, share: float, probability: float) -> str:
    """Such as `weighted 89%`. Nothing if it would print as the share of rows does."""
    if not figures.adjustment or (not math.isnan(share) and percent(share) == percent(probability)):
        return ""
    return f"{figures.adjustment} {percent(probability)}"


def events_in_exposure(events: float, exposure: float) -> str:
    where = f"exposure {amount(exposure)}"
    return where if math.isnan(events) else f"{counted_rows(events, 'event')} in {where}"


def _rows(figures: NodeFigures, nodes: Sequence[int]) -> list[str]:
    if not figures.rows[0]:
        return [""] * len(nodes)
    return [counted_rows(rows, figures.row_name) for rows in figures.rows[nodes].tolist()]


def _shares(model: Model, figures: NodeFigures, nodes: Sequence[int]) -> list[str]:
    """Of the event, as in `20% of 100 rows are fraud; weighted 89%`, or else of the predicted class."""
    if figures.event is not None and figures.has_mixed_leaves:
        slots = np.full(len(nodes), figures.event)
        event = printable(slot_names(model)[figures.event])
    else:
        slots = model.choose(figures.values[nodes])
        event = ""
    columns = figures.rows[nodes], figures.rates[nodes, slots], figures.values[nodes, slots]

    @functools.cache  # The leaves of a large tree repeat a few shares and counts.
    def text(rows: str, count: float, share: float, probability: float) -> str:
        adjusted = adjusted_share(figures, share, probability) if count or not rows else ""
        if not math.isnan(share):
            verb = "is" if count == 1 else "are"
            rows = f"{percent(share)} of {rows}" + (f" {verb} {event}" if event else "")
        elif adjusted and event:
            adjusted += f" {event}"
        return "; ".join(filter(None, [rows, adjusted]))

    return list(map(text, _rows(figures, nodes), *(column.tolist() for column in columns)))


def _means(model: Model, figures: NodeFigures, nodes: Sequence[int]) -> list[str]:
    """Such as `100 rows`, or `weighted; 100 rows with mean 10.1`."""
    digits = max(digits_to_tell_apart(model), 6)
    texts = []
    for node, rows in zip(nodes, _rows(figures, nodes), strict=True):
        mean = figures.rates.item(node, 0)
        if figures.exposure is not None:
            rows += ", " + events_in_exposure(figures.totals.item(node, 0), figures.exposure.item(node))
        elif figures.adjustment and not math.isnan(mean):
            rows += f" with mean {number(mean, digits)}"
        texts.append(f"{figures.adjustment}; {rows}" if figures.adjustment else rows)
    return texts
