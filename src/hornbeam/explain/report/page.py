"""The report's parts, put into its template."""

import functools
import html
import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import jinja2
import numpy as np
from markupsafe import Markup

from hornbeam.data.atomic import replace_file
from hornbeam.data.table import Table
from hornbeam.explain.curves import charts_of_the_fit
from hornbeam.explain.report.dependence import dependence_charts
from hornbeam.explain.report.origin import Origin, find_origin
from hornbeam.explain.report.performance import Performance, assess
from hornbeam.explain.rules import Rules
from hornbeam.export import wording
from hornbeam.export.picture.cards import Cards
from hornbeam.export.picture.model_charts import importance_bars
from hornbeam.export.picture.outline import Box, Limits, outline
from hornbeam.export.picture.palette import tint
from hornbeam.export.picture.picture import Picture
from hornbeam.model.conditions import printable
from hornbeam.model.model import Model

_TREE = Limits(None, branches=40, ends=500, deepest=40)  # Browsers limit how deep elements may nest.
_MOST_RULES = 500
_OPEN_BOXES = 31
_DEPENDENCE_CHARTS = 6
_IMPORTANCE_BARS = 15


class Report:
    """It shows in a notebook. `html` is its text, and `save` writes it to a file."""

    def __init__(self, text: str) -> None:
        self.html = text

    def __repr__(self) -> str:
        return "<Report. Use .save() with an .html path.>"

    def _repr_html_(self) -> str:
        """In a frame of its own, so that its styles and script cannot touch the notebook."""
        frame = '<iframe sandbox="allow-scripts" style="width: 100%; height: 800px; border: 0" srcdoc="{}"></iframe>'
        return frame.format(html.escape(self.html))

    def save(self, path: str | os.PathLike[str]) -> None:
        with replace_file(path) as file:
            file.write(self.html.encode())


@dataclass(frozen=True)
class Findings:
    title: str
    kind: str
    curves: dict[str, Picture]
    table: Table | None
    origin: Origin | None
    performances: list[Performance]


def write_report(
    model: Model, table: Table | None, truth: np.ndarray | None, title: str | None, n_jobs: int | None
) -> Report:
    performances = []
    if table and truth is not None:
        performances = list(assess(model, model.predictor.values(table, n_jobs), truth))
    found = Findings(
        title=title or f"A model of {wording.target_name(model)}",
        kind=model.name,
        curves=charts_of_the_fit(model),
        table=table,
        origin=find_origin(model, table) if table else None,
        performances=performances,
    )
    trees = model.ensemble.trees
    first = model.member(0)
    importances = model.feature_importances_
    boxes = outline(first, _TREE)
    cards = Cards(first, boxes, first.criterion)
    rules = Rules(first, complete=False, most=_MOST_RULES)
    leading = np.argsort(-importances, kind="stable")[:_DEPENDENCE_CHARTS]
    columns = leading[importances[leading] > 0].tolist()
    page = _template().render(
        found=found,
        n_trees=len(trees),
        n_leaves=sum(tree.n_leaves for tree in trees),
        n_columns=len(model.schema.columns),
        n_used=len(model.used_columns),
        output_names=[name or f"y{place}" for place, name in enumerate(model.outputs.names)],
        legend=Markup(cards.palette.legend(900).to_svg()),
        boxes=_in_preorder(boxes, cards),
        tree_notes=cards.notes(),
        rules=rules,
        n_rules=trees[0].n_leaves,
        spell=wording.prediction_speller(first),
        importances=importance_bars(model.schema.names, importances, _IMPORTANCE_BARS),
        dependences=dependence_charts(model, found.table, columns) if found.table else [],
    )
    return Report(page)


@functools.cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("hornbeam.explain.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        counted=wording.counted, percent=wording.percent, number=wording.number, printable=printable
    )
    # Its text was escaped as it was written.
    environment.filters["svg"] = lambda picture: Markup(picture.svg)
    return environment.get_template("page.html")


def _in_preorder(boxes: list[Box], cards: Cards) -> Iterator[dict[str, Any]]:
    """The boxes in preorder, each with the number of subtrees that end at it."""
    first_closed = boxes[_OPEN_BOXES].depth - 1 if len(boxes) > _OPEN_BOXES else len(boxes)
    waiting = boxes[:1]
    while waiting:
        box = waiting.pop()
        waiting += reversed(box.children)
        yield {
            "answer": box.answer(),
            "card": Markup(cards.draw(box).to_svg()),
            "colour": tint(cards[box].colour, 0.6),
            "width": f"{max(16 * cards[box].share, 1.5):.1f}",
            "splits": bool(box.children),
            "open": box.depth < max(first_closed, 1),
            "closes": box.depth - (waiting[-1].depth if waiting else 0),
        }
