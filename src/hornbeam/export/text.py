"""A tree as indented text."""

from typing import Any

from hornbeam.model.conditions import printable
from hornbeam.model.ensemble import Model
from hornbeam.model.nodes import Node, describe_nodes

_DEEPEST_INDENT = 32  # Below this a line states its depth, so the text grows only with the nodes.


def to_text(model: Model, max_depth: int | None = None) -> str:
    """One line for each branch. A leaf's line ends with its prediction, that class's share, and its rows."""
    lines = []
    for node in describe_nodes(model, max_depth):
        shown_last = not node.children or node.depth == max_depth
        if node.condition is None and not shown_last:
            continue
        indent = "|   " * min(max(node.depth - 1, 0), _DEEPEST_INDENT)
        depth = f"[depth {node.depth}] " if node.depth > _DEEPEST_INDENT + 1 else ""
        ending = f": {_outcome(node)}{' ...' if node.children else ''}" if shown_last else ""
        lines.append(f"{indent}{depth}{node.condition or 'all rows'}{ending}")
    return "\n".join(lines)


def _outcome(node: Node) -> str:
    rows = f"{node.n_rows:,} row{'' if node.n_rows == 1 else 's'}"
    if isinstance(node.counts, dict) and node.weight:
        share = node.counts[node.prediction] / node.weight
        percent = "100" if share == 1 else f"{min(100 * share, 99.9):.1f}".removesuffix(".0")
        return f"{printable(node.prediction)} ({percent}% of {rows})"
    predictions = node.prediction if isinstance(node.prediction, list) else [node.prediction]
    return f"{', '.join(map(printable if node.counts else _number, predictions))} ({rows})"


def _number(value: Any) -> str:
    return f"{value:.0f}" if 1e5 <= abs(value) < 1e15 else f"{value:.6g}"
