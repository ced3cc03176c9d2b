"""Boosted trees, restated on the raw columns."""

import numpy as np

from hornbeam.learn.auto.booster import Rounds
from hornbeam.learn.auto.features import Feature
from hornbeam.model.tree import PAIR, Tree
from hornbeam.runtime.arrays import copy_records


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
        """With their steps times `weight`."""
        return [
            self._tree(copy_records(nodes[:size]), weight * steps[:size], weight * gains[:size])
            for size, nodes, steps, gains in zip(*rounds, strict=True)
        ]

    def _tree(self, nodes: np.ndarray, steps: np.ndarray, gains: np.ndarray) -> Tree:
        splits = np.flatnonzero(nodes["n_children"])
        features = nodes["column"][splits]
        cuts = nodes["threshold"][splits].astype(np.intp)
        thresholds = self._thresholds[self._first_cuts[features] + cuts]
        nodes["column"][splits] = self._positions[features]
        nodes["threshold"][splits] = thresholds
        if not (listing := np.isnan(thresholds)).any():
            return Tree(nodes, steps, np.empty(0, PAIR), gains=gains)
        splits, features, cuts = splits[listing], features[listing], cuts[listing]
        lists = list(map(self._list, features.tolist(), cuts.tolist()))
        sizes = np.array(list(map(len, lists))) // PAIR.itemsize
        nodes["n_pairs"][splits] = sizes
        nodes["first_pair"][splits] = sizes.cumsum() - sizes
        nodes["unlisted_slot"][splits] = self._unseen_bins[features] > cuts
        return Tree(nodes, steps, np.frombuffer(bytearray().join(lists), PAIR), gains=gains)

    def _list(self, feature: int, cut: int) -> bytes:
        """The pairs of the categories that do not go where an unseen one does."""
        if (feature, cut) not in self._pairs:
            bins = self._features[feature].category_bins
            assert bins is not None
            goes_right = bins > cut
            listed = np.flatnonzero(goes_right != goes_right[-1])
            self._pairs[feature, cut] = np.rec.fromarrays([listed, goes_right[listed]], PAIR).tobytes()
        return self._pairs[feature, cut]


def _thresholds(feature: Feature) -> np.ndarray:
    """By cut: NaN where categories are listed. The last cut parts off the missing values of either kind of column."""
    cuts = feature.edges[:-1] if feature.category_bins is None else np.full(len(feature.edges) - 1, np.nan)
    return np.concatenate([np.full(feature.has_missing, np.nan), cuts, [np.inf]])
