"""Parameters of ID3 and C4.5."""

from typing import Any

from hornbeam.parameters.common import ClassWeight, Common
from hornbeam.parameters.declare import BOOLEAN, one_of, parameter, parameters, real, redeclared
from hornbeam.parameters.trees import BinaryGrowth, CostComplexity, Decisions, Depth, Pruning


@parameters
class MultiwayGrowth:
    min_gain: float = parameter(
        0.0,
        "A node stays a leaf if its best information gain in bits (for C4.5, gain ratio) is below this.",
        real("[0, inf)"),
    )
    min_samples_leaf: float = redeclared(BinaryGrowth, "min_samples_leaf", 1)
    min_weight_fraction_leaf: float = redeclared(BinaryGrowth, "min_weight_fraction_leaf", 0.0)


@parameters
class Release8:
    variant: str = parameter(
        "release-8",
        "Quinlan's release 8 as Weka's J48 has it, or the plain choice of the greatest gain ratio.",
        one_of("release-8", "textbook"),
    )
    subtree_raising: bool = parameter(
        True, "Whether error-based pruning may replace a node by its largest branch.", BOOLEAN
    )
    category_penalty: float = redeclared(BinaryGrowth, "category_penalty", 1.0)


@parameters
class Id3(Common, Decisions, Pruning, CostComplexity, ClassWeight, Depth, MultiwayGrowth):
    random_state: Any = redeclared(Common, "random_state", 0)


@parameters
class C45(Id3, Release8):
    min_samples_leaf: float = redeclared(MultiwayGrowth, "min_samples_leaf", 2)
    pruning: str | None = redeclared(Pruning, "pruning", "error-based")
