"""The type, help and allowed values of each parameter that more than one family of models has."""

import math
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal, Protocol

from hornbeam.parameters.declare import A_DICT, A_LIST, Meaning, having, real, whole

MAX_TREES = 1_000_000


class RandomState(Protocol):
    def randint(self, low: Any, /) -> Any: ...


CategoricalFeatures = Annotated[
    Literal["from_dtype"] | Iterable[str | int | bool] | None,
    Meaning(
        "Columns to treat as categories, by name or position, besides those of text or category type.", A_LIST
    ),
]
OrderedFeatures = Annotated[
    Mapping[Any, Iterable[Any]] | None,
    Meaning("Columns of ordered categories, each with its values from lowest to highest.", A_DICT),
]
Seed = Annotated[
    int | RandomState | None,
    Meaning(
        "The seed of whatever is drawn at random.", whole(0, 2**63 - 1), having("randint", "a RandomState")
    ),
]
Threads = Annotated[
    int | None,
    Meaning(
        "Threads to use. None or -1 is every core that the process may use. It does not change the result.",
        whole(1),
        whole(-math.inf, -1)._replace(words="a negative integer"),
    ),
]
Verbose = Annotated[
    int | bool,
    Meaning("Above 0, always show a progress bar. Otherwise only long fits on a terminal do.", whole(0)),
]
WarmStart = Annotated[bool, Meaning("Keep the fitted trees, and add more up to n_estimators.")]

WEIGHTS_BY_LABEL = Meaning(
    'A weight for each label, or "balanced" to give all classes the same total weight.', A_DICT, A_LIST
)
LabelWeights = Mapping[Any, float] | list[dict[Any, float]]
ClassWeight = Annotated[Literal["balanced"] | LabelWeights | None, WEIGHTS_BY_LABEL]

TreeCount = Annotated[int, Meaning("How many trees to grow.", whole(1, MAX_TREES))]
LearningRate = Annotated[
    float, Meaning("Scales each tree's contribution. Lower rates need more rounds.", real("(0, inf)"))
]
A_TREE = having("get_n_leaves", "a Hornbeam tree")

_CRITERION = Meaning("The measure of impurity by which splits are chosen.")
ClassCriterion = Annotated[Literal["gini", "entropy", "log_loss"], _CRITERION]
NumberCriterion = Annotated[Literal["squared_error", "absolute_error", "poisson"], _CRITERION]

MaxDepth = Annotated[int | None, Meaning("The most splits from the root to a leaf.", whole(1))]
MinSamplesSplit = Annotated[
    float,
    Meaning(
        "The fewest rows that a node needs to be split, or their share of all rows.",
        whole(2),
        real("(0, 1]", False),
    ),
]
LEAF_SIZES = whole(1), real("(0, 1)", False)
MinSamplesLeaf = Annotated[
    float, Meaning("The fewest rows in a leaf, or their share of all rows.", *LEAF_SIZES)
]
MinWeightFractionLeaf = Annotated[
    float, Meaning("The least share of all weight in a leaf.", real("[0, 0.5]"))
]
MaxFeatures = Annotated[
    float | Literal["sqrt", "log2"] | None,
    Meaning(
        "How many columns are drawn for each split, or their share. None is all.",
        whole(1),
        real("(0, 1]", False),
    ),
]
MaxLeafNodes = Annotated[
    int | None,
    Meaning("The most leaves. If set, the split with the greatest gain is always made next.", whole(2)),
]
MinImpurityDecrease = Annotated[
    float, Meaning("The least that a split must lower the tree's weighted impurity.", real("[0, inf)"))
]
MonotonicCst = Annotated[
    Mapping[Any, int] | Iterable[int] | None,
    Meaning(
        "For each column, or by name: 1 if the prediction may only rise with it, -1 if only fall, or 0.",
        A_DICT,
        A_LIST,
    ),
]
CategoricalSplit = Annotated[
    Literal["subset", "one_vs_rest"],
    Meaning("Split categories into the best two subsets, or one against the rest."),
]
CategoryPenalty = Annotated[
    float,
    Meaning(
        "The penalty on a split's gain for each category of its column, since many categories fit noise. "
        "1 keeps id columns out, and 0 turns it off.",
        real("[0, inf)"),
    ),
]
BINS_HELP = (
    "Group each column of numbers into at most this many bins, and cut only between them. None is exact."
)
MaxBins = Annotated[int | None, Meaning(BINS_HELP, whole(2))]
CcpAlpha = Annotated[
    float,
    Meaning(
        "Prune every branch that removes less weighted impurity than this for each leaf it adds.",
        real("[0, inf]"),
    ),
]
