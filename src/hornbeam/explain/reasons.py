"""Why one row got its prediction, in words."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hornbeam.explain.row import Row
from hornbeam.explain.worksheet import as_html
from hornbeam.export.listing import Listing
from hornbeam.export.outcomes import outcomes
from hornbeam.export.wording import (
    counted,
    default_branch,
    digits_to_tell_apart,
    number,
    percent,
    prediction_speller,
    score_name,
    target_name,
)
from hornbeam.model.arguments import check_count
from hornbeam.model.conditions import printable
from hornbeam.model.ensemble import Combination, Link
from hornbeam.model.model import Model
from hornbeam.model.nodes import path_to, route_to
from hornbeam.model.predicting import offset_of_one
from hornbeam.model.tree import SPREAD, STOP, branch_of

Part = str | Listing


@dataclass(frozen=True)
class Explanation:
    """It prints as text and shows in a notebook.

    Attributes
    ----------
    prediction
        As `predict_one` gives it.
    reasons : list of dict
        For a tree, each `column`, its `value` and the `condition` that it met. For an ensemble, each
        `column`, its `value` and its `contribution`, largest first.
    notes : list of str
        What happened to values that were missing or never seen.
    """

    prediction: Any
    reasons: Listing
    notes: list[str]
    parts: list[Part]

    def __repr__(self) -> str:
        return "\n\n".join(map(str, [*self.parts, *self.notes]))

    def _repr_html_(self) -> str:
        return "".join(map(as_html, [*self.parts, *self.notes]))


def explain(model: Model, row: Row, top: int, offset: Any = None) -> Explanation:
    check_count("top", top, 1)
    if (offsets := model.read_offset(offset_of_one(offset), row.table, 1)) is not None:
        return _explain_sum(model, row, top, offsets)
    if model.ensemble.combination is Combination.MEDIAN:
        return _explain_median(model, row, top)
    return (_explain_tree if model.ensemble.is_lone_tree else _explain_sum)(model, row, top)


def _explain_tree(model: Model, row: Row, top: int) -> Explanation:
    """The way to the row's leaf or, if the row spreads, to the `top` leaves that get most of it."""
    (tree,) = model.ensemble.trees
    _, ends, shares = model.predictor.arrivals(row.table)
    largest = np.argsort(-shares, kind="stable")
    prediction, headline = _headline(model, row)
    parts: list[Part] = [headline]
    reasons = Listing()
    notes = dict[int, str]()
    for end, share in zip(ends[largest[:top]].tolist(), shares[largest].tolist(), strict=False):
        met = _conditions_met(model, row, end)
        who = "The row" if len(ends) == 1 else f"{percent(share)} of the row"
        where = f"reaches leaf {tree.ids[end]}" if tree.is_leaf[end] else f"stops at node {tree.ids[end]}"
        parts.append(f"{who} {where}, which predicts {outcomes(model, [end])[0]}.")
        if met:
            parts.append(met)
        reasons += [reason for reason in met if reason not in reasons]
        notes |= _detours(model, row, end)
    if len(ends) > top:
        rest = percent(shares[largest[top:]].sum())
        parts.append(f"The other {rest} reaches {counted(len(ends) - top, 'more leaf', 'more leaves')}.")
    return Explanation(prediction, reasons, list(notes.values()), parts)


def _explain_sum(model: Model, row: Row, top: int, offsets: np.ndarray | None = None) -> Explanation:
    """The `top` largest SHAP values of the predicted class or number, for each output."""
    explainer = model.explainer
    link = model.ensemble.link
    found = explainer.values(row.table)[0]
    values = model.predict_values(row.table, offsets)
    prediction, headline = _headline(model, row, offsets)
    parts: list[Part] = [headline]
    reasons = Listing()
    digits = 4 if model.outputs.classes else digits_to_tell_apart(model)
    for slot in model.chosen_slots(values)[0] if model.outputs.classes else range(values.shape[1]):
        # The one score of a logistic model speaks for the second class.
        score = 0 if link is Link.LOGISTIC else slot
        sign = -1 if link is Link.LOGISTIC and slot == 0 else 1
        start = sign * explainer.expected[score]
        amounts = sign * found[:, score]
        order = np.argsort(-np.abs(amounts), kind="stable")[: np.count_nonzero(amounts)]
        listed = Listing(
            {
                "column": model.schema.names[place],
                "value": row.text(place),
                "contribution": amounts[place].item(),
            }
            for place in order[:top].tolist()
        )
        reasons += listed
        if len(order) > top:
            others = f"({counted(len(order) - top, 'other')})"
            listed.append({"column": others, "value": "", "contribution": amounts[order[top:]].sum().item()})
        end = start + amounts.sum()
        summary = (
            f"The {printable(score_name(model, slot))} is {number(start, digits)} on average, "
            f"and {number(end, digits)} for this row"
        )
        if offsets is not None and offsets.any():
            shifted = end + sign * offsets[0, score]
            summary += f", before any offset. The row's offset makes it {number(shifted, digits)}"
        parts.append(summary + ".")
        parts += [_signed(listed)] if listed else []
    unusual = [place for place in model.used_columns if row.is_missing(place) or row.is_unseen(place)]
    return Explanation(prediction, reasons, [f"{_oddity(row, place)}." for place in unusual], parts)


def _signed(listed: Listing) -> Listing:
    """The contributions with their signs, all to the same decimal place."""
    largest = max(abs(line["contribution"]) for line in listed)
    decimals = max(3 - int(np.floor(np.log10(largest))), 0)
    return Listing(line | {"contribution": f"{line['contribution']:+12.{decimals}f}"} for line in listed)


def _explain_median(model: Model, row: Row, top: int) -> Explanation:
    """A median is one tree's own prediction, so that tree is the reason."""
    predictor = model.predictor
    trees = model.ensemble.trees
    said = [tree.values[end, 0] for tree, end in zip(trees, predictor.leaves(row.table)[0], strict=True)]
    index = said.index(predictor.values(row.table)[0, 0])
    found = _explain_tree(model.member(index), row, top)
    spell = prediction_speller(model)
    source = (
        f"That is the weighted median of {counted(len(trees), 'tree')}, whose predictions run from "
        f"{spell(min(said))} to {spell(max(said))}. It comes from tree {index}."
    )
    return replace(found, parts=[found.parts[0], source, *found.parts[1:]])


def _headline(model: Model, row: Row, offsets: np.ndarray | None = None) -> tuple[Any, str]:
    values = model.predict_values(row.table, offsets)
    prediction = model.decide(values).tolist()[0]
    text = f"Prediction: {printable(target_name(model))} = {prediction_speller(model)(prediction)}"
    if len(model.outputs.classes) == 1:
        adjustment = model.figures.adjustment if model.ensemble.is_lone_tree else ""
        name = f"{adjustment} probability".lstrip()
        text += f", with {name} {percent(values[0, model.choose(values[0])])}"
        text += "" if model.costs is None else " and the least expected cost"
    return prediction, text + "."


def _conditions_met(model: Model, row: Row, end: int) -> Listing:
    (tree,) = model.ensemble.trees
    met = Listing()
    places = dict.fromkeys(tree.nodes["column"][path_to(tree, end)[:-1]].tolist())
    for place, (name, condition) in zip(places, route_to(model, end).items(), strict=True):
        value = row.table.values[0, place]
        condition = replace(condition, saw_missing=row.is_missing(place), all_digits=tree.spreads)
        if row.is_missing(place) or value.is_integer():
            condition = condition.whole()
        exact = row.is_unseen(place) or value in (condition.above, condition.up_to)
        met.append({"column": name, "value": row.text(place), "condition": condition.phrase(exact)})
    return met


def _detours(model: Model, row: Row, end: int) -> dict[int, str]:
    """By column, what the first test on the way did with a value that has no branch of its own."""
    (tree,) = model.ensemble.trees
    nodes = tree.nodes.view(np.recarray)
    pairs = tree.pairs.view(np.recarray)
    notes = dict[int, str]()
    for index in path_to(tree, end)[: -1 if tree.is_leaf[end] else None]:
        node = nodes[index]
        place = int(node.column)
        branch = branch_of(node, pairs, row.table.values[0, place])
        if branch == SPREAD:
            fate = "the row is shared among the branches, in proportion to their training rows"
        elif branch == STOP:
            fate = "the row stops at that test"
        elif row.is_missing(place) and node.saw_missing:
            fate = "the row takes the branch learned for missing values"
        elif row.is_missing(place) or row.is_unseen(place):
            fate = "the row takes " + default_branch(tree, np.array([index]), np.array([branch]))
        else:
            continue
        notes.setdefault(place, f"{_oddity(row, place)}, so {fate}.")
    return notes


def _oddity(row: Row, place: int) -> str:
    name = printable(row.table.schema.names[place])
    if row.is_out_of_order(place):
        return f"{name} is {printable(row.given[place])}, which is not in its order and counts as missing"
    if row.is_missing(place):
        return f"{name} is missing"
    where = "in training" if row.is_unseen(place) else "in this part of the tree"
    return f"{name} is {printable(row.given[place])}, which was never seen {where}"
