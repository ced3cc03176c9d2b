"""Parameters of forests and bagging."""

from collections.abc import Callable
from dataclasses import KW_ONLY
from typing import Annotated, Any, Literal

from hornbeam.parameters import meanings
from hornbeam.parameters.declare import Meaning, having, parameters, real, whole

Bootstrap = Annotated[bool, Meaning("Whether each tree's rows are drawn with replacement.")]
MaxSamples = Annotated[
    float | None,
    Meaning(
        "How many rows are drawn for each tree, or their share. None is as many as the table has.",
        whole(1),
        real("(0, inf)", False),
    ),
]
OobScore = Annotated[
    bool | Callable[[Any, Any], float],
    Meaning(
        "Score each row by the trees that never saw it, into oob_score_ and oob_errors_.",
        having("__call__", "a function of (y, predicted)"),
    ),
]
OobImportance = Annotated[
    bool,
    Meaning(
        "Measure each column by shuffling it among the rows that a tree never saw, into oob_importances_."
    ),
]
Voting = Annotated[
    Literal["soft", "hard"], Meaning("Average the trees' probabilities, or count their votes.")
]
ForestClassWeight = Annotated[
    Literal["balanced_subsample", "balanced"] | meanings.LabelWeights | None, meanings.WEIGHTS_BY_LABEL
]
BaggedTree = Annotated[
    Any | None, Meaning("The tree to grow many of. None is a fully grown binary tree.", meanings.A_TREE)
]
ColumnsPerTree = Annotated[
    float,
    Meaning("How many columns are drawn for each tree, or their share.", whole(1), real("(0, 1]", False)),
]
BootstrapFeatures = Annotated[bool, Meaning("Whether each tree's columns are drawn with replacement.")]


@parameters
class ForestParameters:
    n_estimators: meanings.TreeCount = 100
    _: KW_ONLY
    max_depth: meanings.MaxDepth = None
    min_samples_split: meanings.MinSamplesSplit = 2
    min_samples_leaf: meanings.MinSamplesLeaf = 1
    min_weight_fraction_leaf: meanings.MinWeightFractionLeaf = 0.0
    max_features: meanings.MaxFeatures = 1.0
    max_leaf_nodes: meanings.MaxLeafNodes = None
    min_impurity_decrease: meanings.MinImpurityDecrease = 0.0
    monotonic_cst: meanings.MonotonicCst = None
    categorical_split: meanings.CategoricalSplit = "subset"
    category_penalty: meanings.CategoryPenalty = 1.0
    max_bins: meanings.MaxBins = None
    ccp_alpha: meanings.CcpAlpha = 0.0
    bootstrap: Bootstrap = True
    max_samples: MaxSamples = None
    oob_score: OobScore = False
    oob_importance: OobImportance = False
    warm_start: meanings.WarmStart = False
    verbose: meanings.Verbose = 0
    categorical_features: meanings.CategoricalFeatures = "from_dtype"
    ordered_features: meanings.OrderedFeatures = None
    random_state: meanings.Seed = None
    n_jobs: meanings.Threads = None


@parameters
class ForestClassifierParameters(ForestParameters):
    _: KW_ONLY
    criterion: meanings.ClassCriterion = "gini"
    max_features: meanings.MaxFeatures = "sqrt"
    class_weight: ForestClassWeight = None
    voting: Voting = "soft"


@parameters
class ForestRegressorParameters(ForestParameters):
    _: KW_ONLY
    criterion: meanings.NumberCriterion = "squared_error"


@parameters
class ExtraTreesClassifierParameters(ForestClassifierParameters):
    _: KW_ONLY
    bootstrap: Bootstrap = False


@parameters
class ExtraTreesRegressorParameters(ForestRegressorParameters):
    _: KW_ONLY
    bootstrap: Bootstrap = False


@parameters
class BaggingParameters:
    estimator: BaggedTree = None
    n_estimators: meanings.TreeCount = 10
    _: KW_ONLY
    max_samples: MaxSamples = None
    max_features: ColumnsPerTree = 1.0
    bootstrap: Bootstrap = True
    bootstrap_features: BootstrapFeatures = False
    oob_score: OobScore = False
    oob_importance: OobImportance = False
    warm_start: meanings.WarmStart = False
    verbose: meanings.Verbose = 0
    categorical_features: meanings.CategoricalFeatures = "from_dtype"
    ordered_features: meanings.OrderedFeatures = None
    random_state: meanings.Seed = None
    n_jobs: meanings.Threads = None


@parameters
class BaggingClassifierParameters(BaggingParameters):
    _: KW_ONLY
    voting: Voting = "soft"
