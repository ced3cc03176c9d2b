"""One tree as a SQL expression."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from hornbeam.data.schema import Schema
from hornbeam.export.sql.dialects import Dialect
from hornbeam.export.sql.inputs import Inputs
from hornbeam.export.sql.steps import total
from hornbeam.export.walk import forks, shares
from hornbeam.model.tree import SPREAD, STOP, Tree

# SQLite's parser has a stack of 100. A nested CASE takes 6 places, and a bracket 1, or 3 after a plus.
_DEEPEST_CASE = 7
_DEEPEST_BRACKET = 45


@dataclass(slots=True)
class _Case:
    otherwise: str
    whens: list[tuple[str, str]] = field(default_factory=list)
    """Last first, since a parent's tests go before its child's."""
    depth: int = 0

    def sql(self, level: int) -> str:
        if not self.whens:
            return self.otherwise
        line = "\n" + "  " * (min(level, _DEEPEST_CASE) + 2)
        whens = "".join([f"{line}WHEN {test} THEN {then}" for test, then in reversed(self.whens)])
        return f"CASE{whens}{line}ELSE {self.otherwise} END"


class _Part(NamedTuple):
    """What a subtree gives a row that may spread."""

    sql: str
    brackets: int
    step: int
    """How many steps must come before it."""


class TreeSql:
    """A tree's tests, written once for all the values that are looked up in it."""

    def __init__(self, schema: Schema, tree: Tree, inputs: Inputs, dialect: Dialect) -> None:
        self._tree, self._double = tree, dialect.double
        # The last branch is the ELSE, whose test only a row that spreads has use for.
        self._forks = [
            (
                node,
                [(inputs.test(condition), target) for condition, target in branches[:-1]],
                (inputs.test(branches[-1].condition) if tree.spreads else "", branches[-1].target),
            )
            for node, branches in forks(schema, tree)
        ]
        self._levels = [0] * tree.node_count
        for node, tested, (_, last) in reversed(self._forks):
            self._levels[last] = self._levels[node]
            for _, child in tested:
                if child >= 0:
                    self._levels[child] = self._levels[node] + 1

    def look_up(self, results: list[str]) -> str:
        """The result of the node that a row ends in, or NULL if it spreads."""
        cases: dict[int, _Case] = {}
        for node, tested, (_, last) in self._forks:
            case = cases[node] = cases.pop(last) if last in cases else _Case(results[last])
            constant = None if case.whens else case.otherwise
            for test, target in reversed(tested):
                below = cases.pop(target, None)
                if below is None or not below.whens:
                    end = "NULL" if target == SPREAD else results[node if target == STOP else target]
                    if (result := below.otherwise if below else end) != constant:
                        case.whens.append((test, result))
                elif below.depth + 1 < _DEEPEST_CASE:
                    case.whens.append((test, below.sql(self._levels[target])))
                    case.depth = max(case.depth, below.depth + 1)
                else:  # No room to nest, so its tests join this CASE.
                    case.whens.append((test, below.otherwise))
                    case.whens += [(f"{test} AND {inner}", then) for inner, then in below.whens]
                    case.depth = below.depth
        return cases[0].sql(0) if cases else results[0]

    def number(self, values: np.ndarray, earlier: defaultdict[int, dict[str, str]]) -> str:
        """A row's value, given each node's. Columns that must be worked out first go in `earlier`, by step."""
        distinct, places = np.unique(values, return_inverse=True)
        results = np.array([self._double(value) for value in distinct.tolist()], object)[places].tolist()
        direct = self.look_up(results)
        return f"COALESCE({direct},\n    {self._blend(results, earlier)})" if self._tree.spreads else direct

    def _blend(self, results: list[str], earlier: defaultdict[int, dict[str, str]]) -> str:
        """At each split, the sum of each child's value times the part of the row that goes to it."""
        zero, one, portions = self._double(0.0), self._double(1.0), shares(self._tree).tolist()
        parts: dict[int, _Part] = {}
        for node, tested, last in self._forks:
            spreading = next((test for test, target in tested if target == SPREAD), None)
            terms, whens, spread, brackets, step = list[str](), list[str](), list[str](), 0, 0
            for test, target in [last, *tested]:
                if target in parts:
                    part, portion = parts.pop(target), self._double(portions[target])
                    if part.brackets > _DEEPEST_BRACKET:
                        name = f"part_{part.step}_{len(earlier[part.step])}"
                        earlier[part.step][name] = part.sql
                        part = _Part(name, 0, part.step + 1)
                    if_spread = f" WHEN {spreading} THEN {portion}" if spreading else ""
                    brackets, step = max(brackets, part.brackets + (3 if terms else 1)), max(step, part.step)
                    terms.append(f"{part.sql} * CASE WHEN {test} THEN {one}{if_spread} ELSE {zero} END")
                elif target != SPREAD and (result := results[node if target == STOP else target]) != zero:
                    whens.append(f"WHEN {test} THEN {result}")
                    if target != STOP:
                        spread.append(f"{result} * {self._double(portions[target])}")
            if spreading and spread:
                whens.append(f"WHEN {spreading} THEN {total(spread)}")
            if whens:
                terms.append(f"CASE {' '.join(whens)} ELSE {zero} END")
            # A long sum is a deep expression too, and 1,000 is the most that SQLite and DuckDB allow.
            parts[node] = _Part(total(terms or [zero], "\n    "), brackets + len(terms) // 10, step)
        return parts[0].sql
