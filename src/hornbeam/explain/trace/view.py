"""How much of the working to show, and the words and numbers that all its parts share."""

from dataclasses import dataclass, fields

import numpy as np

from hornbeam.data.table import Table
from hornbeam.data.targets import Outputs
from hornbeam.explain.worksheet import Figure, Verbatim
from hornbeam.export.text import depth_within, to_text
from hornbeam.export.wording import brief, counted
from hornbeam.model.arguments import check_count
from hornbeam.model.conditions import branch_conditions, printable
from hornbeam.model.model import Model

_LONGEST_HEADING = 30
_MOST_TALLIED = 3
_LINE_END = 60  # Characters kept at each end of a line that lists many categories.


@dataclass(frozen=True)
class View:
    max_nodes: int
    max_candidates: int
    decimals: int

    def __post_init__(self) -> None:
        for field in fields(self):
            check_count(field.name, getattr(self, field.name), 1)

    def figure(self, value: float, scale: float = 0.0) -> Figure:
        """`scale` is the size of the numbers that the value is a difference of: their rounding shows as 0."""
        return Figure(0.0 if abs(value) < 1e-12 * scale else value, self.decimals)

    def count(self, value: float) -> Figure:
        """Without decimals, if it is whole."""
        return Figure(value, 0 if float(value).is_integer() else self.decimals)


def title_of(name: str, n_rows: int, table: Table) -> str:
    return f"{name} on {counted(n_rows, 'row')} and {counted(len(table.schema.columns), 'column')}"


def count_text(value: float) -> str:
    """A count, which may be fractional or weighted."""
    return f"{value:.3g}" if value < 0.1 else f"{value:,.3f}".rstrip("0").removesuffix(".")


def tallied(outputs: Outputs) -> str:
    """The heading for counts by class, such as `no:yes`, or nothing if they would be too many to read."""
    if len(outputs.classes) != 1 or len(outputs.classes[0]) > _MOST_TALLIED:
        return ""
    heading = ":".join(map(printable, outputs.classes[0].tolist()))
    return heading if len(heading) <= _LONGEST_HEADING else "by class"


def tally(weights: np.ndarray) -> str:
    return ":".join(map(count_text, weights.tolist()))


def tree_text(model: Model, view: View) -> Verbatim:
    """The top of a one-tree model, in no more lines than the view has nodes."""
    (tree,) = model.ensemble.trees
    lines = [
        line if len(line) <= 2 * _LINE_END else f"{line[:_LINE_END]} ... {line[-_LINE_END:]}"
        for line in to_text(model, depth_within(tree, view.max_nodes)).split("\n")
    ]
    if len(lines) > view.max_nodes:
        lines[view.max_nodes :] = ["..."]
    return Verbatim("\n".join(lines))


def name_test(model: Model, index: int) -> str:
    """What a node of a one-tree model asks: its first branch, or the column if each category has its own."""
    (tree,) = model.ensemble.trees
    node = tree.nodes[index]
    if node["unlisted_branch"] < 0:
        return printable(model.schema.names[node["column"]])
    first, second = branch_conditions(model.schema, tree, index)
    return brief(second if first.negated else first)
