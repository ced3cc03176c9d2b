"""A branch as a condition on one column. Text, rules, pictures and exports only format these."""

import json
import math
import re
from dataclasses import dataclass, replace

import numpy as np

from hornbeam.data.schema import Column, Kind, Level, Schema
from hornbeam.model.tree import Tree


@dataclass(frozen=True)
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

    @property
    def levels(self) -> list[Level]:
        """The listed categories. The code for all that training never saw has no level, and is left out."""
        return [self.column.levels[code] for code in self.codes or () if code < len(self.column.levels)]

    @property
    def unseen(self) -> bool:
        """Whether a category that training never saw takes this branch."""
        return (len(self.column.levels) in (self.codes or ())) != self.negated

    def __and__(self, other: "Condition") -> "Condition":
        """The values that pass both tests of this column."""
        above = max((c.above for c in (self, other) if c.above is not None), default=None)
        up_to = min((c.up_to for c in (self, other) if c.up_to is not None), default=None)
        listed = [set(c.codes) for c in (self, other) if c.codes is not None and not c.negated]
        barred = {code for c in (self, other) if c.negated for code in c.codes or ()}
        codes = set.intersection(*listed) - barred if listed else barred
        return Condition(
            self.column,
            above,
            None if up_to == math.inf and above is not None else up_to,
            None if self.codes is None and other.codes is None else tuple(sorted(codes)),
            not listed and (self.negated or other.negated),
            self.missing and other.missing,
            self.saw_missing or other.saw_missing,
        )

    def whole(self) -> "Condition":
        """On a column of integers, the same test with integers as its limits."""
        if self.column.kind is not Kind.INTEGER:
            return self
        above, up_to = (at if at is None else float(np.floor(at)) for at in (self.above, self.up_to))
        return replace(self, above=above, up_to=up_to)

    @property
    def only_missing(self) -> bool:
        no_range = self.above is not None and self.above >= (math.inf if self.up_to is None else self.up_to)
        return no_range or (self.codes == () and not self.negated)

    def __str__(self) -> str:
        return self.phrase()

    def phrase(self, exact: bool = False) -> str:
        """Such as `30 < age <= 45`. If `exact`, it also holds for unseen categories and to the last bit."""
        name = printable(self.column.name)
        if self.above is None or self.up_to is None or self.only_missing:
            return f"{name} {self.answer(exact)}"
        sign, low = _limit(self.column, self.above, ("<", "<="), exact)
        return f"{low} {sign} {name} {replace(self, above=None).answer(exact)}"

    def answer(self, exact: bool = False) -> str:
        """The condition without its column's name, such as `<= 2.5 or missing`."""
        if self.only_missing:
            return "is missing"
        if self.codes is not None:
            test = self._category_test(exact)
        elif self.up_to == math.inf and self.above is None:
            return "is not missing"
        elif self.column.kind is Kind.BOOLEAN and 0 <= (self.above or self.up_to or 0) < 1:
            test = f"= {self.above is not None}"
        else:
            limits = [(self.above, (">", ">=")), (self.up_to, ("<=", "<"))]
            test = " and ".join(
                " ".join(_limit(self.column, at, signs, exact)) for at, signs in limits if at is not None
            )
        return test + (" or missing" if self.missing and self.saw_missing else "")

    def shortest_list(self, slack: int = 0) -> tuple[list[Level], bool]:
        """The known categories that pass, or else, if fewer by more than `slack`, those that do not (True)."""
        levels, known = self.levels, self.column.levels
        if self.negated and len(levels) < len(known) <= 2 * len(levels) + slack:
            barred = set(levels)
            return [level for level in known if level not in barred], False
        return levels, self.negated

    def _category_test(self, exact: bool) -> str:
        levels, negated = self.shortest_list(-1 if exact else 0)
        names = [category_text(level) for level in levels]
        if len(names) == 1:
            test = f"{'!=' if negated else '='} {names[0]}"
        else:
            test = f"{'not in' if negated else 'in'} {{{', '.join(names)}}}"
        if exact and self.unseen != negated:
            test += " or unseen" if self.unseen else " and not unseen"
        return test


def branch_conditions(schema: Schema, tree: Tree, index: int) -> list[Condition]:
    """The condition for each child of a node."""
    node = tree.nodes[index]
    column, threshold = schema.columns[node["column"]], float(node["threshold"])
    pairs = tree.pairs_of(index)
    pairs = pairs[np.argsort(pairs["slot"], kind="stable")]
    starts = np.searchsorted(pairs["slot"], np.arange(node["n_children"] + 1))
    conditions = []
    for slot in range(node["n_children"]):
        missing = {"missing": bool(node["missing_slot"] == slot), "saw_missing": bool(node["saw_missing"])}
        if not math.isnan(threshold):
            above, up_to = (threshold, None) if slot else (None, threshold)
            conditions.append(Condition(column, above, up_to, None, False, **missing))
            continue
        negated = bool(node["unlisted_slot"] == slot)
        listed = pairs[pairs["slot"] != slot] if negated else pairs[starts[slot] : starts[slot + 1]]
        codes = tuple(sorted(listed["category"].tolist()))
        conditions.append(Condition(column, None, None, codes, negated, **missing))
    return conditions


def printable(text: object) -> str:
    """Text as it is, but for control characters, which would break a line or command a terminal."""
    return "".join(c if c.isprintable() or c == "\u3000" else ascii(c)[1:-1] for c in str(text))


def category_text(level: Level) -> str:
    """A category as it is or, where that could be misread, as a JSON string."""
    text = str(level)
    plain = text == printable(text).strip() and not re.search(
        r'[,{}]|^"| (or|and) (not |missing|unseen)', text
    )
    if plain:
        return text
    return "".join(
        c if c.isprintable() else json.dumps(c)[1:-1] for c in json.dumps(text, ensure_ascii=False)
    )


def _limit(column: Column, threshold: float, signs: tuple[str, str], exact: bool) -> tuple[str, str]:
    """A sign and a value. A midpoint of two short decimals can miss the decimal between them by one rounding
    step. Then that decimal is shown, with the sign that sends it where the model does."""
    if column.kind.scale is not Kind.NUMBER and math.isfinite(threshold):
        return signs[0], str(column.decode(threshold))
    short, sign = float(f"{threshold:.12g}"), signs[0]
    if short == math.nextafter(threshold, math.inf) != threshold:
        sign, threshold = signs[1], short
    elif short == math.nextafter(threshold, -math.inf) and not exact:
        threshold = short
    return sign, repr(threshold).removesuffix(".0")
