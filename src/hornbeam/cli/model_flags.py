"""`--model` and a flag for each parameter, all from the catalogue."""

from typing import Any

import click

from hornbeam.cli.flag_values import ENTRIES, what_it_takes
from hornbeam.cli.options import gathered
from hornbeam.cli.recipe import TREES, Recipe, declared_for
from hornbeam.parameters.catalogue import MODELS
from hornbeam.parameters.declare import BOOLEAN, NONE, Parameter


def _help(owners: dict[Parameter, list[str]]) -> str:
    """A flag's first meaning, and then any other with the models that have it."""
    meanings: dict[str, dict[str, None]] = {}
    for declared, models in owners.items():
        meanings.setdefault(declared.help, {}).update(dict.fromkeys(models))
    first, *others = meanings
    return " ".join([first, *(f"In {', '.join(meanings[other])}: {other}" for other in others)])


def _parameter_flags() -> dict[str, dict[str, Any]]:
    owners: dict[str, dict[Parameter, list[str]]] = {}
    for model, tasks in MODELS.items():
        for task in tasks:
            for name, declared in declared_for(model, task).items():
                ways = [allowed for allowed in declared.allowed if allowed is not NONE]
                if name in ENTRIES or any(allowed.parse for allowed in ways):
                    owners.setdefault(name, {}).setdefault(declared, []).append(model)
    flags = {}
    for name, by_field in sorted(owners.items()):
        fields = list(by_field)
        models = [model for model in MODELS if any(model in having for having in by_field.values())]
        only = f" For {', '.join(models)}." if len(models) < len(MODELS) else ""
        help = f"{_help(by_field)} Takes {what_it_takes(fields)}.{only}"
        flags[name] = {"metavar": "VALUE", "multiple": True, "help": help}
        if BOOLEAN in fields[0].allowed:  # Alone, it means true.
            flags[name] |= {"metavar": "[VALUE]", "is_flag": False, "flag_value": "true"}
    return flags


model_flags = gathered(
    "recipe",
    lambda model, estimator, **words: Recipe(
        model, {name: given for name, given in words.items() if given}, estimator
    ),
    {
        "model": {
            "type": click.Choice(list(MODELS)),
            "default": next(iter(MODELS)),
            "show_default": True,
            "help": "The kind of model.",
        },
        "estimator": {
            "type": click.Choice(TREES),
            "help": "The kind of tree inside bagging or adaboost. Its flags, such as --max-depth, apply too.",
        },
        **_parameter_flags(),
    },
)
