"""Partial dependence: the mean prediction when every row is given the same value in one column."""

import numpy as np

from hornbeam.data.schema import Kind
from hornbeam.data.table import Table
from hornbeam.export.picture.charts import LARGEST, Axis, Plane, Series, bar_chart
from hornbeam.export.picture.drawing import STRONG, paragraph, stack
from hornbeam.export.picture.palette import class_colours
from hornbeam.export.picture.picture import Picture
from hornbeam.export.wording import number, percent, slot_names, value_text
from hornbeam.model.model import Model

_MOST_ROWS = 500
_MOST_POINTS = 40
_MOST_CATEGORIES = 10
_MOST_CLASSES = 4
_WIDTH = 270
_HEIGHT = 150
_TIME_UNITS = [1e6 * seconds for seconds in (1, 60, 3600, 86400)]


def partial_dependence(model: Model, table: Table, column: int, grid: np.ndarray) -> np.ndarray:
    """(grid, slots): probabilities or numbers, averaged over the table's rows."""
    columns = sorted({*model.used_columns, column})
    dense = table.as_matrix(columns)
    predictor = model.predictor
    means = []
    for value in grid:
        dense.values[:, column] = value
        means.append(predictor.values(dense).mean(axis=0))
    return np.array(means)


def dependence_charts(model: Model, table: Table, columns: list[int]) -> list[Picture]:
    """For the first output. A column that has no values in the table gets no chart."""
    sample = table.take(np.sort(np.random.default_rng(0).permutation(table.n_rows)[:_MOST_ROWS]))
    means = model.outputs.split(model.predictor.values(sample).mean(axis=0))[0]
    slots = [1] if len(means) == 2 else sorted(np.argsort(-means, kind="stable")[:_MOST_CLASSES].tolist())
    dense = sample.as_matrix(model.used_columns)
    grids = {column: grid for column in columns if len(grid := _grid(dense, column))}
    found = {column: partial_dependence(model, dense, column, grid) for column, grid in grids.items()}
    if not found:
        return []
    # One scale for all, so that a weak column looks weak.
    title = "probability" if model.outputs.classes else slot_names(model)[0]
    scale = Axis(title, np.concatenate([part[:, slots].ravel() for part in found.values()]), _HEIGHT)
    colours = {slot: class_colours(means)[slot] for slot in slots}
    return [_chart(model, column, grids[column], found[column], colours, scale) for column in found]


def _grid(table: Table, place: int) -> np.ndarray:
    """The commonest categories, or values evenly spaced by rank, short of the extremes."""
    column = table.schema.columns[place]
    values = table.column(place)
    values = values[np.abs(values) < LARGEST]
    if column.kind is Kind.CATEGORY:
        codes, counts = np.unique(values[values < len(column.levels)], return_counts=True)
        return np.sort(codes[np.argsort(-counts, kind="stable")[:_MOST_CATEGORIES]])
    if len(distinct := np.unique(values)) <= _MOST_POINTS:
        return distinct
    return np.unique(np.quantile(values, np.linspace(0.01, 0.99, _MOST_POINTS), method="nearest"))


def _chart(
    model: Model, place: int, grid: np.ndarray, means: np.ndarray, colours: dict[int, str], scale: Axis
) -> Picture:
    column = model.schema.columns[place]
    names = slot_names(model)
    classes = bool(model.outputs.classes)
    if column.has_levels or column.kind is Kind.BOOLEAN:
        slot = max(colours, key=lambda slot: np.ptp(means[:, slot]))  # The class that the column moves most.
        order = np.argsort(grid if column.kind is Kind.ORDERED else -means[:, slot], kind="stable")
        heights = means[order, slot]
        levels = [str(column.decode(code)) for code in grid[order]]
        labels = [percent(mean) if classes else number(mean, 4, True) for mean in heights]
        title = f"probability of {names[slot]}" if classes else names[slot]
        chart = bar_chart(levels, heights, labels, title, _WIDTH * 0.65, colours[slot])
    else:
        axis = Axis("", grid, _WIDTH)
        if column.kind.scale is not Kind.NUMBER:
            axis = Axis("", grid, _WIDTH, label=lambda value: value_text(column, value), units=_TIME_UNITS)
        plane = Plane(axis, scale)
        for slot, colour in colours.items():
            plane.curve(grid, Series(names[slot] if classes else "", means[:, slot], colour))
        chart = plane.finish()
    heading = paragraph(column.name, STRONG, _WIDTH, "start")
    return Picture(stack([heading, chart], 4, centred=False), "partial dependence")
