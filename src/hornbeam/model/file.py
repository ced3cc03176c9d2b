"""The model file. docs/file-format.md describes it."""

import io
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import zstandard

from hornbeam.data.schema import Schema
from hornbeam.data.targets import Outputs
from hornbeam.model import plain_data, version_1
from hornbeam.model.byte_planes import from_planes, to_planes
from hornbeam.model.calibration import Calibration
from hornbeam.model.checks import check_model, check_parts, check_trees
from hornbeam.model.directory import directory
from hornbeam.model.ensemble import Ensemble
from hornbeam.model.model import Model
from hornbeam.model.parts import File, open_parts, write_parts
from hornbeam.model.schema_codec import require
from hornbeam.model.tree import NODE, OPTIONAL_ARRAYS, PAIR, Tree
from hornbeam.model.tree_codec import from_words, room_for, to_words

_NODES_A_GROUP = 2**13  # Enough to outweigh Python's part, and few enough to stay in the cache.
_SHORTEST_BLOCK = 256
_MOST_BYTES_A_NODE = 14
_MOST_BYTES_A_VALUE = 1.8  # Beyond these, a group is compressed harder.


def write_model(file: File, model: Model, estimator: dict[str, Any] | None = None) -> None:
    """`estimator` describes the model's estimator, if its parameters have changed since the fit."""
    check_model(model)  # Whatever is written must open.
    write_parts(file, model.schema, _parts(model, estimator))


def read_model(file: File) -> tuple[Model, dict[str, Any] | None]:
    """A saved model, checked so that no kernel can stray outside it, and the description of its estimator."""
    with open_parts(file) as (version, schema, parts):
        header = plain_data.from_bytes(next(parts))
        if version == 1:
            header = version_1.upgrade_header(header)
        model = _parse(schema, header, parts)
        return model, header["estimator"] or model.history.estimator


def _parts(model: Model, estimator: dict[str, Any] | None) -> Iterator[bytes]:
    """The header and then each group of trees, compressed."""
    ensemble = model.ensemble
    trees = [*ensemble.trees, *([model.grown] if model.grown else [])]
    entries = directory(trees)
    sampled = trees[0].samples is not None
    header = {
        "outputs": list(model.outputs.names),
        "classes": list(model.outputs.classes),
        "costs": model.costs,
        "weights": ensemble.weights,
        "base": ensemble.base,
        "link": ensemble.link.value,
        "combination": ensemble.combination.value,
        "steps": ensemble.steps,
        "objective": model.objective,
        "trees": np.column_stack([entries["n_nodes"], entries["n_pairs"]]),
        "slots": trees[0].values.shape[1],
        "sampled": sampled,
        "samples_follow_values": sampled,
        "node_arrays": _node_arrays(trees),
        "drawn": all(tree.drawn for tree in trees),
        "calibration": _pack_calibration(model.calibration),
        "history": model.history,
        "estimator": estimator,
    }
    quick = zstandard.ZstdCompressor(level=-300)
    thorough = zstandard.ZstdCompressor(level=1)
    yield thorough.compress(plain_data.to_bytes(header))
    for group, words in _groups(entries):
        data, ends = to_planes(words, to_words(group, words, sampled))
        part = quick.compress(data.data)
        if len(part) > group["n_nodes"] @ (_MOST_BYTES_A_NODE + _MOST_BYTES_A_VALUE * group["n_slots"]):
            part = _compress_by_plane(thorough, data, ends)
        yield part


def _pack_calibration(calibration: Calibration | None) -> dict[str, Any] | None:
    """Its trees are a model file of their own."""
    if calibration is None:
        return None
    if calibration.log_scale is None:
        return vars(calibration)
    file = io.BytesIO()
    calibration.log_scale.save(file)
    return vars(calibration) | {"log_scale": np.frombuffer(file.getvalue(), np.uint8)}


def _unpack_calibration(fields: dict[str, Any] | None) -> Calibration | None:
    if fields is None:
        return None
    if fields["log_scale"] is not None:
        fields["log_scale"] = Model.load(io.BytesIO(fields["log_scale"].tobytes()))
    return Calibration(**fields)


def _node_arrays(trees: Sequence[Tree]) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """Each optional array that the codec leaves out: which trees have it, and theirs end to end."""
    found = {}
    for name in OPTIONAL_ARRAYS:
        arrays = [getattr(tree, name) for tree in trees]
        if name != "samples" and (held := [array for array in arrays if array is not None]):
            found[name] = np.array([array is not None for array in arrays]), np.concatenate(held)
    return found


def _compress_by_plane(compressor: zstandard.ZstdCompressor, data: np.ndarray, ends: np.ndarray) -> bytes:
    """A block for each, so that it is coded by the frequencies of its own bytes."""
    stream = compressor.compressobj(len(data))
    pieces = []
    start = 0
    for end in ends.tolist():
        if end - start >= _SHORTEST_BLOCK:
            pieces += [stream.compress(data[start:end].data), stream.flush(zstandard.COMPRESSOBJ_FLUSH_BLOCK)]
            start = end
    return b"".join([*pieces, stream.compress(data[start:].data), stream.flush()])


def _groups(entries: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Runs of trees that begin in the same stretch of nodes, each with room for its words."""
    stretches = (np.cumsum(entries["n_nodes"]) - entries["n_nodes"]) // _NODES_A_GROUP
    groups = np.split(entries, np.flatnonzero(np.diff(stretches)) + 1)
    return zip(groups, itertools.repeat(room_for(groups)))


def _parse(schema: Schema, header: dict[str, Any], parts: Iterator[bytes]) -> Model:
    trees = _blank_trees(*(header[key] for key in ("trees", "slots", "sampled", "node_arrays", "drawn")))
    n_members = len(header["weights"])
    require(len(trees) - n_members in (0, 1), "trees' sizes")
    combined = (header[key] for key in ("weights", "base", "link", "combination", "steps"))
    model = Model(
        schema,
        Outputs(tuple(header["outputs"]), tuple(header["classes"])),
        Ensemble(trees[:n_members], *combined),
        header["costs"],
        objective=header["objective"],
        grown=trees[-1] if len(trees) > n_members else None,
        calibration=_unpack_calibration(header["calibration"]),
        history=header["history"],
    )
    check_parts(model)
    for group, words in _groups(directory(trees)):
        from_words(words, from_planes(next(parts), words), group, bool(header["samples_follow_values"]))
        check_trees(group, schema)
    return model


def _blank_trees(
    sizes: Any,
    n_slots: int,
    sampled: bool,
    node_arrays: dict[str, tuple[np.ndarray, np.ndarray]],
    drawn: bool,
) -> tuple[Tree, ...]:
    """In one allocation for each kind of array, which the system can give in large pages."""
    sizes = np.asarray(sizes, np.int64)
    require(sizes.shape[1:] == (2,) and np.all((sizes >= [1, 0]) & (sizes < 2**31)), "trees' sizes")
    n_nodes, n_pairs = sizes.sum(axis=0).tolist()
    nodes = np.zeros(n_nodes, NODE)
    values = np.zeros((n_nodes, n_slots))
    pairs = np.zeros(n_pairs, PAIR)
    if sampled:
        node_arrays = dict(node_arrays, samples=(np.ones(len(sizes), bool), np.zeros(n_nodes)))
    optional: list[dict[str, np.ndarray]] = [{} for _ in sizes]
    for name, (held, joined) in dict(node_arrays).items():
        owners = np.flatnonzero(held)
        for owner, array in zip(owners, np.split(joined, sizes[owners, 0].cumsum()[:-1]), strict=True):
            optional[owner][name] = array
    bounds = itertools.pairwise([(0, 0), *sizes.cumsum(axis=0).tolist()])
    return tuple(
        Tree(nodes[start:stop], values[start:stop], pairs[first_pair:last_pair], drawn=bool(drawn), **arrays)
        for ((start, first_pair), (stop, last_pair)), arrays in zip(bounds, optional, strict=True)
    )
