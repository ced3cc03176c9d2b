"""The penalty that keeps a column of many categories from winning by chance, for every learner.

Each category that a split treats on its own fits some noise, and so gains a little even if the column says
nothing about the target. That chance gain is subtracted from the split's, so a column of ids gains nothing.
"""

import math

from hornbeam.runtime.jit import inline

_BITS_A_NAT = 1 / math.log(2)


@inline
def subset_penalty(n_categories: int, chance_gain: float) -> float:
    """For a split in two. Two categories make the sides, and each other one is free to choose between them.

    `chance_gain` is what one free parameter gains from noise: about one row's part of the node's loss.
    """
    return max(n_categories - 2, 0) * chance_gain


@inline
def branch_penalty(n_classes: int, rows_per_weight: float, information: float) -> float:
    """For one branch of a split that has a branch for each category, in bits times weight.

    Each of its free class proportions gains a nat from noise (Akaike), but it cannot gain more than the
    `information` that its rows held before the split.
    """
    return min((n_classes - 1) * _BITS_A_NAT / rows_per_weight, information)
