"""One tree as a SQL expression."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hornbeam.data.schema import Schema
from hornbeam.export.sql.dialects import Dialect
from hornbeam.export.sql.inputs import CompactInputs, Inputs
from hornbeam.export.sql.steps import Steps, total
from hornbeam.export.walk import splits_upward, spread_fractions, stops
from hornbeam.model.tree import SPREAD, STOP, Tree

# SQLite's parser has a stack of 100. A nested CASE takes 6 places, and a bracket 1, or 3 after a plus.
_DEEPEST_CASE = 7
_DEEPEST_BRACKET = 45
_GAPS = ["\n" + "  " * (indent + 2) for indent in range(_DEEPEST_CASE + 1)]
_MOST_IFS = 8  # A CASE with more tests is not turned into nested calls.


@dataclass(slots=True)
class _Case:
    otherwise: str
    whens: list[tuple[str, str]]
    """Last first, since a parent's tests go before its child's."""
    depth: int = 0
    length: int = 0
    stage: int = 0
    """How many stages of parts must come before it."""

    def add(self, test: str, result: str) -> None:
        self.whens.append((test, result))
        self.length += len(test) + len(result)

    def add_end(self, test: str, result: str) -> None:
        """A result that has no tests of its own needs no WHEN, if all rows get it anyway."""
        if self.whens or result != self.otherwise:
            self.add(test, result)


class _Blend(NamedTuple):
    """What a subtree gives a row that may spread."""

    sql: str
    brackets: int
    stage: int


class _Split(NamedTuple):
    node: int
    tested: list[tuple[str, int]]
    """The test and the target of each branch but the last."""
    last: int
    last_test: str
    """The last branch is the ELSE, whose test only a row that spreads has use for."""


class TreeSql:
    """A tree's tests, written once for all the values that are looked up in it."""

    def __init__(self, schema: Schema, tree: Tree, inputs: Inputs, dialect: Dialect, steps: Steps) -> None:
        self._tree = tree
        self._dialect = dialect
        self._steps = steps
        self._longest_part = dialect.longest_expression // 2
        self._compact = isinstance(inputs, CompactInputs)
        self._splits = [
            _Split(
                node,
                [(inputs.test(condition), target) for condition, target in tested],
                last.target,
                inputs.test(last.condition) if tree.spreads else "",
            )
            for node, (*tested, last) in splits_upward(schema, tree)
        ]
        self._indents = [0] * tree.node_count
        for node, tested, last, _ in reversed(self._splits):
            self._indents[last] = self._indents[node]
            for _, child in tested:
                if child >= 0:
                    self._indents[child] = self._indents[node] + 1

    def look_up(self, results: list[str]) -> str:
        """The result of the node that a row ends in, or NULL if it spreads."""
        cases: dict[int, _Case] = {}
        for node, tested, last, _ in self._splits:
            case = cases.pop(last, None) or _Case(results[last], [])
            for test, target in reversed(tested):
                if case.length > self._longest_part:
                    case = self._set_aside(case)
                if target in cases:
                    self._add_subtree(case, test, cases.pop(target), self._indents[target])
                else:
                    case.add_end(
                        test, "NULL" if target == SPREAD else results[node if target == STOP else target]
                    )
            cases[node] = case
        return self._write(cases[0], 0) if cases else results[0]

    def number(self, values: np.ndarray) -> str:
        """A row's value, given each node's."""
        can_end = self._tree.is_leaf | stops(self._tree)
        distinct, places = np.unique(np.where(can_end, values, 0.0), return_inverse=True)
        results = np.array(list(map(self._dialect.double, distinct.tolist())), object)[places].tolist()
        direct = self.look_up(results)
        return f"COALESCE({direct},\n    {self._blend(results)})" if self._tree.spreads else direct

    def _add_subtree(self, case: _Case, test: str, below: _Case, indent: int) -> None:
        if below.length > self._longest_part:
            below = self._set_aside(below)
        if below.stage > case.stage:
            case.stage = below.stage
        if not below.whens:
            case.add_end(test, below.otherwise)
        elif below.depth + 1 < _DEEPEST_CASE:
            case.add(test, self._write(below, indent))
            case.depth = max(case.depth, below.depth + 1)
        else:  # No room to nest, so its tests join this CASE.
            case.add(test, below.otherwise)
            for inner, result in below.whens:
                case.add(f"{test} AND {inner}", result)
            case.depth = below.depth

    def _set_aside(self, case: _Case) -> _Case:
        return _Case(self._steps.set_aside(self._write(case, 0), case.stage), [], stage=case.stage + 1)

    def _write(self, case: _Case, indent: int) -> str:
        if not case.whens:
            return case.otherwise
        whens = reversed(case.whens)
        if self._compact and len(case.whens) <= _MOST_IFS:
            calls = "".join([f"{self._dialect.conditional}({test},{result}," for test, result in whens])
            return calls + case.otherwise + ")" * len(case.whens)
        gap = " " if self._compact else _GAPS[min(indent, _DEEPEST_CASE)]
        tests = f"{gap}WHEN ".join(map(" THEN ".join, whens))
        return f"CASE{gap}WHEN {tests}{gap}ELSE {case.otherwise} END"

    def _blend(self, results: list[str]) -> str:
        """At each split, the sum of each child's value times the share of the row that goes to it."""
        portions = list(map(self._dialect.double, spread_fractions(self._tree).tolist()))
        blends: dict[int, _Blend] = {}
        for split in self._splits:
            blends[split.node] = self._blend_split(split, results, portions, blends)
        return blends[0].sql

    def _blend_split(
        self, split: _Split, results: list[str], portions: list[str], blends: dict[int, _Blend]
    ) -> _Blend:
        zero = self._dialect.double(0.0)
        one = self._dialect.double(1.0)
        spreading = next((test for test, target in split.tested if target == SPREAD), None)
        terms: list[str] = []  # One for each child that splits. The leaves share the last.
        whens: list[str] = []
        spread: list[str] = []
        brackets = stage = 0
        for test, target in [(split.last_test, split.last), *split.tested]:
            if target in blends:
                below = blends.pop(target)
                if below.brackets > _DEEPEST_BRACKET or len(below.sql) > self._longest_part:
                    below = _Blend(self._steps.set_aside(below.sql, below.stage), 0, below.stage + 1)
                brackets = max(brackets, below.brackets + (3 if terms else 1))
                stage = max(stage, below.stage)
                if_spread = f" WHEN {spreading} THEN {portions[target]}" if spreading else ""
                terms.append(f"{below.sql} * CASE WHEN {test} THEN {one}{if_spread} ELSE {zero} END")
            elif target != SPREAD and (result := results[split.node if target == STOP else target]) != zero:
                whens.append(f"WHEN {test} THEN {result}")
                if target != STOP:
                    spread.append(f"{result} * {portions[target]}")
        if spreading and spread:
            whens.append(f"WHEN {spreading} THEN {total(spread)}")
        if whens:
            terms.append(f"CASE {' '.join(whens)} ELSE {zero} END")
        # A long sum is a deep expression too, and 1,000 is the most that SQLite and DuckDB allow.
        return _Blend(total(terms or [zero], "\n    "), brackets + len(terms) // 10, stage)
