"""A branch as a condition on one column. Text, rules, pictures and exports only format these."""

import math
from dataclasses import dataclass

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

    def __str__(self) -> str:
        return f"{printable(self.column.name)} {self.answer()}"

    def answer(self) -> str:
        """The condition without its column's name, such as `<= 2.5 or missing`."""
        if self.above == math.inf:
            return "is missing"
        if self.up_to == math.inf and self.above is None:
            return "is not missing"
        if self.codes is not None:
            test = self._category_test()
        elif self.column.kind is Kind.BOOLEAN and 0 <= (self.above or self.up_to or 0) < 1:
            test = f"= {self.above is not None}"
        else:
            limits = [(self.above, (">", ">=")), (self.up_to, ("<=", "<"))]
            test = " and ".join(
                _comparison(self.column, at, *signs) for at, signs in limits if at is not None
            )
        return test + (" or missing" if self.missing and self.saw_missing else "")

    def _category_test(self) -> str:
        """Names the known categories that pass, unless those that do not are fewer."""
        levels, negated = self.levels, self.negated
        if negated and len(levels) < len(self.column.levels) <= 2 * len(levels):
            listed = set(levels)
            levels, negated = [level for level in self.column.levels if level not in listed], False
        names = [_category(level) for level in levels]
        if len(names) == 1:
            return f"{'!=' if negated else '='} {names[0]}"
        return f"{'not in' if negated else 'in'} {{{', '.join(names)}}}"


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


def _category(level: Level) -> str:
    text = printable(level)
    return f'"{text}"' if text != text.strip() or any(mark in text for mark in ",{}") else text


def _comparison(column: Column, threshold: float, sign: str, sign_for_next: str) -> str:
    """A midpoint of two short decimals can miss the decimal between them by one rounding step. Then that
    decimal is shown, with the sign that sends it where the model does."""
    if column.kind.scale is not Kind.NUMBER and math.isfinite(threshold):
        return f"{sign} {column.decode(threshold)}"
    short = float(f"{threshold:.12g}")
    if short == math.nextafter(threshold, math.inf):
        sign, threshold = sign_for_next, short
    elif short == math.nextafter(threshold, -math.inf):
        threshold = short
    return f"{sign} {repr(threshold).removesuffix('.0')}"
