"""The compiled ID3 and C4.5 against a slow, obvious version of each, on random tables."""

import math
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
import pytest
import scipy.sparse

import hornbeam as hb
from hornbeam.learn.pruning.estimates import Confidence, added_errors


def entropy(weights):
    shares = [weight / sum(weights) for weight in weights if weight > 0]
    return -sum(share * math.log2(share) for share in shares)


@dataclass
class Split:
    column: int
    threshold: float | None = None
    missing_left: bool = False
    gain: float = 0.0
    score: float = 0.0


@dataclass
class Node:
    counts: np.ndarray
    split: Split | None = None
    children: dict = field(default_factory=dict)
    fractions: dict = field(default_factory=dict)


class Naive:
    """A node's rows are a vector with each row's share in it."""

    def __init__(self, X, y, weights, categorical, variant, least, confidence=None):
        self.X, self.y, self.weights = X, y, weights / weights.mean()
        self.categorical, self.variant, self.least, self.confidence = categorical, variant, least, confidence
        self.tie = 1e-6 if variant == "release-8" else 1e-12
        self.root = self.grow(np.ones(len(y)))
        if variant == "release-8":
            self.collapse(self.root)
        if confidence:
            self.root = self.prune(self.root, np.ones(len(y)))

    def count(self, shares):
        return np.bincount(self.y, shares * self.weights, self.y.max() + 1)

    def labels(self, split, values):
        """The branch of each value; NaN where it spreads."""
        missing = (
            np.nan if self.variant != "id3" else -1 if split.threshold is None else not split.missing_left
        )
        return np.where(
            np.isnan(values), missing, values if split.threshold is None else values > split.threshold
        )

    def branches(self, split, shares):
        labels = self.labels(split, self.X[:, split.column])
        return {
            label: shares * (labels == label) for label in np.unique(labels[(shares > 0) & ~np.isnan(labels)])
        }

    def divide(self, split, shares):
        known = self.branches(split, shares)
        total = sum(part @ self.weights for part in known.values())
        fractions = {label: part @ self.weights / total for label, part in known.items()}
        return {
            label: known[label] + (shares - sum(known.values())) * fractions[label] for label in known
        }, fractions

    def best_split(self, column, shares):
        values, total = self.X[shares > 0, column], shares @ self.weights
        levels, least = np.unique(values[~np.isnan(values)]), self.least
        splits = [Split(column)]
        if column not in self.categorical:
            sides = [False, True] if self.variant == "id3" else [False]
            splits = [
                Split(column, (low + high) / 2, side) for low, high in pairwise(levels) for side in sides
            ]
            splits += [Split(column, np.inf)] * (self.variant == "id3")
            if self.variant == "release-8":
                known = (shares * self.weights)[~np.isnan(self.X[:, column])].sum()
                least = max(least, min(0.1 * known / len(set(self.y)), 25))
        best, n_cuts = None, 0
        for split in splits:
            parts = self.branches(split, shares).values()
            if sum(part.sum() >= least - 1e-6 for part in parts) < 2:
                continue
            counts, n_cuts = [self.count(part) for part in parts], n_cuts + 1
            sizes = [part.sum() for part in counts]
            split.gain = (
                sum(sizes) * entropy(sum(counts)) - sum(c.sum() * entropy(c) for c in counts)
            ) / total
            split.score = entropy([*sizes, total - sum(sizes)])
            best = split if best is None or split.gain > best.gain + self.tie else best
        if best and best.threshold is not None and self.variant != "id3":
            best.threshold = np.nanmax(self.X[self.X[:, column] <= best.threshold, column])
            if self.variant == "release-8":
                best.gain -= math.log2(n_cuts) / total
                if best.gain <= self.tie:
                    return None
        if best:
            best.score = best.gain if self.variant == "id3" else best.gain / best.score
        return best

    def grow(self, shares):
        node = Node(self.count(shares))
        if np.count_nonzero(node.counts) < 2:
            return node
        splits = list(filter(None, (self.best_split(column, shares) for column in range(self.X.shape[1]))))
        if splits and self.variant == "release-8":
            average = np.mean([split.gain for split in splits])
            splits = [split for split in splits if split.gain >= average - 1e-3 and split.score > self.tie]
        for split in splits:
            node.split = (
                split if node.split is None or split.score > node.split.score + self.tie else node.split
            )
        if node.split:
            parts, node.fractions = self.divide(node.split, shares)
            node.children = {label: self.grow(part) for label, part in parts.items()}
        return node

    def collapse(self, node):
        as_leaf = node.counts.sum() - node.counts.max()
        as_subtree = sum(map(self.collapse, node.children.values())) if node.children else as_leaf
        if as_subtree >= as_leaf - 1e-3:
            node.children = {}
        return as_subtree

    def estimate(self, node):
        if node.children:
            return sum(map(self.estimate, node.children.values()))
        n, mistakes = node.counts.sum(), node.counts.sum() - node.counts.max()
        return mistakes + added_errors(n, mistakes, Confidence.of(self.confidence))

    def refill(self, model, shares, then):
        node = Node(self.count(shares))
        if model and model.children:
            node.split = model.split
            parts, node.fractions = self.divide(model.split, shares)
            node.children = {label: then(model.children.get(label), part) for label, part in parts.items()}
        return node

    def trial(self, model, shares):
        return self.refill(model, shares, self.trial)

    def prune(self, model, shares):
        node = self.refill(model, shares, self.prune)
        if not node.children:
            return node
        largest = max(reversed(node.children.values()), key=lambda child: round(child.counts.sum(), 7))
        as_subtree, raised = self.estimate(node), self.estimate(self.trial(largest, shares))
        if self.estimate(Node(node.counts)) <= min(as_subtree, raised) + 0.1:
            return Node(node.counts)
        return self.prune(largest, shares) if raised <= as_subtree + 0.1 else node

    def predict(self, node, row):
        if node.children:
            label = self.labels(node.split, row[[node.split.column]])[0]
            if np.isnan(label):
                return sum(
                    node.fractions[key] * self.predict(child, row) for key, child in node.children.items()
                )
            if label in node.children:
                return self.predict(node.children[label], row)
        return node.counts / node.counts.sum()


def random_table(seed):
    """Two categorical columns and three numeric ones of few to many values, some with gaps; and weights."""
    random = np.random.default_rng(seed)
    n_rows, n_classes = random.integers(30, 130), random.integers(2, 5)
    X = np.column_stack([random.integers(0, n, n_rows) for n in (3, 6, 4, 12, 40)]).astype(float)
    y = (X[:, 0] + (X[:, 1] > 2) * (X[:, 3] > 5) + (X[:, 4] > 25)).astype(int)
    y = np.where(random.random(n_rows) < 0.25, random.integers(0, n_classes, n_rows), y % n_classes)
    X[random.random(X.shape) < random.choice([0, 0, 0.1, 0.3], 5)] = np.nan
    return X, np.unique(y, return_inverse=True)[1], random.uniform(0.2, 3, n_rows) ** (seed % 2)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize(
    ("variant", "least", "confidence"),
    [
        ("id3", 1, None),
        ("id3", 4, None),
        ("textbook", 3, None),
        ("release-8", 2, None),
        ("release-8", 2, 0.25),
    ],
)
def test_agrees_with_the_obvious_algorithm(seed, variant, least, confidence):
    X, y, weights = random_table(seed)
    model = hb.ID3Classifier() if variant == "id3" else hb.C45Classifier(variant=variant)
    model.set_params(
        categorical_features=[0, 1], min_samples_leaf=least, pruning=confidence and "error-based"
    )
    naive = Naive(X, y, weights, {0, 1}, variant, least, confidence)
    expected = [naive.predict(naive.root, row) for row in X]
    np.testing.assert_allclose(model.fit(X, y, weights).predict_proba(X), expected, atol=1e-9)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize(("variant", "least", "confidence"), [("id3", 2, None), ("release-8", 2, 0.25)])
def test_agrees_on_a_sparse_table_of_many_classes(seed, variant, least, confidence):
    """Columns from nearly empty to nearly full, with zeros between their values, and some with gaps."""
    random = np.random.default_rng(seed)
    X = random.integers(-9, 30, (120, 5)) * (random.random((120, 5)) < [0.05, 0.2, 0.4, 0.7, 0.95]) * 1.0
    y = np.unique((X.sum(axis=1) + random.normal(0, 3, 120)) // 8, return_inverse=True)[1]
    # Gaps would leave the first column one value, and so make it a tick box, which `Naive` does not know.
    X[:, 1:][random.random((120, 4)) < random.choice([0, 0, 0.1, 0.7], 4)] = np.nan
    weights = random.uniform(0.2, 3, 120) ** (seed % 2)
    model = hb.ID3Classifier(min_samples_leaf=least) if variant == "id3" else hb.C45Classifier()
    naive = Naive(X, y, weights, set(), variant, least, confidence)
    expected = [naive.predict(naive.root, row) for row in X]
    for table in (X, scipy.sparse.csr_matrix(X)):
        np.testing.assert_allclose(model.fit(table, y, weights).predict_proba(X), expected, atol=1e-9)
