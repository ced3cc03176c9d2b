"""Parameters of trees that are searched for within a number of leaves."""

from dataclasses import KW_ONLY
from typing import Annotated, Literal

from hornbeam.parameters import meanings, trees
from hornbeam.parameters.declare import Meaning, parameters, whole

Leaves = Annotated[int, Meaning("The most leaves.", whole(2, 256))]
Pruning = Annotated[
    Literal["cv", "cv-1se"] | None,
    Meaning(
        "Cross-validation decides how far to trust looking ahead, and cuts the tree back where fewer leaves "
        'are clearly better. "cv-1se" takes the smallest tree within a standard error of the least error. '
        "None gives the least training loss."
    ),
]


@parameters
class SmallTreeParameters:
    max_leaf_nodes: Leaves = 8
    _: KW_ONLY
    max_depth: meanings.MaxDepth = None
    min_samples_leaf: meanings.MinSamplesLeaf = 1
    min_weight_fraction_leaf: meanings.MinWeightFractionLeaf = 0.0
    monotonic_cst: meanings.MonotonicCst = None
    max_bins: meanings.MaxBins = None
    short_thresholds: trees.ShortThresholds = True
    ccp_alpha: meanings.CcpAlpha = 0.0
    pruning: Pruning = "cv"
    cv: trees.Folds = 5
    shrinkage: trees.Shrinkage = "cv"
    categorical_features: meanings.CategoricalFeatures = "from_dtype"
    ordered_features: meanings.OrderedFeatures = None
    random_state: meanings.Seed = 0
    n_jobs: meanings.Threads = None


@parameters
class SmallTreeClassifierParameters(SmallTreeParameters):
    _: KW_ONLY
    criterion: meanings.ClassCriterion = "gini"
    class_weight: meanings.ClassWeight = None
    cv_metric: trees.CvMetric = "brier"
    cost_matrix: trees.CostMatrix = None


@parameters
class SmallTreeRegressorParameters(SmallTreeParameters):
    _: KW_ONLY
    criterion: meanings.NumberCriterion = "squared_error"
