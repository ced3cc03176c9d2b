"""LightGBM's two files, read into one form: the text of `save_model`, and the JSON of `dump_model`."""

import json
import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from hornbeam.converters.columns import set_bits
from hornbeam.converters.errors import Unsupported, expect

NO_MISSING, ZERO_MISSING, NAN_MISSING = range(3)
"""What takes a split's default branch."""
_MISSING_NAMES = {"None": NO_MISSING, "Zero": ZERO_MISSING, "NaN": NAN_MISSING}
_LINEAR = "its leaves are linear models (linear_tree), and Hornbeam's hold constants"


@dataclass(kw_only=True)
class LightTree:
    """The first arrays are by split. A child is a split's number, or ~ a leaf's."""

    left: np.ndarray
    right: np.ndarray
    column: np.ndarray
    threshold: np.ndarray
    default_left: np.ndarray
    missing: np.ndarray
    gain: np.ndarray
    left_codes: dict[int, list[int]]
    """For the splits on categories."""
    leaf_value: np.ndarray
    leaf_count: np.ndarray


@dataclass(kw_only=True)
class LightModel:
    objective: str
    """Its name and its settings, such as `binary sigmoid:1`."""
    n_scores: int
    averaged: bool
    names: list[str]
    codes: dict[int, list[int]]
    """Those seen in each categorical column."""
    ranges: dict[int, tuple[float, float]]
    """Of each column of numbers. A column in neither was never used."""
    pandas_categories: list[list[Any]]
    """For each category column of a pandas table, though not which columns these were."""
    trees: list[LightTree]


def read_text(text: str) -> LightModel:
    trimmed = "\n".join(line.rstrip(" \r") for line in text.split("\n"))
    body, ended, tail = trimmed.partition("\nend of trees")
    expect(ended and ("\nparameters:" in tail) == ("\nend of parameters" in tail), "it is cut short")
    head, *trees = re.split(r"\nTree=\d+\n", body)
    header = _fields(head)
    expect(len(header.get("tree_sizes", "").split()) in (0, len(trees)), "some of its trees are missing")
    _, marked, tables = tail.rpartition("\npandas_categorical:")
    summaries = list(enumerate(header["feature_infos"].split(" ")))
    codes = {
        position: list(map(int, summary.split(":")))
        for position, summary in summaries
        if summary != "none" and not summary.startswith("[")
    }
    # The categories' names come last, so that without them a cut-short file could pass for a whole one.
    after = tail.partition("\nend of parameters")
    expect(marked or not codes or (after[1] and not after[2].strip()), "it is cut short")
    names = header["feature_names"].split(" ")
    expect(len(names) == len(summaries) == int(header["max_feature_idx"]) + 1, "its lists of columns differ")
    return LightModel(
        objective=header.get("objective", "custom"),
        n_scores=int(header.get("num_tree_per_iteration") or header["num_class"]),
        averaged="average_output" in header,
        names=names,
        codes=codes,
        ranges={position: _range(summary) for position, summary in summaries if summary.startswith("[")},
        pandas_categories=(json.loads(tables) if marked else None) or [],
        trees=[_text_tree(_fields(tree)) for tree in trees],
    )


def _fields(lines: str) -> dict[str, str]:
    return dict(line.partition("=")[::2] for line in lines.split("\n"))


def _range(summary: str) -> tuple[float, float]:
    low, high = summary.strip("[]").split(":")
    return float(low), float(high)


def _text_tree(fields: dict[str, str]) -> LightTree:
    def numbers(name: str, dtype: type) -> np.ndarray:
        return np.array(fields[name].split(), dtype)

    if fields.get("is_linear", "0") != "0":
        raise Unsupported(_LINEAR)
    leaf_value = numbers("leaf_value", float)
    expect(len(leaf_value) == int(fields["num_leaves"]), "a tree's lists differ in length")
    threshold = numbers("threshold", float)
    # From the lowest bit: on categories, default left, what is missing.
    decision = numbers("decision_type", int)
    left_codes = {}
    if len(on_categories := np.flatnonzero(decision & 1)):
        bounds = numbers("cat_boundaries", int).tolist()
        words = numbers("cat_threshold", np.uint32)
        expect(bounds[0] == 0 and bounds[-1] == len(words), "a tree's sets of categories are cut short")
        for split in on_categories.tolist():
            number = int(threshold[split])
            expect(0 <= number < len(bounds) - 1, "a split has no set of categories")
            left_codes[split] = set_bits(words[bounds[number] : bounds[number + 1]])
    return LightTree(
        left=numbers("left_child", int),
        right=numbers("right_child", int),
        column=numbers("split_feature", int),
        threshold=threshold,
        default_left=decision & 2 > 0,
        missing=decision >> 2,
        gain=numbers("split_gain", float),
        left_codes=left_codes,
        leaf_value=leaf_value,
        leaf_count=numbers("leaf_count", int) if fields.get("leaf_count") else np.zeros(len(leaf_value), int),
    )


def read_dump(document: dict[str, Any]) -> LightModel:
    names = document["feature_names"]
    summaries = [
        (position, summary)
        for position, name in enumerate(names)
        if (summary := document["feature_infos"].get(name))
    ]
    return LightModel(
        objective=document.get("objective", "custom"),
        n_scores=document["num_tree_per_iteration"],
        averaged=document["average_output"],
        names=names,
        codes={position: summary["values"] for position, summary in summaries if summary["values"]},
        ranges={
            position: (summary["min_value"], summary["max_value"])
            for position, summary in summaries
            if not summary["values"]
        },
        pandas_categories=document.get("pandas_categorical") or [],
        trees=[_dumped_tree(tree["tree_structure"]) for tree in document["tree_info"]],
    )


def _dumped_tree(root: dict[str, Any]) -> LightTree:
    splits: list[dict[str, Any]] = []
    leaves: list[dict[str, Any]] = []

    def number(node: dict[str, Any]) -> int:
        if "leaf_value" in node:
            leaves.append(node)
            return -len(leaves)
        splits.append(node)
        return len(splits) - 1

    number(root)
    children = [(number(split["left_child"]), number(split["right_child"])) for split in splits]  # It grows.
    if "leaf_const" in leaves[0]:
        raise Unsupported(_LINEAR)
    left_codes = {
        index: list(map(int, str(split["threshold"]).split("||")))
        for index, split in enumerate(splits)
        if split["decision_type"] == "=="
    }
    left, right = np.array(children, int).reshape(-1, 2).T
    return LightTree(
        left=left,
        right=right,
        column=np.array([split["split_feature"] for split in splits], int),
        threshold=np.array(
            [0 if index in left_codes else split["threshold"] for index, split in enumerate(splits)], float
        ),
        default_left=np.array([split["default_left"] for split in splits], bool),
        missing=np.array([_MISSING_NAMES[split["missing_type"]] for split in splits], int),
        gain=np.array([split["split_gain"] for split in splits], float),
        left_codes=left_codes,
        leaf_value=np.array([leaf["leaf_value"] for leaf in leaves], float),
        leaf_count=np.array([leaf.get("leaf_count", 0) for leaf in leaves], int),
    )
