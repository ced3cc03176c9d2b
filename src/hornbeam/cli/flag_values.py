"""From the words that follow a parameter's flag to its value."""

import contextlib
import csv
import itertools
from collections.abc import Sequence
from typing import Any

from hornbeam.cli.options import flag_name
from hornbeam.parameters.declare import Parameter

# These name columns or classes, so they have a syntax of their own.
ENTRIES = {
    "categorical_features": "COLUMN,...",
    "class_weight": "LABEL=WEIGHT,...",
    "cost_matrix": "TRUE:PREDICTED=COST,...",
    "interaction_cst": "COLUMN,... for each set",
    "monotonic_cst": "COLUMN=1|-1,...",
    "ordered_features": "COLUMN=LOWEST,...,HIGHEST",
}


def parse_value(
    declared: Parameter, words: tuple[str, ...], columns: Sequence[str], labels: Sequence[Any]
) -> Any:
    name = declared.name
    word = words[-1]
    for spelling, allowed in itertools.product([word, word.lower()], declared.allowed):
        with contextlib.suppress(ValueError, KeyError):
            if allowed.parse and allowed.accepts(value := allowed.parse(spelling)):
                return value
    if name not in ENTRIES:
        raise ValueError(f"{flag_name(name)} must be {what_it_takes([declared])}, not {word!r}.")
    return _parse_entries(name, words, columns, labels)


def _parse_entries(name: str, words: Sequence[str], columns: Sequence[str], labels: Sequence[Any]) -> Any:
    from hornbeam.data.files.text import match_names

    if name == "categorical_features":
        return match_names(list_entries(words, columns), columns)
    if name == "interaction_cst":
        return [match_names(list_entries([word], columns), columns) for word in words]
    if name == "ordered_features":
        return dict(_order(word, columns) for word in words)
    amounts = {}
    for entry in list_entries(words, ()):
        key, _, amount = entry.rpartition("=")
        try:
            amounts[key.strip()] = int(amount) if amount.strip().lstrip("+-").isdigit() else float(amount)
        except ValueError:
            raise ValueError(f"{flag_name(name)} takes {ENTRIES[name]}, not {entry!r}.") from None
    if name == "monotonic_cst":
        return dict(zip(match_names(list(amounts), columns), amounts.values(), strict=True))
    return {_classes(name, key, labels): amount for key, amount in amounts.items()}


def typed_label(word: str, labels: Sequence[Any]) -> Any:
    """The class that a word names, or else None."""
    spelt = _spellings(labels)
    return spelt.get(word, spelt.get(word.strip().lower()))


def _spellings(labels: Sequence[Any]) -> dict[str, Any]:
    return {str(label).lower() if isinstance(label, bool) else str(label): label for label in labels}


def _order(word: str, columns: Sequence[str]) -> tuple[str, list[str]]:
    """One column and its levels, cleaned as the cells of a file are."""
    from hornbeam.data.files.text import clean_words, match_names

    column, _, levels = word.partition("=")
    if not levels:
        raise ValueError(f"--ordered-features takes {ENTRIES['ordered_features']}, not {word!r}.")
    return match_names([column], columns)[0], clean_words(list_entries([levels], ()))


def _classes(name: str, key: str, labels: Sequence[Any]) -> Any:
    """The class that a key names, or for a cost the pair. A label may itself hold a colon."""
    cuts = [(key[:at], key[at + 1 :]) for at, mark in enumerate(key) if mark == ":"]
    for parts in cuts if name == "cost_matrix" else [(key,)]:
        found = tuple(typed_label(part, labels) for part in parts)
        if None not in found:
            return found if name == "cost_matrix" else found[0]
    classes = list(_spellings(labels))[:20]
    raise ValueError(
        f"{flag_name(name)} takes {ENTRIES[name]}, but {key!r} does not fit the classes {classes}."
    )


def list_entries(words: Sequence[str], whole: Sequence[str]) -> list[str]:
    """A flag can be repeated, or list its entries as a CSV line does."""
    lines = ([word] if word in whole else next(csv.reader([word], skipinitialspace=True)) for word in words)
    return [entry for line in lines for entry in line]


def what_it_takes(fields: Sequence[Parameter]) -> str:
    """What can be typed for a parameter, in words."""
    name = fields[0].name
    words = [
        allowed.words.replace('"', "").replace("None", "none").replace("True or False", "true or false")
        for declared in fields
        for allowed in declared.allowed
        if allowed.parse
    ]
    words += [ENTRIES[name]] if name in ENTRIES else []
    *most, last = sorted(dict.fromkeys(words), key=lambda word: word == "none")
    return f"{', '.join(most)} or {last}" if most else last
