"""From the flags that were typed to the estimator that they describe."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import hornbeam
from hornbeam.cli.flag_values import list_entries, parse_value
from hornbeam.cli.options import flag_name
from hornbeam.parameters.catalogue import ESTIMATORS, MODELS
from hornbeam.parameters.declare import Parameter, declarations

TREES = ("cart", "small", "tree", "id3", "c45")


@dataclass(frozen=True)
class Recipe:
    """A kind of model, and the parameter flags that were given, as they were typed."""

    model: str
    words: dict[str, tuple[str, ...]] = field(default_factory=dict)
    member: str | None = None
    """The kind of tree inside bagging or AdaBoost."""

    def build(self, task: str, columns: Sequence[str] = (), labels: Sequence[Any] = ()) -> Any:
        """The estimator, seeded so that a command gives the same result each time."""
        own = declared_for(self.model, task)
        if self.member and "estimator" not in own:
            raise ValueError(f"--model {self.model} has no --estimator. {_having('estimator', task)}")
        # A flag that an ensemble of any tree lacks goes to that tree.
        inner = declared_for(self.member or "tree", task, "--estimator") if "estimator" in own else {}
        values: dict[str, Any] = {"random_state": 0} if "random_state" in own else {}
        for name, words in self.words.items():
            if not (declared := own.get(name) or inner.get(name)):
                chosen = f"--model {self.model}" + (f" --estimator {self.member}" if self.member else "")
                raise ValueError(f"{chosen} has no {flag_name(name)}. {_having(name, task)}")
            values[name] = parse_value(declared, words, columns, labels)
        of_member = {name: values.pop(name) for name in list(values) if name not in own}
        estimator = getattr(hornbeam, MODELS[self.model][task])(**values)
        if self.member or of_member:
            tree = Recipe(self.member).build(task) if self.member else estimator.make_tree()
            estimator.estimator = tree.set_params(**of_member)
        return estimator

    def categorical(self, columns: Sequence[str]) -> list[str]:
        """The columns that flags name as categories, which the reader must leave as text."""
        words = self.words.get("categorical_features", ())
        unordered = [] if words in (("from_dtype",), ("none",)) else list_entries(words, columns)
        return unordered + [
            word.partition("=")[0] for word in self.words.get("ordered_features", ()) if "=" in word
        ]


def declared_for(model: str, task: str, flag: str = "--model") -> dict[str, Parameter]:
    if task not in MODELS[model]:
        able = ", ".join(m for m in (MODELS if flag == "--model" else TREES) if task in MODELS[m])
        raise ValueError(f"{flag} {model} cannot do {task}. These can: {able}.")
    return declarations(ESTIMATORS[MODELS[model][task]][1])


def _having(name: str, task: str) -> str:
    able = ", ".join(model for model in MODELS if task in MODELS[model] and name in declared_for(model, task))
    return f"These have it: {able}." if able else f"No model has it for {task}."
