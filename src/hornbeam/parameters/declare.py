"""How a parameter is declared and checked."""

import difflib
import functools
import inspect
import math
import numbers
import types
import typing
from collections.abc import Callable, Collection, Iterable
from dataclasses import KW_ONLY
from typing import Any, Literal, NamedTuple, TypeVar, dataclass_transform

from hornbeam.parameters.other_libraries import OUR_CALLS, OUR_PARAMETERS, our_way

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


class Meaning:
    """The help and the allowed values that `Annotated` attaches to a parameter's type.

    Words in a `Literal`, `bool` and `None` are read from the type, and need not be given again.
    """

    def __init__(self, help: str, *allowed: Allowed) -> None:
        self.help = help
        self.allowed = allowed


class Parameter(NamedTuple):
    name: str
    default: Any
    help: str
    allowed: tuple[Allowed, ...]
    positional: bool

    @property
    def allowed_words(self) -> str:
        *most, last = (allowed.words for allowed in self.allowed)
        return f"{', '.join(most)} or {last}" if most else last


@dataclass_transform(eq_default=False)
def parameters(group: Group) -> Group:
    """Give a class a constructor from its annotated parameters, written as for a dataclass.

    It does not become one, because Dask would take it apart and know it by its parameters alone.
    """
    declared = declarations(group)
    defaults = {name: parameter.default for name, parameter in declared.items()}
    positional = [name for name, parameter in declared.items() if parameter.positional]

    def __init__(self: Any, *in_order: Any, **by_name: Any) -> None:
        called = type(self).__name__
        if len(in_order) > len(positional):
            taken = f"only {' and '.join(positional)}" if positional else "no parameter"
            raise TypeError(f"{called} takes {taken} by position. Give the others by name.")
        if not by_name.keys() <= declared.keys():
            raise TypeError(unknown_parameter(called, min(by_name.keys() - declared.keys()), declared))
        for name, value in zip(positional, in_order, strict=False):
            if name in by_name:
                raise TypeError(f"{called} got {name!r} both by position and by name.")
            by_name[name] = value
        vars(self).update(defaults, **by_name)

    vars(__init__)["__signature__"] = _signature(declared.values())
    __init__.__qualname__ = f"{group.__qualname__}.__init__"
    group.__init__ = __init__  # type: ignore[misc]
    return group


@functools.cache
def declarations(group: type) -> dict[str, Parameter]:
    """A class's parameters, its own and those that it inherits, with the positional ones first."""
    declared: dict[str, Parameter] = {}
    for holder in reversed(group.__mro__):
        positional = True
        for name, annotation in inspect.get_annotations(holder).items():
            positional &= annotation is not KW_ONLY
            match typing.get_args(annotation):
                case (kind, Meaning() as meaning):
                    allowed = _allowed(kind, meaning)
                    declared[name] = Parameter(name, vars(holder)[name], meaning.help, allowed, positional)
    return dict(sorted(declared.items(), key=lambda item: not item[1].positional))


def unknown_parameter(called: str, name: str, known: Collection[str]) -> str:
    if ours := our_way(name, known):
        return f"{called} has no parameter {name!r}. Use {ours}."
    nearest = [] if _is_known_elsewhere(name) else difflib.get_close_matches(name, list(known), n=1)
    hint = f"The nearest is {nearest[0]!r}." if nearest else f"help({called}) lists those that it has."
    return f"{called} has no parameter {name!r}. {hint}"


def _is_known_elsewhere(name: str) -> bool:
    """Another model's parameter is no slip of the pen, and one that looks like it means something else."""
    from hornbeam.parameters.catalogue import ESTIMATORS

    return name in OUR_PARAMETERS | OUR_CALLS or any(
        name in declarations(group) for _, group in ESTIMATORS.values()
    )


def check_parameters(holder: Any) -> None:
    group: type = type(holder)
    for name, parameter in declarations(group).items():
        value = getattr(holder, name)
        if value is not parameter.default and not any(
            allowed.accepts(value) for allowed in parameter.allowed
        ):
            raise ValueError(
                f"The {name!r} parameter of {group.__name__} must be {parameter.allowed_words}. "
                f"Got {value!r} instead."
            )


def _allowed(kind: Any, meaning: Meaning) -> tuple[Allowed, ...]:
    members = typing.get_args(kind) if typing.get_origin(kind) in (typing.Union, types.UnionType) else (kind,)
    words = [
        word for member in members if typing.get_origin(member) is Literal for word in typing.get_args(member)
    ]
    return (
        *([one_of(*words)] if words else []),
        *([BOOLEAN] if bool in members else []),
        *meaning.allowed,
        *([NONE] if types.NoneType in members else []),
    )


def _signature(declared: Iterable[Parameter]) -> inspect.Signature:
    argument = inspect.Parameter
    arguments = [
        argument(
            parameter.name,
            argument.POSITIONAL_OR_KEYWORD if parameter.positional else argument.KEYWORD_ONLY,
            default=parameter.default,
        )
        for parameter in declared
    ]
    return inspect.Signature([argument("self", argument.POSITIONAL_OR_KEYWORD), *arguments])
