"""Numbers, counts and predictions as a person reads them, the same in text, pictures and pages."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from hornbeam.data.schema import Column, Kind
from hornbeam.model.conditions import Condition, printable
from hornbeam.model.ensemble import Link
from hornbeam.model.model import Model
from hornbeam.model.tree import Tree

_SCALES = {
    Link.LOGISTIC: "log-odds of",
    Link.SIGMOID: "log-odds of",
    Link.SOFTMAX: "score of",
    Link.EXP: "logarithm of",
}
_LONGEST_TEST = 60  # Characters.


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


@functools.lru_cache(4096)  # The leaves of a large tree repeat a few shares and counts.
def percent(share: float) -> str:
    """Only all is 100%, and only none is 0%."""
    if 0 < share < 0.001:
        return f"{np.format_float_positional(100 * share, 1, fractional=False)}%"
    return "100%" if share > 1 - 1e-12 else f"{min(100 * share, 99.9):.1f}".removesuffix(".0") + "%"


def number(value: float, digits: int = 6, commas: bool = False) -> str:
    """Rounded to significant digits, but never short of its units."""
    whole = 10 ** (digits - 1) <= abs(value) < 1e15
    return format(value + 0.0, ("," if commas else "") + (".0f" if whole else f".{digits}g"))


def value_text(column: Column, value: float) -> str:
    """A rounded value of a column, for an axis."""
    if column.has_levels:
        return str(column.decode(round(value)))
    if column.kind.scale is Kind.NUMBER and column.kind is not Kind.BOOLEAN:
        return number(value, 4)
    if column.kind in (Kind.DATETIME, Kind.INSTANT):
        return f"{column.decode(value):%Y-%m-%d %H:%M}".removesuffix(" 00:00")
    return str(column.decode(value)).partition(".")[0]


def brief(condition: Condition) -> str:
    """A condition, with a long list of categories cut short."""
    levels = condition.levels
    if len(levels) < _LONGEST_TEST and (len(text := str(condition)) <= _LONGEST_TEST or len(levels) < 3):
        return text
    word = "not in" if condition.negated else "in"
    rest = f"{len(levels) - 1:,} more"
    return f"{printable(condition.column.name)} {word} {{{printable(levels[0])} and {rest}}}"


def size_in_words(model: Model) -> str:
    ensemble = model.ensemble
    return f"{counted(len(ensemble.trees), 'tree')}, {counted(ensemble.n_leaves, 'leaf', 'leaves')}"


def output_names(model: Model) -> list[str]:
    names = model.outputs.names
    return [name or (f"y{place}" if len(names) > 1 else "y") for place, name in enumerate(names)]


def target_name(model: Model) -> str:
    return ", ".join(output_names(model))


def slot_names(model: Model) -> list[str]:
    """A name for each class of each output, or for each output of a regression."""
    names = output_names(model)
    if not model.outputs.classes:
        return names
    return [
        f"{name} = {label}" if len(names) > 1 else str(label)
        for name, labels in zip(names, model.outputs.classes, strict=True)
        for label in labels.tolist()
    ]


def event_name(model: Model, event: int) -> str:
    """Such as `churn = yes`."""
    return f"{target_name(model)} = {slot_names(model)[event]}"


def score_name(model: Model, slot: int) -> str:
    """What the trees add up to for a class or an output, such as `log-odds of yes`."""
    scale = _SCALES.get(model.ensemble.link, "probability of" if model.outputs.classes else "predicted")
    return f"{scale} {slot_names(model)[slot]}"


def step_names(model: Model, tree: int) -> tuple[str, ...]:
    """What the values of a gradient-boosted tree are."""
    scores = range(len(model.ensemble.base))[model.ensemble.scores_of(tree)]
    slots = [1] if model.ensemble.link is Link.LOGISTIC else scores
    return tuple(f"change in {score_name(model, slot)}" for slot in slots)


def digits_to_tell_apart(model: Model) -> int:
    """Significant digits for a regression's predictions: more, if they are large beside their range."""
    values = model.ensemble.trees[0].values + model.ensemble.base[0]
    ratio = np.abs(values).max() / (np.ptp(values) or np.inf)
    return min(4 + int(np.log10(max(ratio, 1))), 15)


def prediction_speller(model: Model) -> Callable[[Any], str]:
    """Writes a label or a number, or a list of them for several outputs."""
    spell: Callable[[Any], str] = printable
    if not model.outputs.classes:
        spell = functools.partial(number, digits=max(digits_to_tell_apart(model), 6))
    return spell if len(model.outputs.names) == 1 else lambda parts: ", ".join(map(spell, parts))


def amount(value: float) -> str:
    """A count or a sum, which may be fractional."""
    return number(value, 4, commas=True)


@functools.lru_cache(4096)
def counted_rows(rows: float, row_name: str = "row") -> str:
    """C4.5 counts fractions of rows."""
    return f"{amount(rows)} {row_name}{'' if rows == 1 else 's'}"


def default_branch(tree: Tree, splits: np.ndarray, branches: np.ndarray) -> str:
    """What is true of these branches of these splits, which values with no branch of their own take."""
    taken = tree.nodes[tree.nodes["first_child"][splits] + branches]
    for field, size in (("n_rows", "more training rows"), ("weight", "more training weight")):
        whole = tree.nodes[field][splits]
        if whole.all() and np.all(taken[field] >= whole * (0.5 - 1e-9)):
            return f"the branch that had {size}"
    return "the default branch"
