"""What a model's trees give for each row."""

import numpy as np

from hornbeam.export.onnx.graph import Graph, integers
from hornbeam.export.onnx.operator import TreeEnsemble
from hornbeam.export.walk import addends, splits_upward, spread_fractions, stops
from hornbeam.model.ensemble import Combination
from hornbeam.model.model import Model
from hornbeam.model.tree import SPREAD, STOP, TIE


def add_trees(graph: Graph, model: Model, matrix: str, positions: list[int]) -> str:
    """(rows, scores): what the trees add to the base. For a median, (rows, trees): each tree's value."""
    ensemble = model.ensemble
    trees = ensemble.trees
    operator = TreeEnsemble(model.schema, positions)
    tables = [addends(model, index) for index in range(len(trees))]
    if any(tree.spreads for tree in trees):
        body = Graph(outer=graph)  # One row at a time, since each needs a number for every node.
        ended = _spread(
            body, model, operator, body.input(body.free_name("row"), np.float64, [1, len(positions)])
        )
        sums = _votes(body, model, ended) if ensemble.votes else body("MatMul", ended, np.vstack(tables))
        body.output("row_scores", sums, np.float64, [1, len(ensemble.base)])
        rows = graph("Unsqueeze", matrix, integers(1))
        return graph(
            "Squeeze", graph("Scan", rows, body=body.as_graph("one_row"), num_scan_inputs=1), integers(1)
        )
    median = ensemble.combination is Combination.MEDIAN
    ends = (table[tree.is_leaf | stops(tree)] for tree, table in zip(trees, tables, strict=True))
    if all(np.count_nonzero(values, axis=1).max() <= 1 for values in ends):
        for index, (tree, table) in enumerate(zip(trees, tables, strict=True)):
            first = index if median else ensemble.scores_of(index).start
            operator.add_tree(tree, first + np.abs(table).argmax(axis=1), table.sum(axis=1))
        return operator.apply(graph, matrix, len(trees) if median else len(ensemble.base))
    # A leaf cannot give several numbers, so it gives its row in a table of them.
    for index, (tree, first) in enumerate(zip(trees, _first_rows(model), strict=False)):
        operator.add_tree(tree, np.full(tree.node_count, index), np.arange(tree.node_count) + first)
    rows = graph.cast(operator.apply(graph, matrix, len(trees)), np.int64)
    return graph("ReduceSum", graph("Gather", np.vstack(tables), rows), integers(1), keepdims=0)


def first_of_best(graph: Graph, merits: str, least: bool = False) -> str:
    """(rows, 1): the place of the first of each row's greatest values, or its least. None is negative."""
    best = graph("ReduceMin" if least else "ReduceMax", merits, integers(1))
    # Not one multiplication: onnxruntime drops any whose factor is 1 as a float32.
    bar = graph("Add", best, graph("Mul", best, np.array(TIE if least else -TIE)))
    return graph.first_true(graph("LessOrEqual" if least else "GreaterOrEqual", merits, bar))


def _spread(graph: Graph, model: Model, operator: TreeEnsemble, row: str) -> str:
    """(1, nodes): the share of the row that ends in each node of each tree. Every split is tested, which gives
    each node the part of its parent's share that it gets. Its share is the product of those up to the root."""
    trees = model.ensemble.trees
    firsts = _first_rows(model)
    parents = np.concatenate(
        [t.parents + first for t, first in zip(trees, firsts, strict=False)], dtype=np.int64
    )
    # By node: the branch of its parent that leads to it, and its own branches that stop and spread.
    entries = np.zeros(firsts[-1])
    exits = {way: np.full(firsts[-1], -1.0) for way in (STOP, SPREAD)}
    exits[STOP][np.concatenate([tree.is_leaf for tree in trees])] = 0  # A target that nothing adds to is 0.
    for tree, first in zip(trees, firsts, strict=False):
        for node, branches in splits_upward(model.schema, tree):
            operator.add_choice(tree.nodes["column"][node], branches, first + node)
            for number, (_, target) in enumerate(branches):
                exits.get(target, entries)[first + (node if target < 0 else target)] = number

    taken = operator.apply(graph, row, firsts[-1])
    above = graph("Gather", taken, parents, axis=1)
    entered = graph("Or", graph("Equal", above, entries), parents == np.arange(firsts[-1]))
    spread = graph("Equal", above, exits[SPREAD][parents])
    portion = graph("Where", spread, np.concatenate(list(map(spread_fractions, trees))), np.zeros(1))
    share = graph("Where", entered, np.ones(1), portion)
    ancestors = graph("Identity", parents)
    depth = max(tree.max_depth for tree in trees)
    for _ in range(depth.bit_length()):  # Each round doubles the path covered.
        share = graph("Mul", share, graph("Gather", share, ancestors, axis=1))
        ancestors = graph("Gather", ancestors, ancestors)
    return graph("Where", graph("Equal", taken, exits[STOP]), share, np.zeros(1))


def _votes(graph: Graph, model: Model, ended: str) -> str:
    """(1, slots): a row that spreads casts one vote in each tree, for the best class of its blend of leaves."""
    trees = model.ensemble.trees
    slots = integers(*range(len(model.ensemble.base)))
    by_tree = graph.several(len(trees), "Split", ended, integers(*np.diff(_first_rows(model))), axis=1)
    blends = [graph("MatMul", part, tree.values) for part, tree in zip(by_tree, trees, strict=True)]
    votes = graph("Equal", first_of_best(graph, graph("Concat", *blends, axis=0)), slots)
    return graph("MatMul", model.ensemble.weights[None], graph.cast(votes, np.float64))


def _first_rows(model: Model) -> list[int]:
    """Where each tree's nodes begin among those of all the trees, and last, how many there are."""
    return np.cumsum([0, *(tree.node_count for tree in model.ensemble.trees)]).tolist()
