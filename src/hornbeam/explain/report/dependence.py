"""Partial dependence: the mean prediction when every row is given the same value in one column."""

from typing import NamedTuple

import numpy as np

from hornbeam.data.schema import Column, Kind
from hornbeam.data.table import Table
from hornbeam.explain.event_charts import has_events
from hornbeam.export.columns import values_of
from hornbeam.export.picture.charts import LARGEST, Axis, Plot, Series, bulk_of
from hornbeam.export.picture.drawing import GREY, SMALL, Drawing, Style, paragraph, stack
from hornbeam.export.picture.fonts import shorten
from hornbeam.export.picture.palette import COLOURS, EVENT_COLOUR, class_colours
from hornbeam.export.picture.picture import Picture
from hornbeam.export.wording import amount, counted, event_name, percent, slot_names, value_text
from hornbeam.model.figures import event_of
from hornbeam.model.model import Model

_MOST_ROWS = 500
_MOST_STEPS = 60
_MOST_CLASSES = 4
_WIDTH = 290
_WIDEST = 1150
_HEIGHT = 150
_LABEL = Style(11, GREY)
_LABEL_WIDTH = 76
_TIME_UNITS = [1e6 * seconds for seconds in (1, 60, 3600, 86400)]


class Grid(NamedTuple):
    """The values at which one column is tried."""

    values: np.ndarray
    notes: list[str]
    """What is left out."""
    edges: np.ndarray | None = None
    """For numbers: each value stands for the stretch between two neighbouring edges."""
    labels: list[Drawing] | None = None
    """For categories."""


class Dependence(NamedTuple):
    charts: list[Picture]
    notes: list[str]


def partial_dependence(model: Model, table: Table, column: int, grid: np.ndarray) -> np.ndarray:
    """(grid, slots): probabilities or numbers, averaged over the table's rows."""
    dense = table.as_matrix(sorted({*model.used_columns, column}))
    means = []
    for value in grid:
        dense.values[:, column] = value
        means.append(model.predictor.values(dense).mean(axis=0))
    return np.array(means)


def dependence_charts(model: Model, table: Table, columns: list[int]) -> Dependence:
    """For the first output, all on one scale, so that a weak column looks weak."""
    sample = table.take(np.sort(np.random.default_rng(0).permutation(table.n_rows)[:_MOST_ROWS]))
    overall = model.outputs.split(model.predictor.values(sample).mean(axis=0))[0]
    title, colours = _series(model, overall)
    notes = []
    if sample.n_rows < table.n_rows:
        notes.append(f"The means are over {sample.n_rows} of the rows, drawn at random.")
    if len(colours) == _MOST_CLASSES < len(overall):
        notes.append(f"The {_MOST_CLASSES} commonest of {len(overall):,} classes are shown.")
    if len(model.outputs.names) > 1:
        notes.append("They are for the first target.")

    cells = {place: values_of(table, place, np.arange(table.n_rows)) for place in columns}
    grids = {}
    for place, values in cells.items():
        if len(known := values[np.abs(values) < LARGEST]):
            grids[place] = _grid(model, place, known)
        else:
            notes.append(f"{model.schema.names[place]} has no values in these rows.")
    if not grids:
        return Dependence([], notes)
    # The last value tried is the missing one.
    means = {
        place: partial_dependence(model, sample, place, np.append(grid.values, np.nan))[:, list(colours)]
        for place, grid in grids.items()
    }
    write = percent if model.outputs.classes else amount
    heights = np.concatenate([part[:-1].ravel() for part in means.values()])
    if has_events(model):
        heights = np.append(heights, 0.0)
    scale = Axis(title, heights, _HEIGHT, label=percent if model.outputs.classes else None)
    names = [slot_names(model)[slot] if len(colours) > 1 else "" for slot in colours]
    charts = []
    for place, grid in grids.items():
        if np.isnan(cells[place]).any():
            parts = (
                f"{name} {write(mean)}".strip() for name, mean in zip(names, means[place][-1], strict=True)
            )
            grid.notes.append(f"If it is missing: {', '.join(parts)}.")
        lines = list(map(Series, names, means[place][:-1].T, colours.values()))
        charts.append(_chart(model.schema.columns[place], grid, lines, scale))
    return Dependence(charts, notes)


def _series(model: Model, overall: np.ndarray) -> tuple[str, dict[int, str]]:
    """What is drawn, and the colour of each of its slots."""
    if not model.outputs.classes:
        return slot_names(model)[0], {0: COLOURS[0]}
    if (event := event_of(model)) is not None:
        return f"probability of {event_name(model, event)}", {event: EVENT_COLOUR}
    slots = sorted(np.argsort(-overall, kind="stable")[:_MOST_CLASSES].tolist())
    return "probability", {slot: class_colours(overall)[slot] for slot in slots}


def _grid(model: Model, place: int, values: np.ndarray) -> Grid:
    column = model.schema.columns[place]
    if column.has_levels or column.kind is Kind.BOOLEAN:
        return _category_grid(column, values)
    nodes = (tree.nodes[~tree.is_leaf] for tree in model.ensemble.trees)
    thresholds = np.unique(np.concatenate([part["threshold"][part["column"] == place] for part in nodes]))
    return _number_grid(thresholds[(thresholds >= values.min()) & (thresholds < values.max())], values)


def _category_grid(column: Column, codes: np.ndarray) -> Grid:
    """The commonest categories, as many as their names leave room for."""
    distinct, counts = np.unique(codes, return_counts=True)
    labels: dict[float, Drawing] = {}
    widest = 0.0
    for code in distinct[np.argsort(-counts, kind="stable")].tolist():
        is_unseen = column.kind is Kind.CATEGORY and code == len(column.levels)
        name = "(any other)" if is_unseen else str(column.decode(code))
        label = paragraph(shorten(name, 3 * _LABEL_WIDTH, _LABEL.size), _LABEL, _LABEL_WIDTH)
        widest = max(widest, label.width)
        if _width_for(len(labels) + 1, widest) > _WIDEST:
            break
        labels[code] = label
    shown = sorted(labels)
    notes = []
    if len(shown) < len(distinct):
        notes.append(f"The {len(shown)} commonest of {len(distinct):,} categories.")
    return Grid(np.array(shown), notes, labels=[labels[code] for code in shown])


def _width_for(n_labels: int, widest: float) -> float:
    return max(n_labels * (widest + 6) * 1.08, _WIDTH)


def _number_grid(thresholds: np.ndarray, values: np.ndarray) -> Grid:
    """Trees change their prediction only at their thresholds, so one value between each two tells it all."""
    low, high = bulk_of(values)
    notes = []
    if len(thresholds) > _MOST_STEPS:
        thresholds = thresholds[(thresholds >= low) & (thresholds < high)]
    if len(thresholds) > _MOST_STEPS:
        notes.append(f"Its {len(thresholds) + 1:,} steps are drawn as {_MOST_STEPS + 1}.")
        thresholds = thresholds[np.linspace(0, len(thresholds) - 1, _MOST_STEPS).round().astype(int)]
    if len(thresholds):
        room = (max(high, thresholds[-1]) - min(low, thresholds[0])) / 10
        low = max(min(low, thresholds[0] - room), values.min())
        high = min(max(high, thresholds[-1] + room), values.max())
    if beyond := np.count_nonzero((values < low) | (values > high)):
        notes.append(f"Beyond the axis: {counted(int(beyond), 'row')}.")
    edges = np.concatenate([[low], thresholds, [high]])
    middles = np.maximum(edges[:-1] / 2 + edges[1:] / 2, np.nextafter(edges[:-1], edges[1:]))
    return Grid(middles, notes, edges)


def _chart(column: Column, grid: Grid, lines: list[Series], scale: Axis) -> Picture:
    if grid.edges is not None:
        plot = _steps(column, grid.edges, lines, scale)
    else:
        plot = _dots(column, grid.labels or [], lines, scale)
    chart = plot.finish(column.name)
    if grid.notes:
        chart = stack([chart, paragraph(" ".join(grid.notes), SMALL, chart.width, "start")], 4, centred=False)
    return Picture(chart, "partial dependence")


def _steps(column: Column, edges: np.ndarray, lines: list[Series], scale: Axis) -> Plot:
    if column.kind in (Kind.INTEGER, Kind.DATE):  # A step lies between two whole values, and on neither.
        unit = 1 if column.kind is Kind.INTEGER else _TIME_UNITS[-1]
        edges = np.concatenate([edges[:1], (np.floor(edges[1:-1] / unit) + 0.5) * unit, edges[-1:]])
    if column.kind.scale is Kind.NUMBER:
        axis = Axis("", edges[[0, -1]], _WIDTH)
    else:
        axis = Axis("", edges, _WIDTH, label=lambda value: value_text(column, value), units=_TIME_UNITS)
    plot = Plot(axis, scale)
    for line in lines:
        plot.steps(edges, line)
    return plot


def _dots(column: Column, labels: list[Drawing], lines: list[Series], scale: Axis) -> Plot:
    """Highest first, unless the categories have an order of their own."""
    order = np.arange(len(labels))
    if column.kind is Kind.CATEGORY and column.is_text:
        order = np.argsort(-max((line.y for line in lines), key=np.ptp), kind="stable")
    width = _width_for(len(labels), max(label.width for label in labels))
    axis = Axis("", np.array([-0.5, len(labels) - 0.5]), width)
    axis.ticks = {}
    plot = Plot(axis, scale)
    for x, place in enumerate(order.tolist()):
        plot.write_below_axis(x, labels[place])
    for line in lines:
        plot.dots(np.arange(len(labels)), line.y[order], line.colour)
        plot.name(line)
    return plot
