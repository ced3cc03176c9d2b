"""An estimator's docstring, from its declared parameters and its fitted attributes."""

import inspect
import textwrap

from hornbeam.parameters.declare import Group, declarations

_EXAMPLES = "Examples\n--------\n"


def documented(estimator: Group) -> Group:
    """Put the sections Parameters and Attributes between a class's own description and its examples."""
    description, _, examples = inspect.cleandoc(estimator.__doc__ or "").partition(_EXAMPLES)
    lines = [description.strip(), "", "Parameters", "----------"]
    for name, parameter in declarations(estimator).items():
        lines += [
            f"{name} : {parameter.allowed_words}, default={parameter.default!r}",
            _indented(parameter.help),
        ]
    lines += ["", "Attributes", "----------"]
    for name in dir(estimator):
        if name.endswith("_") and not name.startswith("_"):
            lines += [name, _indented(getattr(estimator, name).__doc__ or "")]
    estimator.__doc__ = "\n".join([*lines, "", _EXAMPLES + examples])
    return estimator


def _indented(text: str) -> str:
    return textwrap.indent(text, "    ")
