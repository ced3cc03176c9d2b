"""Trees that give each category its own branch."""

from hornbeam.estimators.base import Classifier
from hornbeam.estimators.docstrings import documented
from hornbeam.estimators.single_tree import SingleTree
from hornbeam.learn.settings import MultiwaySettings
from hornbeam.parameters import trees


class MultiwayTree(SingleTree, Classifier):
    _takes_several_outputs = False

    def _settings(self) -> MultiwaySettings:
        return self._fill(MultiwaySettings)


@documented
class ID3Classifier(trees.MultiwayTreeParameters, MultiwayTree):
    """Quinlan's ID3: a branch for each category, or two at a threshold, chosen by information gain.

    Examples
    --------
    >>> penguins = hb.read_table("examples/penguins.csv")
    >>> X, y = penguins.drop("species"), penguins["species"]
    >>> model = hb.ID3Classifier(max_depth=2).fit(X, y)
    >>> print(model.trace(X, y))
    """


@documented
class C45Classifier(trees.C45Parameters, MultiwayTree):
    """Quinlan's C4.5, release 8: gain ratio, fractional rows for missing values, and error-based pruning.

    Examples
    --------
    >>> penguins = hb.read_table("examples/penguins.csv")
    >>> X, y = penguins.drop("species"), penguins["species"]
    >>> model = hb.C45Classifier().fit(X, y)
    >>> print(model.to_text())
    """
