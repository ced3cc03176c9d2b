"""Building an ONNX graph an operator at a time."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from hornbeam.runtime.extras import import_extra

onnx = import_extra("onnx", "onnx", "ONNX export")

_ML = "ai.onnx.ml"
_OPSETS = {"": 21, _ML: 5}  # The first whose TreeEnsemble adds up in doubles.
_ML_OPERATORS = ("LabelEncoder", "TreeEnsemble")

Value = str | np.ndarray
"""The name of a tensor in the graph, or a constant."""


class Graph:
    def __init__(self, reserved: Sequence[str] = (), outer: "Graph | None" = None) -> None:
        """`reserved` are the users' names, which nothing else may have."""
        self._reserved: set[str] = outer._reserved if outer else set(reserved)
        self._counter: Iterator[int] = outer._counter if outer else itertools.count()
        self._nodes: list[Any] = []
        self._constants: list[Any] = []
        self._inputs: list[Any] = []
        self._outputs: list[Any] = []

    def input(self, name: str, dtype: Any, shape: list[int | str]) -> str:
        self._inputs.append(_declare(name, dtype, shape))
        return name

    def output(self, name: str, value: str, dtype: Any, shape: list[int | str]) -> None:
        name = self.free_name(name)
        self._nodes.append(onnx.helper.make_node("Identity", [value], [name]))
        self._outputs.append(_declare(name, dtype, shape))

    def free_name(self, name: str) -> str:
        while name in self._reserved:
            name += "_"
        self._reserved.add(name)
        return name

    def __call__(self, operator: str, *inputs: Value, **attributes: Any) -> str:
        """Add an operator, and return the name of its result."""
        return self.several(1, operator, *inputs, **attributes)[0]

    def several(self, n_results: int, operator: str, *inputs: Value, **attributes: Any) -> list[str]:
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        results = [self.free_name(f"{operator}_{next(self._counter)}") for _ in range(n_results)]
        attributes = {
            key: onnx.numpy_helper.from_array(value) if isinstance(value, np.ndarray) else value
            for key, value in attributes.items()
        }
        domain = _ML if operator in _ML_OPERATORS else ""
        self._nodes.append(onnx.helper.make_node(operator, names, results, domain=domain, **attributes))
        return results

    def cast(self, value: str, dtype: Any) -> str:
        return self("Cast", value, to=_element_type(dtype))

    def first_true(self, marks: str) -> str:
        """(rows, 1): where each row is first true."""
        return self("ArgMax", self.cast(marks, np.int32), axis=1)

    def as_graph(self, name: str) -> Any:
        return onnx.helper.make_graph(self._nodes, name, self._inputs, self._outputs, self._constants)

    def as_model(self) -> Any:
        opsets = [onnx.helper.make_opsetid(*opset) for opset in _OPSETS.items()]
        return onnx.helper.make_model_gen_version(
            self.as_graph("hornbeam"), opset_imports=opsets, producer_name="hornbeam"
        )

    def _constant(self, array: np.ndarray) -> str:
        name = self.free_name(f"constant_{next(self._counter)}")
        self._constants.append(onnx.numpy_helper.from_array(array, name))
        return name


def integers(*values: int) -> np.ndarray:
    return np.array(values, np.int64)


def _element_type(dtype: Any) -> int:
    return onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def _declare(name: str, dtype: Any, shape: list[int | str]) -> Any:
    return onnx.helper.make_tensor_value_info(name, _element_type(dtype), shape)
