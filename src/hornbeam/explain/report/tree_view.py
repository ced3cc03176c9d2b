"""The tree as the report's nested lists. The browser lays their text out, so that it fits in any font."""

from collections.abc import Iterator
from typing import NamedTuple

from hornbeam.export.picture.cards import Card, Cards
from hornbeam.export.picture.drawing import Drawing
from hornbeam.export.picture.outline import Box, Limits, outline
from hornbeam.model.model import Model

_LIMITS = Limits(None, branches=40, ends=500, deepest=40)  # Browsers limit how deep elements may nest.
_MOST_OPEN_BOXES = 31
_BAR_WIDTH = 72


class Item(NamedTuple):
    answer: str
    card: Card
    bar: Drawing | None
    is_split: bool
    is_open: bool
    n_closed: int
    """How many subtrees end at it."""


class TreeView(NamedTuple):
    legend: Drawing
    items: list[Item]
    """In preorder."""
    notes: list[str]


def tree_view(model: Model) -> TreeView:
    boxes = outline(model, _LIMITS)
    cards = Cards(model, boxes)
    return TreeView(cards.palette.legend(700), list(_items(boxes, cards)), cards.notes())


def _items(boxes: list[Box], cards: Cards) -> Iterator[Item]:
    first_closed = boxes[_MOST_OPEN_BOXES].depth - 1 if len(boxes) > _MOST_OPEN_BOXES else len(boxes)
    waiting = boxes[:1]
    while waiting:
        box = waiting.pop()
        waiting += reversed(box.children)
        yield Item(
            answer=box.answer(),
            card=cards[box],
            bar=cards.class_bar(box, _BAR_WIDTH),
            is_split=bool(box.children),
            is_open=box.depth < max(first_closed, 1),
            n_closed=box.depth - (waiting[-1].depth if waiting else 0),
        )
