"""Checking a model that came from outside. Kernels check no bounds, so nothing unchecked may reach them."""

import numpy as np

from hornbeam.data.schema import Schema
from hornbeam.model.calibration import Calibration
from hornbeam.model.directory import directory, nodes_at, pairs_at, values_at
from hornbeam.model.ensemble import Combination, Link
from hornbeam.model.history import History, Objective
from hornbeam.model.model import Model
from hornbeam.model.schema_codec import require
from hornbeam.model.tree import OPTIONAL_ARRAYS, STOP, has_threshold, part_nodes
from hornbeam.runtime.jit import Record, inline, kernel

_FAULTS = (
    "",
    "node values",
    "node weights",
    "children",
    "split columns",
    "tests",
    "branches",
    "category lists",
)
_NONE, _VALUES, _WEIGHTS, _CHILDREN, _COLUMNS, _TESTS, _BRANCHES, _PAIRS = range(len(_FAULTS))


def check_model(model: Model) -> None:
    """Raise ValueError, with the reason, unless kernels can safely walk it and it predicts finite numbers."""
    try:
        check_parts(model)
        check_trees(directory([*model.ensemble.trees, *filter(None, [model.grown])]), model.schema)
    except ValueError as error:
        raise ValueError(f"The model is not sound: {error}") from None


def check_parts(model: Model) -> None:
    """All but what the trees' nodes hold."""
    outputs = model.outputs
    ensemble = model.ensemble
    require(len(outputs.names) > 0 and len(outputs.classes) in (0, len(outputs.names)), "outputs")
    require(all(isinstance(c, np.ndarray) and c.ndim == 1 and len(c) for c in outputs.classes), "classes")
    n_slots = outputs.first_slots[-1]
    require(len(ensemble.trees) > 0 and _floats(ensemble.weights, len(ensemble.trees)), "tree weights")
    links = (
        (Link.LOGISTIC, Link.SIGMOID, Link.SOFTMAX)
        if outputs.classes
        else (Link.EXP, Link.SIGMOID, Link.SORTED)
    )
    plain = ensemble.link is Link.IDENTITY
    require(plain or (ensemble.link in links and len(outputs.classes) <= 1), "link and outputs")
    n_scores = n_slots - 1 if ensemble.link is Link.LOGISTIC and n_slots == 2 else n_slots
    require(_floats(ensemble.base, n_scores), "base values")
    width = ensemble.trees[0].values.shape[1]
    require(width == n_scores or (width == 1 and ensemble.steps), "node values")
    require(not ensemble.votes or (len(outputs.classes) > 0 and width == n_slots), "votes")
    require(model.costs is None or _floats(model.costs, n_slots, n_slots), "costs")
    require(ensemble.combination is not Combination.MEDIAN or (n_slots == 1 and plain), "ways of combining")
    require(isinstance(model.history, History) and isinstance(model.objective, Objective | None), "records")
    if model.calibration:
        _check_calibration(model.calibration, len(model.schema.columns))
    sampled = ensemble.trees[0].samples is not None
    for tree in [*ensemble.trees, *filter(None, [model.grown])]:
        require(tree.values.shape == (tree.node_count, width) and tree.node_count > 0, "node values")
        require((tree.samples is not None) == sampled, "samples")
        for name, array in tree.optional_arrays.items():
            require(_floats(array, *tree.values.shape[: OPTIONAL_ARRAYS[name]]), name)


def _check_calibration(calibration: Calibration, n_columns: int) -> None:
    size = len(calibration.levels)
    require(size > 0 and _floats(calibration.levels, size) and _floats(calibration.errors, size), "quantiles")
    require(calibration.bounds.shape == (2,) and calibration.bounds[0] <= calibration.bounds[1], "bounds")
    columns = calibration.columns
    require(columns.dtype.kind == "i" and set(columns.tolist()) <= set(range(n_columns)), "scale's columns")
    if scale := calibration.log_scale:
        require(len(scale.schema.columns) == len(columns) + 1, "scale's columns")
        require(len(scale.outputs.names) == 1 and not scale.outputs.classes, "scale's outputs")


def check_trees(trees: np.ndarray, schema: Schema) -> None:
    """The nodes of a directory of trees."""
    room = np.empty((3, trees["n_nodes"].max()), np.uint32)
    fault = _find_fault(trees, (schema.n_levels + 1) * schema.categorical, room)
    require(fault == _NONE, _FAULTS[fault])


@kernel
def _find_fault(trees: np.ndarray, n_codes: np.ndarray, room: np.ndarray) -> int:
    for tree in trees:
        nodes = nodes_at(tree)
        n_parents = room[2]
        finite = True
        values = values_at(tree).flat
        for at in range(tree.n_nodes * tree.n_slots):
            finite &= abs(values[at]) < np.inf
        if not finite:
            return _VALUES
        for index in range(len(nodes)):
            n_parents[index] = index == 0
            if not 0 <= nodes[index].weight < np.inf:
                return _WEIGHTS
        n_pairs = 0
        n_splits = part_nodes(nodes, room)[1]
        for index in room[1][:n_splits]:
            split = nodes[index]
            if not index < split.first_child < split.first_child + split.n_children <= len(nodes):
                return _CHILDREN
            n_pairs += split.n_pairs
            if n_pairs > tree.n_pairs:
                return _PAIRS
            fault = _split_fault(split, pairs_at(tree), n_codes)
            if fault != _NONE:
                return fault
            for child in range(split.first_child, split.first_child + split.n_children):
                n_parents[child] += 1
        for index in range(len(nodes)):
            if n_parents[index] != 1:
                return _CHILDREN
    return _NONE


@inline
def _split_fault(split: Record, pairs: np.ndarray, n_codes: np.ndarray) -> int:
    if not 0 <= split.column < len(n_codes):
        return _COLUMNS
    is_binary = split.n_children == 2 and not split.n_pairs
    if not (is_binary if has_threshold(split) else n_codes[split.column] > 0):
        return _TESTS
    if not (
        STOP <= split.missing_branch < split.n_children and STOP <= split.unlisted_branch < split.n_children
    ):
        return _BRANCHES
    if not 0 <= split.first_pair <= split.first_pair + split.n_pairs <= len(pairs):
        return _PAIRS
    last = -1
    for pair in pairs[split.first_pair : split.first_pair + split.n_pairs]:
        if not (last < pair.category < n_codes[split.column] and 0 <= pair.branch < split.n_children):
            return _PAIRS
        last = pair.category
    return _NONE


def _floats(array: object, *shape: int) -> bool:
    sound = isinstance(array, np.ndarray) and array.dtype == np.float64 and array.shape == shape
    return sound and bool(np.isfinite(array).all())  # type: ignore[call-overload]
