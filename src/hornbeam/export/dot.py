"""A tree in Graphviz's DOT language, with the same words and colours as its picture."""

import functools

from hornbeam.export.picture.cards import Cards
from hornbeam.export.picture.fonts import wrap
from hornbeam.export.picture.outline import Limits, outline
from hornbeam.model.model import Model

_SURELY_FITS = 12  # Characters.


def to_dot(model: Model, max_depth: int | None = None) -> str:
    """Nodes are numbered as in `nodes()`."""
    (tree,) = model.ensemble.trees
    everything = tree.node_count + 1
    cards = Cards(model, outline(model, Limits(max_depth, everything, everything, everything)))
    lines = [
        "digraph tree {",
        "  ordering=out;",
        '  node [shape=box, style="rounded,filled", fontname=Helvetica];',
        "  edge [arrowhead=none, fontname=Helvetica];",
    ]
    ids = tree.ids.tolist()
    for box, card in cards.items():
        name = ids[box.nodes[0]]
        label = "\\n".join(map(_label, card.lines))
        look = f', color="{card.border}", fillcolor="{card.fill}"'
        look += ', style="rounded,filled,dashed"' if card.hidden_leaves else ""
        lines.append(f'  {name} [label="{label}"{look}];')
        for child in box.children:
            below = cards[child]
            look = f'color="{below.edge}", penwidth={1 + 9 * below.share:.2f}'
            label = _label(" " + child.answer())
            lines.append(f'  {name} -> {ids[child.nodes[0]]} [label="{label}", {look}];')
    return "\n".join([*lines, "}", ""])


@functools.lru_cache(4096)
def _label(text: str) -> str:
    """Graphviz reads entities in any label."""
    lines = [text] if len(text) <= _SURELY_FITS and text.isprintable() else wrap(text, 220, 14)
    escaped = "\n".join(lines).replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")
    return escaped.replace("\n", "\\n")
