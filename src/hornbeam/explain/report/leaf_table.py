"""The report's table of leaves: ranked segments where a tree has one rate to rank by, and else its rules."""

from collections.abc import Callable
from typing import Any, NamedTuple

import polars as pl

from hornbeam.explain.rules import Rules
from hornbeam.explain.segments import adjusted_name, segment_figures
from hornbeam.export.listing import Listing
from hornbeam.export.wording import amount, number, percent
from hornbeam.model.figures import NodeFigures
from hornbeam.model.given_rows import GivenRows
from hornbeam.model.model import Model

_MOST_LEAVES = 500


class Cell(NamedTuple):
    text: str
    small: str = ""
    """A second line."""
    is_marked: bool = False


class Group(NamedTuple):
    """Columns under one heading."""

    heading: str
    titles: list[str]


class Line(NamedTuple):
    leaf: int
    conditions: tuple[str, ...]
    groups: list[list[Cell]]


class LeafTable(NamedTuple):
    is_ranked: bool
    groups: list[Group]
    lines: list[Line]
    notes: list[str]


def leaf_table(model: Model, new_rows: GivenRows | None, can_rank: bool) -> LeafTable:
    """For a one-tree model."""
    (tree,) = model.ensemble.trees
    figures = model.figures
    rules = Rules(model, most=_MOST_LEAVES)
    notes = rules.table_notes()
    if len(rules) < tree.n_leaves:
        notes.append(f"These are the {len(rules)} of {tree.n_leaves:,} rules with the most rows.")
    has_rate = figures.event is not None or (not model.outputs.classes and len(model.outputs.names) == 1)
    if can_rank and has_rate and tree.counts and figures.rows[0]:
        return LeafTable(True, *_segments(model, figures, rules, new_rows), notes)
    return LeafTable(False, *_rules(rules), notes)


def _rules(rules: Rules) -> tuple[list[Group], list[Line]]:
    figures = Listing(dict(list(row.items())[2:]) for row in rules.rounded_table())
    titles, *rows = figures.cells()
    by_size = sorted(zip(rules, rows, strict=True), key=lambda pair: -pair[0].n_rows)
    lines = [Line(rule.node, rule.conditions, [list(map(Cell, row))]) for rule, row in by_size]
    return [Group("Training rows", titles)], lines


def _segments(
    model: Model, figures: NodeFigures, rules: Rules, new_rows: GivenRows | None
) -> tuple[list[Group], list[Line]]:
    conditions = {rule.node: rule.conditions for rule in [*rules, *rules.fallbacks]}
    table = segment_figures(model, new_rows).filter(pl.col("segment").is_in(list(conditions)))
    write = percent if model.outputs.classes else amount
    by_heading = {"Training rows": ""} | ({"Rows given": "new_"} if new_rows else {})
    groups = []
    lines = []
    for row in table.to_dicts():
        cells = {heading: _cells(row, prefix, write, figures) for heading, prefix in by_heading.items()}
        groups = [Group(heading, list(group)) for heading, group in cells.items()]
        shown = [list(group.values()) for group in cells.values()]
        lines.append(Line(row["segment"], conditions[row["segment"]], shown))
    return groups, lines


def _cells(
    row: dict[str, Any], prefix: str, write: Callable[[float], str], figures: NodeFigures
) -> dict[str, Cell]:
    """By title, for the training rows or the new ones."""

    def text(name: str, write: Callable[[float], str]) -> str:
        return "" if row.get(prefix + name) is None else write(row[prefix + name])

    def marked(text: str, small: str, flag: str) -> Cell:
        return Cell(text, small, bool(prefix and row.get(flag)))

    rate = "rate" if "rate" in row else "mean"
    events = "events" if "events" in row else "total"
    interval = f"{text('low', write)} – {text('high', write)}" if text("low", write) else ""
    cells = {"rows": marked(text("rows", amount), "", "size_shifted")}
    if prefix + rate not in row:
        return cells
    if "exposure" in row:
        cells["exposure"] = Cell(text("exposure", amount))
    if rate == "rate":
        cells["events"] = Cell(text("events", amount))
    cells[rate] = marked(text(rate, write), interval, "shifted")
    if figures.adjustment and not prefix:
        cells[figures.adjustment] = Cell(write(row[adjusted_name(figures, rate)]))
    cells["lift"] = Cell(text("lift", lambda lift: number(lift, 3)))
    sizes = "exposure" if "exposure" in row else "rows"
    taken = text(f"share_of_{sizes}", percent)
    cells[f"cumulative {events}"] = Cell(text(f"share_of_{events}", percent), f"in {taken} of {sizes}")
    return cells
