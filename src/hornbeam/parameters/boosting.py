"""Parameters of AdaBoost and gradient boosting."""

from typing import Any

from hornbeam.parameters.common import ClassWeight, Common, Verbose, WarmStart
from hornbeam.parameters.declare import (
    BOOLEAN,
    NONE,
    help_of,
    one_of,
    parameter,
    parameters,
    real,
    redeclared,
    whole,
)
from hornbeam.parameters.forests import Member, TreeCount
from hornbeam.parameters.trees import BinaryGrowth, Depth


@parameters
class LearningRate:
    learning_rate: float = parameter(
        0.1, "Scales each tree's contribution. Lower rates need more rounds.", real("(0, inf)")
    )


@parameters
class AdaClassifier(Common, Verbose, LearningRate, TreeCount, Member):
    n_estimators: int = redeclared(TreeCount, "n_estimators", 50)
    learning_rate: float = redeclared(LearningRate, "learning_rate", 1.0)


@parameters
class AdaRegressor(AdaClassifier):
    loss: str = parameter(
        "linear",
        "The loss to minimise. In AdaBoost, how a row's error, as a share of the largest, becomes its loss.",
        one_of("linear", "square", "exponential"),
    )


@parameters
class EarlyStopping:
    early_stopping: bool = parameter(
        False,
        "Stop when the loss on held-out rows stops falling, and keep the trees up to its least.",
        BOOLEAN,
    )
    validation_fraction: float = parameter(
        0.1,
        "The share of rows held out for early stopping, unless validation rows are given.",
        real("(0, 1)"),
    )
    n_iter_no_change: int = parameter(
        10, "Early stopping ends the fit after this many rounds without a fall in the loss.", whole(1)
    )
    tol: float = parameter(
        1e-7, "The least fall that early stopping counts, as a share of the loss.", real("[0, inf)")
    )


@parameters
class Gradient(Common, Verbose, WarmStart, EarlyStopping, Depth, LearningRate, TreeCount):
    max_leaf_nodes: int | None = redeclared(BinaryGrowth, "max_leaf_nodes", 31)
    min_samples_leaf: float = redeclared(BinaryGrowth, "min_samples_leaf", 20)
    max_features: Any = redeclared(BinaryGrowth, "max_features", 1.0)
    monotonic_cst: Any = redeclared(BinaryGrowth, "monotonic_cst", None)
    max_bins: int | None = parameter(255, help_of(BinaryGrowth, "max_bins"), whole(2, 2**16 - 2), NONE)
    l2_regularization: float = parameter(
        0.0,
        "Shrinks the steps of small leaves. It is added to a leaf's sum of hessians, which for squared error is "
        "its number of rows.",
        real("[0, inf)"),
    )
    subsample: float = parameter(1.0, "The share of the rows drawn for each round.", real("(0, 1]"))


@parameters
class GradientClassifier(ClassWeight, Gradient):
    loss: str = parameter("log_loss", help_of(AdaRegressor, "loss"), one_of("log_loss"))


@parameters
class GradientRegressor(Gradient):
    loss: str = parameter(
        "squared_error",
        help_of(AdaRegressor, "loss"),
        one_of("squared_error", "absolute_error", "huber", "quantile", "poisson"),
    )
    alpha: float = parameter(
        0.9,
        "For the quantile loss, the quantile to predict. For Huber's, the quantile of the errors beyond which "
        "they count linearly.",
        real("(0, 1)"),
    )
    quantile: float | None = parameter(
        None, "For the quantile loss, the quantile to predict. It overrides alpha.", real("(0, 1)"), NONE
    )
