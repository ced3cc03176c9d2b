"""Rewrite the generated tables of reference.md from the declared parameters and the methods' docstrings."""

import inspect
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any

import hornbeam as hb
from hornbeam.parameters.catalogue import ESTIMATORS
from hornbeam.parameters.declare import declarations

PAGE = Path(__file__).with_name("reference.md")
TASKS = ("Classifier", "Regressor")
FAMILIES = {
    "single trees": "DecisionTree CART SmallTree ID3 C45",
    "ensembles": "RandomForest ExtraTrees Bagging AdaBoost GradientBoosting",
    "forests": "RandomForest ExtraTrees",
}


def family(name: str) -> str:
    return re.sub("|".join(TASKS), "", name)


def owners(names: Collection[str], among: Collection[str] = ESTIMATORS) -> str:
    """The fewest words that pick out these estimators."""
    if set(names) == set(among):
        return "all"
    for task in TASKS:
        of_task = [name for name in among if name.endswith(task)]
        twins_left_out = [name for name in among if name not in names and family(name) in map(family, names)]
        if len(twins_left_out) > 1 and set(names) <= set(of_task):
            which = owners(names, of_task)
            return f"{task.lower()}s" + f" among {which}" * (which != "all")
    left, words = list(names), []
    for word, families in [*FAMILIES.items(), *((family(name), family(name)) for name in names)]:
        members = {name for name in among if family(name) in families.split()}
        if members and members <= set(left) and (word == families or len(set(map(family, members))) > 1):
            words.append(word)
            left = [name for name in left if name not in members]
    return ", ".join(words + left)


def variants(declared: dict[str, Any], describe: Callable[[Any], str]) -> list[str]:
    """What holds for most of these estimators, if anything does, and then each other text with its owners."""
    names = defaultdict(list)
    for name, declaration in declared.items():
        names[describe(declaration)].append(name)
    return [
        text if 2 * len(names[text]) > len(declared) else f"*{owners(names[text], declared)}:* {text}"
        for text in sorted(names, key=lambda text: -len(names[text]))
    ]


def by_name(members: Callable[[type], dict[str, Any]]) -> list[tuple[str, dict[str, Any]]]:
    found: dict[str, dict[str, Any]] = defaultdict(dict)
    for estimator in ESTIMATORS:
        for name, member in members(getattr(hb, estimator)).items():
            found[name][estimator] = member
    return sorted(found.items())


def parameter_rows() -> Iterator[list[str]]:
    yield ["Parameter", "Estimators", "Default", "Meaning", "Values"]
    for name, fields in by_name(declarations):
        defaults = variants(fields, lambda field: f"`{field.default!r}`".replace("'", '"'))
        meaning = "<br>".join(variants(fields, lambda field: field.help))
        values = variants(fields, lambda field: field.allowed_words)
        yield [f"`{name}`", owners(fields), "<br>".join(defaults), meaning, "<br>".join(values)]


def own_methods(estimator: type) -> dict[str, Any]:
    functions = inspect.getmembers(estimator, inspect.isfunction)
    return {name: f for name, f in functions if name[0] != "_" and f.__module__.startswith("hornbeam")}


def method_rows() -> Iterator[list[str]]:
    yield ["Method", "Estimators", "Result"]
    for name, methods in by_name(own_methods):
        calls = defaultdict(list)
        for estimator, method in methods.items():
            _, *arguments = inspect.signature(method).parameters.values()
            bare = inspect.Signature([argument.replace(annotation=argument.empty) for argument in arguments])
            summary = " ".join(method.__doc__.split("\n\n")[0].split())
            calls[f"`{name}{bare}`".replace("'", '"'), summary].append(estimator)
        yield from ([call, owners(estimators), summary] for (call, summary), estimators in calls.items())


def table(rows: Iterator[list[str]]) -> str:
    header = next(rows)
    return "".join(f"| {' | '.join(row)} |\n" for row in [header, ["---"] * len(header), *rows])


def current_page() -> str:
    tables = {"Parameter": table(parameter_rows()), "Method": table(method_rows())}
    page = PAGE.read_text(encoding="utf-8")
    return re.sub(r"(?m)^\| (Parameter|Method) \|.*\n(?:\|.*\n)*", lambda old: tables[old[1]], page)


if __name__ == "__main__":
    PAGE.write_text(current_page(), encoding="utf-8")
