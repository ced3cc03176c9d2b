"""The formulas of the sheet "Score". A row has a label, the inputs, the results, and then the working.

    A      B    C        D        E           F           G
    row    age  colour   segment  prediction  problem     ready    part 1 ...

The segment is one nested IF, as a person would write it. What is too long or too deep for a spreadsheet is set
aside in the working. The prediction is then looked up by the segment, in the sheet "Leaves".
"""

from typing import NamedTuple

import numpy as np
from xlsxwriter.utility import xl_col_to_name

from hornbeam.data.schema import Column, Kind
from hornbeam.export.columns import plain_labels
from hornbeam.export.walk import following_heaviest, splits_upward, spread_fractions, stops
from hornbeam.export.xlsx.conditions import ROW, Lists, formula_of, holds_text, is_among, literal
from hornbeam.model.conditions import Condition
from hornbeam.model.model import Model
from hornbeam.model.tree import SPREAD, STOP

MAX_COLUMNS = 16_384
_LONGEST_PART = 2_500  # Two of them and a test stay within a formula's 8,192 characters.
_DEEPEST_PART = 30  # Of the 64 levels that a formula may nest.
_CHECKS_A_CELL = 20
_TIE_DIGITS = 12


class Formula(NamedTuple):
    text: str
    depth: int = 0


class ScoreSheet:
    """`results` and `working` are the titles and formulas of the columns that follow the `inputs`."""

    def __init__(self, model: Model, lists: Lists) -> None:
        self._model = model
        (self._tree,) = model.ensemble.trees
        self._lists = lists
        self.inputs = [model.schema.columns[position] for position in model.used_columns]
        ends = self._tree.is_leaf | stops(self._tree)
        self.ends = self._tree.preorder[ends[self._tree.preorder]]
        """The nodes that a row can end in, as the sheet "Leaves" lists them."""
        self.titles = ["segment", "prediction"]
        if model.outputs.classes:
            self.titles += [f"probability_{label}" for label in plain_labels(model.outputs.classes[0])]
        self._first_result = 1 + len(self.inputs)
        self._first_working = self._first_result + len(self.titles) + 1
        self._ready = _cell(self._first_working)
        is_filled = f"COUNTA(A{ROW}:{_cell(len(self.inputs))})>0"
        problem = _cell(self._first_working - 1)
        self.working = [("ready", f'IF(AND({is_filled},{problem}=""),"yes","")')]
        self._cells = {column.name: self._read(place, column) for place, column in enumerate(self.inputs, 1)}
        formulas = [self._segment(), *(self._blended() if self._tree.spreads else self._looked_up())]
        self.results = [
            *zip(self.titles, map(self._if_ready, formulas), strict=True),
            ("problem", self._problem()),
        ]

    def _if_ready(self, formula: str) -> str:
        return f'IF({self._ready}="","",{formula})'

    def _set_aside(self, title: str, formula: str, always: bool = False) -> str:
        """Add a column to the working, and return its cell."""
        place = self._first_working + len(self.working)
        if place >= MAX_COLUMNS:
            raise ValueError(
                f"The formulas for this tree of {self._tree.n_leaves:,} leaves need more than a sheet's "
                f"{MAX_COLUMNS:,} columns. Prune it first."
            )
        self.working.append((title, formula if always else self._if_ready(formula)))
        return _cell(place)

    def _read(self, place: int, column: Column) -> str:
        """The cell with a column's value: its own, unless the model was told to clean the cells of its files."""
        schema = self._model.schema
        cell = _cell(place)
        value = cell
        if column.ignores_case:
            value = f"LOWER(TRIM({cell}))"
        if schema.missing:
            is_marked = is_among(f"TRIM({cell})", "missing", schema.missing, self._lists)
            value = f'IF(OR({cell}="",{is_marked}),"",{value})'
        return cell if value == cell else self._set_aside(f"{column.name}, as read", value, always=True)

    def _problem(self) -> str:
        """Text is greater than any number to a spreadsheet, so it would be scored without a murmur."""
        checks = []
        for place, column in enumerate(self.inputs, 1):
            if not holds_text(column):
                cell = self._cells[column.name]
                name = f"{xl_col_to_name(place)}$1"
                checks.append(f'IF(AND(ISTEXT({cell}),{cell}<>""),{name}&" must be {_wanted(column)}. ","")')
        while len(checks) > _CHECKS_A_CELL:
            part = self._set_aside("checks", "&".join(checks[:_CHECKS_A_CELL]), always=True)
            checks = [*checks[_CHECKS_A_CELL:], part]
        return "&".join(checks) or '""'

    def _test(self, condition: Condition) -> str:
        return formula_of(condition, self._cells[condition.column.name], self._lists)

    def _segment(self) -> str:
        tree = following_heaviest(self._tree)
        below: dict[int, Formula] = {}

        def reached(node: int, target: int) -> Formula:
            return below.pop(target, Formula(str(tree.ids[node if target == STOP else target])))

        for node, (*branches, last) in splits_upward(self._model.schema, tree):
            formula = reached(node, last.target)
            for condition, target in reversed(branches):
                then = self._shortened(reached(node, target))
                otherwise = self._shortened(formula)
                text = f"IF({self._test(condition)},{then.text},{otherwise.text})"
                formula = Formula(text, 1 + max(then.depth, otherwise.depth))
            below[node] = formula
        return reached(0, 0).text

    def _shortened(self, formula: Formula) -> Formula:
        if len(formula.text) <= _LONGEST_PART and formula.depth <= _DEEPEST_PART:
            return formula
        return Formula(self._set_aside("part of the tree", formula.text))

    def _of_leaves(self, place: int) -> str:
        letters = xl_col_to_name(place)
        return f"Leaves!${letters}$2:${letters}${len(self.ends) + 1}"

    def _looked_up(self) -> list[str]:
        row = f"MATCH({_cell(self._first_result)},{self._of_leaves(0)},0)"
        return [f"INDEX({self._of_leaves(place)},{row})" for place in range(1, len(self.titles))]

    def _blended(self) -> list[str]:
        """C4.5 shares a row that lacks a value among the branches, so each leaf has a column for its share."""
        ending = self._ending_shares()
        cells = [self._set_aside(f"share of leaf {self._tree.ids[node]}", ending[node]) for node in self.ends]
        probabilities = [
            f"SUMPRODUCT(MMULT({cells[0]}:{cells[-1]},{self._of_leaves(place)}))"
            for place in range(2, len(self.titles))
        ]
        return [self._best_class(), *probabilities]

    def _ending_shares(self) -> dict[int, str]:
        tree = self._tree
        portions = spread_fractions(tree).tolist()
        reaching = {0: "1"}
        ending = {}
        for node, branches in reversed(list(splits_upward(self._model.schema, tree))):
            own = self._set_aside(f"share of node {tree.ids[node]}", reaching[node]) + "*" if node else ""
            tests = {target: self._test(condition) for condition, target in branches}
            for child in tree.children(node):
                otherwise = f"IF({tests[SPREAD]},{literal(portions[child])},0)" if SPREAD in tests else "0"
                reaching[child] = f"{own}IF({tests[child]},1,{otherwise})"
            if STOP in tests:
                ending[node] = f"{own}IF({tests[STOP]},1,0)"
        return reaching | ending

    def _best_class(self) -> str:
        """As `Model.choose`: the likeliest or the cheapest, and of equals the first."""
        model = self._model
        labels = plain_labels(model.outputs.classes[0])
        merits = [_cell(self._first_result + 2 + slot) for slot in range(len(labels))]
        if model.costs is not None:
            costs = (model.costs / (np.abs(model.costs).max() or 1)).T.tolist()
            merits = [
                "".join(f"-{p}*{literal(c)}" for p, c in zip(merits, row, strict=True)) for row in costs
            ]
        cells = [
            self._set_aside(f"merit of {label}", f"ROUND({merit},{_TIE_DIGITS})")
            for label, merit in zip(labels, merits, strict=True)
        ]
        span = f"{cells[0]}:{cells[-1]}"
        return f"INDEX({self._lists.range_of('classes', labels)},MATCH(MAX({span}),{span},0))"


def _cell(place: int) -> str:
    return f"{xl_col_to_name(place)}{ROW}"


def _wanted(column: Column) -> str:
    kind = column.level_kind or column.kind
    if kind is Kind.BOOLEAN or (column.levels and isinstance(column.levels[0], bool)):
        return "TRUE or FALSE"
    return "a number" if kind.scale in (Kind.NUMBER, Kind.CATEGORY, Kind.ORDERED) else f"a {kind}"
