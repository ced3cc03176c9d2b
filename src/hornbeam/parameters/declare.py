"""How a parameter is declared and checked."""

import dataclasses
import functools
import math
import numbers
import textwrap
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, TypeVar, dataclass_transform

Group = TypeVar("Group", bound=type)


class Allowed(NamedTuple):
    """Some of the values that a parameter may take."""

    words: str
    accepts: Callable[[Any], bool]
    parse: Callable[[str], Any] | None = None
    """From a command-line word, raising ValueError or KeyError if it is not one of these."""


def _is_bool(value: Any) -> bool:
    return type(value).__name__ == "bool"  # NumPy's too.


NONE = Allowed("None", lambda value: value is None, {"none": None}.__getitem__)
BOOLEAN = Allowed("True or False", _is_bool, {"true": True, "false": False}.__getitem__)
A_DICT = Allowed("a dict", lambda value: isinstance(value, dict))
A_LIST = Allowed("a list", lambda value: isinstance(value, Iterable) and not isinstance(value, str | dict))


def one_of(*names: str) -> Allowed:
    parse = {name: name for name in names}.__getitem__
    return Allowed(
        ", ".join(f'"{name}"' for name in names), lambda v: isinstance(v, str) and v in names, parse
    )


def whole(least: float, most: float = math.inf) -> Allowed:
    def accepts(value: Any) -> bool:
        return isinstance(value, numbers.Integral) and not _is_bool(value) and least <= int(value) <= most

    limits = f" from {least} to {most}" if most < math.inf else f" of at least {least}"
    return Allowed("an integer" + (limits if least > -math.inf else ""), accepts, int)


def real(interval: str, integers_too: bool = True) -> Allowed:
    """Numbers in an interval written like `(0, 1]`."""
    least, most = map(float, interval[1:-1].split(","))

    def accepts(value: Any) -> bool:
        if not isinstance(value, numbers.Real) or (isinstance(value, numbers.Integral) and not integers_too):
            return False
        closed = (value == least and interval[0] == "[") or (value == most and interval[-1] == "]")
        return closed or least < float(value) < most

    return Allowed(f"a {'number' if integers_too else 'float'} in {interval}", accepts, float)


def having(attribute: str, words: str) -> Allowed:
    return Allowed(words, lambda value: not isinstance(value, str) and hasattr(value, attribute))


def parameter(default: Any, help: str, *allowed: Allowed, positional: bool = False) -> Any:
    return dataclasses.field(
        default=default, kw_only=not positional, metadata={"help": help, "allowed": allowed}
    )


def help_of(group: type, name: str) -> str:
    """For a parameter that takes other values elsewhere: its name has one flag, so it has one help text."""
    return declarations(group)[name].metadata["help"]


def redeclared(group: type, name: str, default: Any, *also_allowed: Allowed) -> Any:
    """Another group's parameter with a new default."""
    field = declarations(group)[name]
    allowed = *also_allowed, *field.metadata["allowed"]
    return parameter(default, help_of(group, name), *allowed, positional=not field.kw_only)


@dataclass_transform(kw_only_default=True, eq_default=False)
def parameters(group: Group) -> Group:
    """Give a class a flat constructor from its parameters. Groups must not share a parent that has any."""
    return dataclasses.dataclass(kw_only=True, repr=False, eq=False)(group)  # type: ignore[return-value]


@functools.cache
def declarations(group: type) -> dict[str, dataclasses.Field[Any]]:
    return {field.name: field for field in dataclasses.fields(group)}


def allowed_words(field: dataclasses.Field[Any]) -> str:
    *most, last = (allowed.words for allowed in field.metadata["allowed"])
    return f"{', '.join(most)} or {last}" if most else last


def check_parameters(holder: Any) -> None:
    group: type = type(holder)
    for name, field in declarations(group).items():
        value = getattr(holder, name)
        if value is not field.default and not any(
            allowed.accepts(value) for allowed in field.metadata["allowed"]
        ):
            raise ValueError(
                f"The {name!r} parameter of {type(holder).__name__} must be {allowed_words(field)}. "
                f"Got {value!r} instead."
            )


def documented(estimator: Group) -> Group:
    """Add the Parameters section to a class's docstring."""
    lines = [textwrap.dedent("    " + (estimator.__doc__ or "")).strip(), "", "Parameters", "----------"]
    for name, field in declarations(estimator).items():
        lines += [
            f"{name} : {allowed_words(field)}, default={field.default!r}",
            "    " + field.metadata["help"],
        ]
    estimator.__doc__ = "\n".join(lines)
    return estimator
