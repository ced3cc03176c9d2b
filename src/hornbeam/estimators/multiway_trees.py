"""Trees that give each category its own branch."""

import warnings
from typing import Any

import numpy as np
from sklearn.exceptions import DataConversionWarning

from hornbeam.data.table import Table
from hornbeam.data.targets import Targets
from hornbeam.estimators.base import Classifier
from hornbeam.estimators.single_tree import SingleTree
from hornbeam.learn.multiway.learner import MultiwayLearner
from hornbeam.parameters import multiway
from hornbeam.parameters.declare import documented


class MultiwayTree(Classifier, SingleTree):
    def _read_training(self, X: Any, y: Any, sample_weight: Any) -> tuple[Table, Targets]:
        table, targets = super()._read_training(X, y, sample_weight)
        if isinstance(y, np.ndarray) and y.shape[1:] == (1,):  # scikit-learn's convention, in its words.
            message = "A column-vector y was passed when a 1d array was expected. Use y.ravel()."
            warnings.warn(message, DataConversionWarning, stacklevel=3)
        return table, targets

    def _learner(self, table: Table, targets: Targets, many: bool) -> MultiwayLearner:
        if (n_outputs := len(targets.outputs.names)) > 1:
            raise ValueError(
                f"{type(self).__name__} predicts one column, but y has {n_outputs}. CARTClassifier takes several."
            )
        return MultiwayLearner(table, targets, self, many)


@documented
class ID3Classifier(multiway.Id3, MultiwayTree):
    """Quinlan's ID3: a branch for each category, or two at a threshold, chosen by information gain."""


@documented
class C45Classifier(multiway.C45, MultiwayTree):
    """Quinlan's C4.5, release 8: gain ratio, fractional rows for missing values, and error-based pruning."""
