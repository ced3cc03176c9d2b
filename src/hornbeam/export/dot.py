"""A tree in Graphviz's DOT language, with the same words and colours as its picture."""

from hornbeam.export.picture.cards import Cards
from hornbeam.export.picture.fonts import wrap
from hornbeam.export.picture.outline import Limits, outline
from hornbeam.export.picture.palette import tint
from hornbeam.model.ensemble import Model

_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})  # Graphviz reads entities in any label.


def to_dot(model: Model, max_depth: int | None = None, criterion: str | None = None) -> str:
    """Nodes are numbered as in `nodes()`."""
    (tree,) = model.ensemble.trees
    everything = tree.node_count + 1
    branches = outline(model, Limits(max_depth, everything, everything, everything))
    cards = Cards(model, branches, criterion)
    lines = [
        "digraph tree {",
        "  ordering=out;",
        '  node [shape=box, style="rounded,filled", fillcolor=white, color=gray60, fontname=Helvetica];',
        "  edge [arrowhead=none, fontname=Helvetica];",
    ]
    for branch in branches:
        (heading, details), name, colour = (
            cards.caption(branch),
            tree.ids[branch.nodes[0]],
            cards.colour(branch),
        )
        look = "" if branch.children else f', color="{colour}", fillcolor="{tint(colour, 0.13)}"'
        look += ', style="rounded,filled,dashed"' if cards.hidden_leaves(branch) else ""
        lines.append(f"  {name} [label={_label(heading, *details)}{look}];")
        for child in branch.children:
            look = f'color="{tint(cards.colour(child), 0.6)}", penwidth={1 + 9 * cards.share(child):.2f}'
            lines.append(
                f"  {name} -> {tree.ids[child.nodes[0]]} [label={_label(' ' + child.answer())}, {look}];"
            )
    return "\n".join([*lines, "}", ""])


def _label(*paragraphs: str) -> str:
    lines = (line.translate(_ESCAPES) for text in paragraphs for line in wrap(text, 220, 14))
    return '"' + "\\n".join(lines) + '"'
