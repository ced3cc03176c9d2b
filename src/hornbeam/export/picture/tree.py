"""A tree from the top down: questions in boxes, and answers on edges as wide as their rows."""

import itertools
from dataclasses import dataclass, field

import numpy as np

from hornbeam.export.listing import display_width
from hornbeam.export.picture.cards import TEXT_WIDTH, Cards
from hornbeam.export.picture.drawing import PLAIN, SMALL, TITLE, Drawing, Style, framed, paragraph, stack
from hornbeam.export.picture.layout import centres
from hornbeam.export.picture.outline import Box, Limits, outline
from hornbeam.export.picture.palette import tint
from hornbeam.export.picture.picture import Picture
from hornbeam.export.picture.split_charts import SplitCharts
from hornbeam.export.wording import counted, target_name
from hornbeam.model.arguments import check_count
from hornbeam.model.conditions import printable
from hornbeam.model.given_rows import GivenRows
from hornbeam.model.model import Model

_GAP = 12
_WIDEST_EDGE = 18
_FADED = 0.6

Point = tuple[float, float]


@dataclass(frozen=True)
class Highlight:
    """One row's way through the tree."""

    nodes: frozenset[int] = frozenset()
    values: dict[int, str] = field(default_factory=dict)
    """The row's values as text, by column."""


def draw_tree(
    model: Model,
    given: GivenRows | None,
    highlight: Highlight | None,
    *,
    max_depth: int | None,
    max_branches: int,
    digits: int | None,
    title: str | None,
) -> Picture:
    (tree,) = model.ensemble.trees
    check_count("digits", 1 if digits is None else digits, 1)
    highlight = highlight or Highlight()
    # What is nearly small enough for a slide is shown whole.
    limits = Limits(max_depth, max_branches, ends=24 if tree.n_leaves <= 24 else 16, deepest=12)
    boxes = outline(model, limits, highlight.nodes)
    cards = Cards(model, boxes)
    charts = SplitCharts(model, cards, given) if given else None

    def card(box: Box) -> Drawing:
        marked = box.nodes[0] in highlight.nodes
        column = tree.nodes["column"][box.nodes[0]]
        remark = f"this row: {highlight.values[column]}" if marked and box.children else ""
        return cards.draw(box, charts.draw(box) if charts else None, remark, marked)

    faded = {box for box in boxes if highlight.nodes and box.nodes[0] not in highlight.nodes}
    body = _arrange({b: card(b) for b in boxes}, {b: _label(b.answer(digits)) for b in boxes}, cards, faded)
    width = min(max(body.width, 420), 1400)
    notes = cards.notes()
    if tree.node_count > 1 and cards.figures.rows[0]:
        notes.append("A wider line carries more rows.")
    if charts and tree.node_count > 1:
        notes.append(charts.note())
    if digits:
        notes.append("Thresholds are rounded.")
    heading = [paragraph(str(title), TITLE, width, "start")] if title else []
    header = stack([*heading, cards.palette.legend(width)], 6, centred=False)
    page = Drawing()
    page.place(header, 0, 0)
    page.place(body, max(width - body.width, 0) / 2, header.height + 14)
    if notes:
        page.place(paragraph(" ".join(notes), SMALL, width, "start"), 0, page.height + 16)
    leaves = counted(tree.n_leaves, "leaf", "leaves")
    return Picture(page, f"a decision tree for {printable(target_name(model))}, with {leaves}")


def _arrange(drawn: dict[Box, Drawing], labels: dict[Box, Drawing], cards: Cards, faded: set[Box]) -> Drawing:
    """Each level has a band for edges, one for answers and one for boxes, so that no text is ever crossed."""
    boxes = list(drawn)
    xs = centres(boxes, {b: max(drawn[b].width, labels[b].width) for b in boxes}, _GAP)
    lines = Drawing()
    fronts = Drawing()
    tops = {boxes[0]: 0.0}
    for _, grouped in itertools.groupby(boxes, lambda box: box.depth):
        level = list(grouped)
        if not (edges := [(parent, child) for parent in level for child in parent.children]):
            break
        bottom = tops[level[0]] + max(drawn[box].height for box in level)
        landing = bottom + min(22 + max(abs(xs[parent] - xs[child]) for parent, child in edges) / 12, 70)
        top = landing + max(labels[child].height for _, child in edges)
        for parent in level:
            widths = np.array([max(_WIDEST_EDGE * cards[child].share, 1.5) for child in parent.children])
            starts = xs[parent] + np.cumsum(widths) - widths / 2 - widths.sum() / 2
            for child, x, width in zip(parent.children, starts, widths, strict=True):
                start = x, tops[parent] + drawn[parent].height
                ribbon = _ribbon(start, (xs[child], top - labels[child].height), bottom, landing, width)
                lines.add("path", d=ribbon, fill=tint(cards[child].edge, 0.35 if child in faded else 1))
                tops[child] = top
    for box in boxes:
        card = drawn[box]
        label = labels[box]
        opacity = _FADED if box in faded else None
        if box.depth:
            corner = xs[box] - label.width / 2, tops[box] - label.height
            fronts.place(label, *corner, opacity=opacity, class_="answer")
        fronts.place(card, xs[box] - card.width / 2, tops[box], opacity=opacity, class_="node")
    lines.place(fronts, 0, 0)
    return lines


def _ribbon(start: Point, end: Point, high: float, low: float, width: float) -> str:
    """A band that drops from `start`, swings across between the heights `high` and `low`, and drops to `end`."""
    x0, y0 = start
    x1, y1 = end
    half = width / 2
    middle = (high + low) / 2
    # Its two sides bend at different heights, so that it keeps its width where it runs flat.
    shift = min(width / 1.5, 0.48 * (low - high)) * np.tanh((x1 - x0) / (2 * (low - high)))
    left = middle + shift
    right = middle - shift
    numbers = [x0 - half, y0, high, x0 - half, left, x1 - half, left, x1 - half, low, y1]
    numbers += [x1 + half, low, x1 + half, right, x0 + half, right, x0 + half, high, y0]
    return "M{} {}V{}C{} {} {} {} {} {}V{}H{}V{}C{} {} {} {} {} {}V{}Z".format(*np.round(numbers, 1))


def _label(answer: str) -> Drawing:
    """A long list of categories is set smaller and wider."""
    long = display_width(answer) > 60
    return framed(paragraph(answer, Style(12) if long else PLAIN, 260 if long else TEXT_WIDTH), 2, 3, "none")
