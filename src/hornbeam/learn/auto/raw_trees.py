"""Boosted trees, restated on the raw columns."""

import numpy as np

from hornbeam.learn.auto.booster import Rounds
from hornbeam.learn.auto.features import Feature
from hornbeam.model.tree import PAIR, Tree


class RawTests:
    """The test of a raw column that each cut of each feature stands for."""

    def __init__(self, features: list[Feature]) -> None:
        self._features = features
        self._positions = np.array([own.position for own in features])
        self._first_cuts = np.cumsum([0, *(own.n_bins for own in features)])
        self._thresholds = np.concatenate([_thresholds(own) for own in features])
        self._unseen_bins = np.array(
            [0 if own.category_bins is None else own.category_bins[-1] for own in features]
        )
        self._pairs: dict[tuple[int, int], bytes] = {}

    def trees(self, rounds: Rounds, weight: float) -> list[Tree]:
        """With their steps times `weight`. They take over the rounds' arrays."""
        nodes = rounds.nodes
        splits = nodes["n_children"] > 0
        features = nodes["column"].copy()
        cuts = nodes["threshold"].astype(np.intp)
        nodes["column"] = self._positions[features] * splits
        nodes["threshold"] = np.where(splits, self._thresholds[self._first_cuts[features] + cuts], 0)
        listing = np.isnan(nodes["threshold"])
        lists = list(map(self._list, features[listing].tolist(), cuts[listing].tolist()))
        nodes["n_pairs"][listing] = np.array(list(map(len, lists))) // PAIR.itemsize
        nodes["first_pair"] = (nodes["n_pairs"].cumsum(axis=1) - nodes["n_pairs"]) * listing
        nodes["unlisted_branch"] = listing & (self._unseen_bins[features] > cuts)
        pairs = np.frombuffer(bytearray().join(lists), PAIR)
        by_tree = np.split(pairs, nodes["n_pairs"].sum(axis=1).cumsum()[:-1])
        return [
            Tree(own[:size], steps[:size], own_pairs, gains=gains[:size])
            for size, own, steps, gains, own_pairs in zip(
                rounds.sizes.tolist(),
                nodes,
                weight * rounds.steps,
                weight * rounds.gains,
                by_tree,
                strict=True,
            )
        ]

    def _list(self, feature: int, cut: int) -> bytes:
        """The pairs of the categories that do not go where an unseen one does."""
        if (feature, cut) not in self._pairs:
            bins = self._features[feature].category_bins
            assert bins is not None
            goes_right = bins > cut
            listed = np.flatnonzero(goes_right != goes_right[-1])
            pairs = np.empty(len(listed), PAIR)
            pairs["category"] = listed
            pairs["branch"] = not goes_right[-1]
            self._pairs[feature, cut] = pairs.tobytes()
        return self._pairs[feature, cut]


def _thresholds(feature: Feature) -> np.ndarray:
    """By cut: NaN where categories are listed. The last cut parts off the missing values of either kind of column."""
    cuts = feature.edges[:-1] if feature.category_bins is None else np.full(len(feature.edges) - 1, np.nan)
    return np.concatenate([np.full(feature.has_missing, np.nan), cuts, [np.inf]])
