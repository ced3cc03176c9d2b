"""Each column's best split at a node, as a table to choose from."""

import math
from collections.abc import Callable
from typing import Any

from hornbeam.export.listing import Listing
from hornbeam.export.wording import amount, brief, counted, percent
from hornbeam.learn.editing.recount import recount
from hornbeam.learn.editing.rows import EditRows, find_node
from hornbeam.learn.editing.search import Candidate, find_candidates
from hornbeam.learn.editing.surgery import stump
from hornbeam.model.conditions import printable
from hornbeam.model.figures import event_of
from hornbeam.model.nodes import Branches


class Candidates(Listing):
    """It holds exact figures, and prints them rounded."""

    rates_are_shares = False

    def cells(self) -> list[list[str]]:
        gain_text = f"{{:z,.{self._gain_decimals()}f}}".format
        formats: dict[str, Callable[[Any], str]] = dict.fromkeys(["gain", "penalty", "gain_ratio"], gain_text)
        formats |= dict.fromkeys(["rows", "other_rows", "mean", "other_mean"], amount)
        formats |= dict.fromkeys(["rate", "other_rate"], percent if self.rates_are_shares else amount)
        return self.formatted(formats).cells()

    def _gain_decimals(self) -> int:
        """For four digits of the greatest, so that they line up."""
        greatest = max((row["gain"] for row in self), default=0)
        return min(max(3 - math.floor(math.log10(greatest)), 0), 15) if greatest > 0 else 0


def list_candidates(given: EditRows, node_id: int) -> Candidates:
    """The figures are of the rows that pass the split, and then of the node's others."""
    here = given.at(find_node(given.tree, node_id))
    found = find_candidates(here, range(len(here.table.schema.columns)))
    is_penalised = any(candidate.penalty for candidate in found)
    rows = Candidates()
    rows.rates_are_shares = bool(given.model.outputs.classes)
    for candidate in found:
        row: dict[str, Any] = {
            "column": here.table.schema.names[candidate.split.column],
            "gain": candidate.gain,
        }
        if is_penalised:
            row["penalty"] = candidate.penalty
        if candidate.gain_ratio is not None:
            row["gain_ratio"] = candidate.gain_ratio
        rows.append(row | _describe_sides(here, candidate))
    return rows


def _describe_sides(here: EditRows, candidate: Candidate) -> dict[str, Any]:
    tree = recount(stump(candidate.split, here.tree.values.shape[1]), here)
    model = here.model.with_tree(tree)
    figures = model.figures
    sides = {"rows": figures.rows if tree.spreads else figures.rows.astype(int)}
    if (event := event_of(here.model)) is not None:
        sides["rate"] = figures.rates[:, event]
    elif not model.outputs.classes and len(model.outputs.names) == 1:
        sides["mean" if tree.exposure is None else "rate"] = figures.rates[:, 0]

    conditions = Branches(model).of(0)
    if len(conditions) > 2:
        name = printable(conditions[0].column.name)
        blanks = dict.fromkeys([*sides, *(f"other_{figure}" for figure in sides)])
        return blanks | {"split": f"{name}, in {counted(len(conditions), 'branch', 'branches')}"}
    first = 1 if conditions[0].negated or candidate.split.threshold == math.inf else 0
    passing = {name: by_node.item(1 + first) for name, by_node in sides.items()}
    others = {f"other_{name}": by_node.item(2 - first) for name, by_node in sides.items()}
    return passing | others | {"split": brief(conditions[first])}
