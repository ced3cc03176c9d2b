"""A tree as indented text."""

from hornbeam.export.wording import Outcome
from hornbeam.model.ensemble import Model
from hornbeam.model.nodes import walk

_DEEPEST_INDENT = 32  # Below this a line states its depth, so the text grows only with the nodes.


def to_text(model: Model, max_depth: int | None = None) -> str:
    """One line for each branch. A leaf's line ends with its prediction, that class's share, and its rows."""
    (tree,) = model.ensemble.trees
    lines = []
    for index, condition in walk(model, max_depth):
        depth, children = int(tree.depths[index]), tree.children(index)
        shown_last = not children or depth == max_depth
        if condition is None and not shown_last:
            continue
        indent = "|   " * min(max(depth - 1, 0), _DEEPEST_INDENT)
        stated = f"[depth {depth}] " if depth > _DEEPEST_INDENT + 1 else ""
        ending = f": {Outcome.of(model, index)}{' ...' if children else ''}" if shown_last else ""
        lines.append(f"{indent}{stated}{condition or 'all rows'}{ending}")
    return "\n".join(lines)
