"""Parameters of single trees."""

from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY
from typing import Annotated, Any, Literal, Protocol

from hornbeam.parameters import meanings
from hornbeam.parameters.declare import A_DICT, A_LIST, Meaning, having, parameters, real, whole


class FoldSplitter(Protocol):
    def split(self, *arguments: Any, **options: Any) -> Any: ...


Splitter = Annotated[
    Literal["best", "random"], Meaning("Take each column's best threshold, or one drawn at random.")
]
Pruning = Annotated[
    Literal["cv", "cv-1se", "reduced-error", "pre-pruning", "error-based"] | None,
    Meaning(
        'How the tree is cut back. "cv" keeps the size with the least cross-validated error, and "cv-1se" '
        'the smallest within one standard error of that. "reduced-error" prunes by validation rows after '
        'growing, and "pre-pruning" before each split; without such rows, a third is held out. '
        '"error-based" uses the pessimistic estimate of C4.5.'
    ),
]
Folds = Annotated[
    int | FoldSplitter | Iterable[Any],
    Meaning(
        "The folds for pruning by cross-validation, or how many.",
        whole(2),
        having("split", "a splitter"),
        A_LIST,
    ),
]
CvMetric = Annotated[
    Literal["brier", "error"],
    Meaning(
        "What pruning by cross-validation minimises: the squared error of the probabilities, or the share of "
        "mistakes. A cost_matrix overrides it."
    ),
]
Shrinkage = Annotated[
    Literal["cv"] | float,
    Meaning(
        "Draws a leaf's prediction toward those of the nodes above it. A split of n rows moves the "
        "prediction only n / (n + shrinkage) of the way. "
        '"cv" chooses it by cross-validation, for probabilities and Poisson rates.',
        real("[0, inf)"),
    ),
]
Confidence = Annotated[float, Meaning("For error-based pruning: lower prunes more.", real("(0, 0.5]"))]
CostMatrix = Annotated[
    Mapping[tuple[Any, Any], float] | None,
    Meaning(
        "The cost of a mistake, by its (true, predicted) labels; others cost 1. It changes decisions and "
        "pruning, not probabilities.",
        A_DICT,
    ),
]
ShortThresholds = Annotated[
    bool,
    Meaning(
        "Whether a threshold is the shortest decimal between two neighbouring training values. Otherwise it is "
        "their midpoint, or in C4.5 a training value."
    ),
]

MinGain = Annotated[
    float, Meaning("A node stays a leaf if its best split scores below this.", real("[0, inf)"))
]
MinRowsInTwoBranches = Annotated[
    float,
    Meaning(
        "The fewest rows that two branches of a split must have, or their share of all rows.",
        *meanings.LEAF_SIZES,
    ),
]
MinWeightInTwoBranches = Annotated[
    float, Meaning("The least share of all weight that two branches of a split must have.", real("[0, 0.5]"))
]
Variant = Annotated[
    Literal["release-8", "textbook"],
    Meaning("Quinlan's release 8 as Weka's J48 has it, or the plain choice of the greatest gain ratio."),
]
SubtreeRaising = Annotated[
    bool, Meaning("Whether error-based pruning may replace a node by its largest branch.")
]
ManyCategoriesPenalty = Annotated[
    float,
    Meaning(
        "The penalty on a split's gain if its column has more than 64 categories, since these fit noise. "
        "1 keeps id columns out, and 0 turns it off.",
        real("[0, inf)"),
    ),
]


@parameters
class BinaryTreeParameters:
    _: KW_ONLY
    splitter: Splitter = "best"
    max_depth: meanings.MaxDepth = None
    min_samples_split: meanings.MinSamplesSplit = 2
    min_samples_leaf: meanings.MinSamplesLeaf = 1
    min_weight_fraction_leaf: meanings.MinWeightFractionLeaf = 0.0
    max_features: meanings.MaxFeatures = None
    max_leaf_nodes: meanings.MaxLeafNodes = None
    min_impurity_decrease: meanings.MinImpurityDecrease = 0.0
    monotonic_cst: meanings.MonotonicCst = None
    categorical_split: meanings.CategoricalSplit = "subset"
    category_penalty: meanings.CategoryPenalty = 0.0
    max_bins: meanings.MaxBins = None
    short_thresholds: ShortThresholds = False
    ccp_alpha: meanings.CcpAlpha = 0.0
    pruning: Pruning = None
    cv: Folds = 10
    shrinkage: Shrinkage = 0.0
    categorical_features: meanings.CategoricalFeatures = "from_dtype"
    ordered_features: meanings.OrderedFeatures = None
    random_state: meanings.Seed = None
    n_jobs: meanings.Threads = None


@parameters
class DecisionTreeClassifierParameters(BinaryTreeParameters):
    _: KW_ONLY
    criterion: meanings.ClassCriterion = "gini"
    class_weight: meanings.ClassWeight = None
    cv_metric: CvMetric = "brier"
    confidence: Confidence = 0.25
    cost_matrix: CostMatrix = None


@parameters
class DecisionTreeRegressorParameters(BinaryTreeParameters):
    _: KW_ONLY
    criterion: meanings.NumberCriterion = "squared_error"


@parameters
class CARTClassifierParameters(DecisionTreeClassifierParameters):
    _: KW_ONLY
    pruning: Pruning = "cv"
    shrinkage: Shrinkage = "cv"
    short_thresholds: ShortThresholds = True
    category_penalty: meanings.CategoryPenalty = 1.0
    random_state: meanings.Seed = 0


@parameters
class CARTRegressorParameters(DecisionTreeRegressorParameters):
    _: KW_ONLY
    pruning: Pruning = "cv"
    shrinkage: Shrinkage = "cv"
    short_thresholds: ShortThresholds = True
    category_penalty: meanings.CategoryPenalty = 1.0
    random_state: meanings.Seed = 0


@parameters
class MultiwayTreeParameters:
    _: KW_ONLY
    min_gain: MinGain = 0.0
    min_samples_leaf: MinRowsInTwoBranches = 1
    min_weight_fraction_leaf: MinWeightInTwoBranches = 0.0
    max_depth: meanings.MaxDepth = None
    class_weight: meanings.ClassWeight = None
    short_thresholds: ShortThresholds = False
    ccp_alpha: meanings.CcpAlpha = 0.0
    pruning: Pruning = None
    cv: Folds = 10
    cv_metric: CvMetric = "brier"
    shrinkage: Shrinkage = 0.0
    confidence: Confidence = 0.25
    cost_matrix: CostMatrix = None
    categorical_features: meanings.CategoricalFeatures = "from_dtype"
    ordered_features: meanings.OrderedFeatures = None
    random_state: meanings.Seed = 0
    n_jobs: meanings.Threads = None


@parameters
class C45Parameters(MultiwayTreeParameters):
    _: KW_ONLY
    variant: Variant = "release-8"
    subtree_raising: SubtreeRaising = True
    category_penalty: ManyCategoriesPenalty = 1.0
    min_samples_leaf: MinRowsInTwoBranches = 2
    pruning: Pruning = "error-based"
