"""Parameters of AdaBoost."""

from dataclasses import KW_ONLY
from typing import Annotated, Any, Literal

from hornbeam.parameters import meanings
from hornbeam.parameters.declare import Meaning, parameters

BoostedTree = Annotated[
    Any | None,
    Meaning(
        "The tree to grow many of. None is a binary tree, of depth 1 for classes or 3 for numbers.",
        meanings.A_TREE,
    ),
]
ErrorLoss = Annotated[
    Literal["linear", "square", "exponential"],
    Meaning("How a row's error, as a share of the largest, becomes its loss."),
]


@parameters
class AdaBoostParameters:
    estimator: BoostedTree = None
    n_estimators: meanings.TreeCount = 50
    _: KW_ONLY
    learning_rate: meanings.LearningRate = 1.0
    verbose: meanings.Verbose = 0
    categorical_features: meanings.CategoricalFeatures = "from_dtype"
    ordered_features: meanings.OrderedFeatures = None
    random_state: meanings.Seed = None
    n_jobs: meanings.Threads = None


@parameters
class AdaBoostRegressorParameters(AdaBoostParameters):
    _: KW_ONLY
    loss: ErrorLoss = "linear"
