"""What a boosted model would have said if it had stopped after each round."""

import itertools
from collections.abc import Iterator

import numpy as np

from hornbeam.data.table import Table
from hornbeam.model.ensemble import Combination
from hornbeam.model.model import Model
from hornbeam.serve.predictor import weighted_median


def staged_scores(
    model: Model, table: Table, n_jobs: int | None, offsets: np.ndarray | None = None
) -> Iterator[np.ndarray]:
    """(rows, scores) after each round."""
    ensemble = model.ensemble
    if ensemble.combination is Combination.MEDIAN:
        return _staged_medians(model, table, n_jobs)
    sums = model.predictor.running_sums(table, n_jobs)
    if ensemble.votes:  # The votes so far count as if they were all.
        shares = np.cumsum(ensemble.weights) / ensemble.weights.sum() if ensemble.weights.any() else [1.0]
        return (ensemble.base + votes / share for votes, share in zip(sums, shares, strict=True))
    trees_a_round = len(ensemble.base)
    start = ensemble.base if offsets is None else ensemble.base + offsets
    return (start + added for added in itertools.islice(sums, trees_a_round - 1, None, trees_a_round))


def staged_values(
    model: Model, table: Table, n_jobs: int | None, offsets: np.ndarray | None = None
) -> Iterator[np.ndarray]:
    """(rows, slots) probabilities or numbers after each round."""
    ensemble = model.ensemble
    scores = staged_scores(model, table, n_jobs, offsets)
    if ensemble.votes and ensemble.sharpness != 1 and model.history.coefficients is not None:
        # A few votes are not yet as sure as all. In theory the scores are the sums of their coefficients.
        so_far = np.cumsum(model.history.coefficients[: len(ensemble.trees)])
        sureness = np.minimum(so_far / min(ensemble.weights.sum(), so_far[-1]), 1)
        scores = map(np.multiply, scores, sureness)
    return map(ensemble.link.apply, scores)


def _staged_medians(model: Model, table: Table, n_jobs: int | None) -> Iterator[np.ndarray]:
    ensemble = model.ensemble
    leaves = model.predictor.leaves(table, n_jobs)
    values = np.transpose([tree.values[ends, 0] for tree, ends in zip(ensemble.trees, leaves.T, strict=True)])
    for count in range(1, len(ensemble.trees) + 1):
        yield weighted_median(values[:, :count], ensemble.weights[:count])[:, None]
