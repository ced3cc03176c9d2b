"""The report's parts, put into its template."""

import html
import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import jinja2
import numpy as np
from markupsafe import Markup

from hornbeam.data.atomic import replace_file
from hornbeam.data.table import Table
from hornbeam.explain.report.dependence import dependence_charts
from hornbeam.explain.report.origin import Origin
from hornbeam.explain.report.performance import confusion, residuals
from hornbeam.explain.rules import Rules
from hornbeam.export import wording
from hornbeam.export.picture.cards import Cards
from hornbeam.export.picture.model_charts import importance_bars
from hornbeam.export.picture.outline import Branch, Limits, outline
from hornbeam.export.picture.palette import tint
from hornbeam.export.picture.picture import Picture
from hornbeam.model.conditions import printable
from hornbeam.model.ensemble import Model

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


class Scored(NamedTuple):
    """One output's predictions beside the truth. Classes are their places among the labels."""

    truth: np.ndarray
    predicted: np.ndarray
    metrics: list[tuple[str, str]]


@dataclass(frozen=True)
class Findings:
    """What the report needs from outside the model."""

    title: str
    kind: str
    first_tree: Model
    criterion: str | None
    importances: np.ndarray
    curves: dict[str, Picture]
    table: Table | None
    origin: Origin | None
    scored: list[Scored]


def write_report(model: Model, found: Findings) -> Report:
    trees, first = model.ensemble.trees, found.first_tree
    branches = outline(first, _TREE)
    cards, rules = Cards(first, branches, found.criterion), Rules(first, most=_MOST_RULES)
    leading = np.argsort(-found.importances, kind="stable")[:_DEPENDENCE_CHARTS]
    columns = leading[found.importances[leading] > 0].tolist()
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
    page = environment.get_template("page.html").render(
        found=found,
        n_trees=len(trees),
        n_leaves=sum(tree.n_leaves for tree in trees),
        n_columns=len(model.schema.columns),
        n_used=len(model.used_columns),
        outputs=[_output(model, place, scored) for place, scored in enumerate(found.scored)],
        legend=Markup(cards.palette.legend(900).to_svg()),
        boxes=_boxes(branches, cards),
        tree_notes=cards.notes(),
        rules=rules,
        n_rules=trees[0].n_leaves,
        prediction=lambda rule: wording.prediction_text(first, rule.prediction),
        importances=importance_bars(model.schema.names, found.importances, _IMPORTANCE_BARS),
        dependences=dependence_charts(model, found.table, columns) if found.table else [],
    )
    return Report(page)


def _output(model: Model, place: int, scored: Scored) -> dict[str, Any]:
    names, classes = model.outputs.names, model.outputs.classes
    labels = list(map(str, classes[place].tolist())) if classes else []
    return {
        "name": (names[place] or f"y{place}") if len(names) > 1 else None,
        "metrics": scored.metrics,
        "confusion": confusion(labels, scored.truth, scored.predicted) if classes else None,
        "residuals": None if classes else residuals(scored.truth, scored.predicted),
    }


def _boxes(branches: list[Branch], cards: Cards) -> Iterator[dict[str, Any]]:
    """The branches in preorder, each with the number of subtrees that end at it."""
    first_closed = branches[_OPEN_BOXES].depth - 1 if len(branches) > _OPEN_BOXES else len(branches)
    waiting = branches[:1]
    while waiting:
        branch = waiting.pop()
        waiting += reversed(branch.children)
        yield {
            "answer": branch.answer(),
            "card": Markup(cards.draw(branch).to_svg()),
            "colour": tint(cards.colour(branch), 0.6),
            "width": f"{max(16 * cards.share(branch), 1.5):.1f}",
            "splits": bool(branch.children),
            "open": branch.depth < max(first_closed, 1),
            "closes": branch.depth - (waiting[-1].depth if waiting else 0),
        }
