"""A branch as a condition on one column. Text, rules, pictures and exports only format these."""

import bisect
import functools
import itertools
import json
import math
import re
import weakref
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from hornbeam.data.schema import Column, Kind, Level, Schema
from hornbeam.model.tree import SPREAD, Tree

_MISLEADING = re.compile(r'[,{}]|^"| (or|and) (not |missing|unseen)')
_TURNED = {"<": "<=", "<=": "<", ">": ">="}
# Looking up a member of an enum is slow enough to show in the text of a large tree.
_BOOLEAN = Kind.BOOLEAN
_NUMBERS = tuple(kind for kind in Kind if kind.scale is Kind.NUMBER)


@dataclass(slots=True)  # Never changed once handed out. Frozen, it would take thrice as long to make.
class Condition:
    """The values of a column that take a branch."""

    column: Column
    above: float | None = None
    up_to: float | None = None
    """The range `above < x <= up_to`. None is no limit, so `above=inf` lets no value through."""
    codes: tuple[int, ...] | None = None
    """For a test of categories: those that pass or, if `negated`, those that do not."""
    negated: bool = False
    missing: bool = False
    """Whether a missing value takes this branch."""
    saw_missing: bool = False
    """Whether that was learned from missing values, so that it is worth telling a reader."""
    within: "Condition | None" = None
    """What the tests of this column higher in the tree let through. No other category is named."""
    all_digits: bool = False
    """Whether a limit may be a training value, so that even its last digit must be printed."""

    @property
    def levels(self) -> list[Level]:
        """The listed categories that can come so far."""
        codes = self.codes or ()
        return self._named(self.within.passing(codes) if self.within else codes)

    def _named(self, codes: Iterable[int]) -> list[Level]:
        """The code for all that training never saw has no level, and is left out."""
        known = self.column.levels
        n_known = len(known)
        return [known[code] for code in codes if code < n_known]

    @property
    def unseen(self) -> bool:
        """Whether a category that training never saw takes this branch."""
        if self.within and not self.within.unseen:
            return False
        return (len(self.column.levels) in (self.codes or ())) != self.negated

    def passing(self, codes: Iterable[int]) -> list[int]:
        """Those of these categories that meet a test of categories."""
        listed = set(self.codes or ())
        return list((itertools.filterfalse if self.negated else filter)(listed.__contains__, codes))

    def _count_reaching(self) -> int:
        """Of the known categories."""
        n_known = len(self.column.levels)
        if self.within is None:
            return n_known
        n_listed = bisect.bisect_left(self.within.codes or (), n_known)
        return n_known - n_listed if self.within.negated else n_listed

    def __and__(self, other: "Condition") -> "Condition":
        """The values that pass both tests of this column."""
        above = _tighter(max, self.above, other.above)
        up_to = _tighter(min, self.up_to, other.up_to)
        codes, negated = _common_codes(self, other)
        return Condition(
            self.column,
            above,
            None if up_to == math.inf and above is not None else up_to,
            codes,
            negated,
            self.missing and other.missing,
            self.saw_missing or other.saw_missing,
            self.within,
            self.all_digits,
        )

    def whole(self) -> "Condition":
        """On a column of integers, the same test with integers as its limits."""
        if self.column.kind is not Kind.INTEGER:
            return self
        above = _floor(self.above)
        up_to = _floor(self.up_to)
        return Condition(self.column, above, up_to, None, False, self.missing, self.saw_missing)

    @property
    def threshold(self) -> float:
        """Of one side of a split, which has only one limit."""
        threshold = self.up_to if self.above is None else self.above
        assert threshold is not None
        return threshold

    @property
    def only_missing(self) -> bool:
        if self.above is None:
            return self.codes == () and not self.negated
        return self.above >= (math.inf if self.up_to is None else self.up_to)

    def __str__(self) -> str:
        return self.phrase()

    def phrase(self, exact: bool = False) -> str:
        """Such as `30 < age <= 45`. If `exact`, it also holds for unseen categories and to the last bit."""
        name = printable(self.column.name)
        if self.above is None or self.up_to is None or self.only_missing:
            return f"{name} {self.answer(exact)}"
        sign, low = self._limit(self.above, "<", exact).split(" ", 1)
        return f"{low} {sign} {name} {self._limit(self.up_to, '<=', exact)}{self._ending()}"

    def answer(self, exact: bool = False) -> str:
        """The condition without its column's name, such as `<= 2.5 or missing`."""
        above = self.above
        up_to = self.up_to
        if self.only_missing:
            return "is missing" + self._exception()
        if self.codes is not None:
            test = self._category_test(exact)
        elif up_to == math.inf and above is None:
            return "is not missing" + self._exception()
        elif self.column.kind is _BOOLEAN and 0 <= (above or up_to or 0) < 1:
            test = f"= {above is not None}"
        else:
            test = "" if above is None else self._limit(above, ">", exact)
            if up_to is not None:
                test += (test and " and ") + self._limit(up_to, "<=", exact)
        return test + self._ending()

    def _ending(self) -> str:
        ending = " or missing" if self.missing and self.saw_missing else ""
        return ending + self._exception() if self.column.missing_range else ending

    def _exception(self) -> str:
        """For the number that a converted model takes for a missing value, if the range says otherwise of it."""
        if not self.column.missing_range:
            return ""
        number = float(str(np.float32(sum(self.column.missing_range) / 2)))
        in_range = (self.above is None or number > self.above) and (
            self.up_to is None or number <= self.up_to
        )
        if in_range == self.missing:
            return ""
        return f" {'or' if self.missing else 'and not'} {repr(number).removesuffix('.0')}"

    def _limit(self, threshold: float, sign: str, exact: bool) -> str:
        """A sign and a value. A midpoint of two short decimals can miss the decimal between them by one rounding
        step. Then that decimal is shown, with the sign that sends it where the model does."""
        column = self.column
        if column.kind in _NUMBERS or math.isinf(threshold):
            turned, digits = _digits(threshold, exact or self.all_digits)
            return f"{_TURNED[sign] if turned else sign} {digits}"
        value = column.decode(threshold)
        return f"{sign} {category_text(value) if column.kind is Kind.ORDERED else value}"

    def shortest_list(self, slack: int = 0) -> tuple[list[Level], bool]:
        """The known categories that pass, or else, if fewer by more than `slack`, those that do not (True)."""
        levels = self.levels
        if not (self.negated and len(levels) < self._count_reaching() <= 2 * len(levels) + slack):
            return levels, self.negated
        reaching: Iterable[int] = range(len(self.column.levels))
        if within := self.within:
            reaching = within.passing(reaching) if within.negated else within.codes or ()
        return self._named(self.passing(reaching)), False

    def _category_test(self, exact: bool) -> str:
        levels, negated = self.shortest_list(-1 if exact else 0)
        names = list(map(category_text, levels))
        if len(names) == 1:
            test = f"{'!=' if negated else '='} {names[0]}"
        else:
            test = f"{'not in' if negated else 'in'} {{{', '.join(names)}}}"
        if exact and self.unseen != negated and (self.within is None or self.within.unseen):
            test += " or unseen" if self.unseen else " and not unseen"
        return test


def _tighter(choose: Callable[[float, float], float], one: float | None, other: float | None) -> float | None:
    return other if one is None else one if other is None else choose(one, other)


def _common_codes(one: Condition, other: Condition) -> tuple[tuple[int, ...] | None, bool]:
    """The codes of the test that both come to, and whether it is negated."""
    if one.codes is None or other.codes is None:
        only = other if one.codes is None else one
        return only.codes, only.negated
    if one.negated and other.negated:
        return tuple(sorted({*one.codes, *other.codes})), True
    return tuple(one.passing(other.codes) if one.negated else other.passing(one.codes)), False


def _floor(limit: float | None) -> float | None:
    return limit if limit is None or math.isinf(limit) else float(math.floor(limit))


# For each tree, by node: the condition that leads to it, if its parent's column holds categories.
_leading_to: "weakref.WeakKeyDictionary[Tree, dict[int, Condition]]" = weakref.WeakKeyDictionary()


def branch_conditions(schema: Schema, tree: Tree, index: int) -> list[Condition]:
    """The condition for each child of a node, for a reader: it names only categories that can come so far."""
    tests = branch_tests(schema, tree, index)
    if tests[0].codes is None:
        return tests
    remembered = _leading_to.setdefault(tree, {})  # So that a deep tree is walked once.
    entered = []
    within = None
    for node in _nodes_below_same_column(tree, index):
        if node in remembered:
            within = _let_through(tree, node, remembered[node])
            break
        entered.append(node)
    for node in reversed(entered):
        parent = tree.parents.item(node)
        test = branch_tests(schema, tree, parent)[node - tree.children(parent).start]
        test.within = within
        remembered[node] = test
        within = _let_through(tree, node, test)
    for child, test in zip(tree.children(index), tests, strict=True):
        test.within = within
        remembered[child] = test
    return tests


def branch_tests(schema: Schema, tree: Tree, index: int) -> list[Condition]:
    """The condition for each child of a node, whatever the nodes above it ask."""
    fields = tree.fields
    column = schema.columns[fields["column"].item(index)]
    threshold = fields["threshold"].item(index)
    missing = fields["missing_branch"].item(index)
    saw_missing = fields["saw_missing"].item(index) > 0
    if not math.isnan(threshold):
        return [
            Condition(column, None, threshold, None, False, missing == 0, saw_missing),
            Condition(column, threshold, None, None, False, missing == 1, saw_missing),
        ]
    unlisted = fields["unlisted_branch"].item(index)
    codes: list[list[int]] = [[] for _ in tree.children(index)]
    pairs = tree.pairs_of(index).tolist()
    for category, branch in pairs:
        codes[branch].append(category)
    if unlisted >= 0:
        codes[unlisted] = [category for category, branch in pairs if branch != unlisted]
    return [
        Condition(column, None, None, tuple(listed), unlisted == branch, missing == branch, saw_missing)
        for branch, listed in enumerate(codes)
    ]


def _nodes_below_same_column(tree: Tree, index: int) -> Iterator[int]:
    """From a split up to the root: the nodes whose parent tests the same column."""
    parents = tree.parents
    columns = tree.fields["column"]
    column = columns.item(index)
    while index:
        parent = parents.item(index)
        if columns.item(parent) == column:
            yield index
        index = parent


def _let_through(tree: Tree, node: int, test: Condition) -> Condition | None:
    """The categories that reach a node, given the test that leads to it. Where rows spread, none is kept out."""
    if test.codes is None or tree.fields["unlisted_branch"].item(tree.parents.item(node)) == SPREAD:
        return test.within
    return test.within & test if test.within else test


def printable(text: object) -> str:
    """Text as it is, but for control characters, which would break a line or command a terminal."""
    if (plain := str(text)).isprintable():
        return plain
    return "".join(c if c.isprintable() or c == "\u3000" else ascii(c)[1:-1] for c in plain)


def category_text(level: Level) -> str:
    """A category as it is or, where that could be misread, as a JSON string."""
    return _unmistakable(str(level))


@functools.lru_cache(4096)
def _unmistakable(text: str) -> str:
    if text == printable(text).strip() and not _MISLEADING.search(text):
        return text
    return "".join(
        c if c.isprintable() else json.dumps(c)[1:-1] for c in json.dumps(text, ensure_ascii=False)
    )


@functools.lru_cache(256)  # Both sides of a split ask.
def _digits(threshold: float, exact: bool) -> tuple[bool, str]:
    """Whether the sign must be turned, and the digits: twelve or fewer, if only a rounding step is lost by that."""
    digits = repr(threshold + 0.0).removesuffix(".0")
    if "000" not in digits and "999" not in digits:  # Then no shorter decimal is so near.
        return False, digits
    short = float(f"{threshold:.12g}")
    turned = short == math.nextafter(threshold, math.inf) != threshold
    near = turned or (short == math.nextafter(threshold, -math.inf) and not exact)
    return turned, repr(short + 0.0).removesuffix(".0") if near else digits
