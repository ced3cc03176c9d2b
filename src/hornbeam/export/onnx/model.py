"""The whole graph: read the columns, add up the trees, apply the link, choose the label."""

from typing import Any

import numpy as np

from hornbeam.export.columns import Held, held_as, output_suffixes, plain_labels
from hornbeam.export.onnx.graph import Graph, integers
from hornbeam.export.onnx.inputs import read_inputs
from hornbeam.export.onnx.trees import add_trees, first_of_best
from hornbeam.model.ensemble import Combination, Link
from hornbeam.model.model import Model

_DTYPES = {Held.TEXT: object, Held.BOOLEAN: np.bool_, Held.INTEGER: np.int64, Held.DOUBLE: np.float64}


def to_onnx(model: Model, with_offset: bool) -> Any:
    """An `onnx.ModelProto` whose outputs are the prediction and then each output's class probabilities."""
    graph = Graph(model.schema.names)
    outputs = model.outputs
    values = _link(graph, model, add_trees(graph, model, *read_inputs(graph, model)), with_offset)
    if not outputs.classes:
        _predict(graph, model, values, np.float64)
        return graph.as_model()
    labels = [label for classes in outputs.classes for label in plain_labels(classes)]
    dtype = _DTYPES[held_as(labels, "the labels", "ONNX")]
    sizes = np.diff(outputs.first_slots).tolist()
    parts = graph.several(len(sizes), "Split", values, integers(*sizes), axis=1)
    chosen = graph("Concat", *[_choose(graph, model, part) for part in parts], axis=1)
    slots = graph("Add", chosen, integers(*outputs.first_slots[:-1]))
    _predict(graph, model, graph("Gather", np.array(labels, dtype), slots), dtype)
    for suffix, part, size in zip(output_suffixes(model), parts, sizes, strict=True):
        graph.output(f"probabilities{suffix}", part, np.float64, ["n", size])
    return graph.as_model()


def _predict(graph: Graph, model: Model, by_output: str, dtype: Any) -> None:
    """In the shape that `predict` gives."""
    if (n_outputs := len(model.outputs.names)) > 1:
        graph.output("prediction", by_output, dtype, ["n", n_outputs])
    else:
        graph.output("prediction", graph("Squeeze", by_output, integers(1)), dtype, ["n"])


def _link(graph: Graph, model: Model, sums: str, with_offset: bool) -> str:
    ensemble = model.ensemble
    if ensemble.combination is Combination.MEDIAN:
        return _median(graph, sums, ensemble.weights)
    scores = graph("Sum", sums, ensemble.base) if ensemble.base.any() else sums
    if with_offset:
        offset = graph.input(graph.free_name("offset"), np.float64, ["n", len(ensemble.base)])
        scores = graph("Add", scores, offset)
    if ensemble.link is Link.LOGISTIC:  # Not Sigmoid, which runtimes approximate.
        return graph("Softmax", graph("Pad", scores, integers(0, 1, 0, 0)), axis=1)
    if ensemble.link is Link.SIGMOID:
        return graph("Reciprocal", graph("Sum", graph("Exp", graph("Neg", scores)), np.ones(1)))
    if ensemble.link is Link.SOFTMAX:
        return graph("Softmax", scores, axis=1)
    if ensemble.link is Link.SORTED:
        return graph.several(2, "TopK", scores, integers(len(ensemble.base)), axis=1, largest=0)[0]
    return graph("Exp", scores) if ensemble.link is Link.EXP else scores


def _median(graph: Graph, values: str, weights: np.ndarray) -> str:
    ordered, order = graph.several(2, "TopK", values, integers(len(weights)), axis=1, largest=0)
    reached = graph("CumSum", graph("Gather", weights, order), np.array(1, np.int64))
    half = graph("Mul", graph("Gather", reached, integers(-1), axis=1), np.array(0.5))
    return graph("GatherElements", ordered, graph.first_true(graph("GreaterOrEqual", reached, half)), axis=1)


def _choose(graph: Graph, model: Model, probabilities: str) -> str:
    """As `Model.choose`."""
    if model.costs is None:
        return first_of_best(graph, probabilities)
    return first_of_best(graph, graph("MatMul", probabilities, model.costs), least=True)
