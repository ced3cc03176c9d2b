"""Parameters of AdaBoost and gradient boosting."""

from typing import Any

from hornbeam.parameters.common import ClassWeight, Common, Verbose, WarmStart
from hornbeam.parameters.declare import BOOLEAN, NONE, one_of, parameter, parameters, real, redeclared, whole
from hornbeam.parameters.forests import Member, TreeCount
from hornbeam.parameters.trees import BinaryGrowth, Depth


@parameters
class LearningRate:
    learning_rate: float = parameter(0.1, "What each tree's say is multiplied by.", real("(0, inf)"))


@parameters
class AdaClassifier(Common, Verbose, LearningRate, TreeCount, Member):
    n_estimators: int = redeclared(TreeCount, "n_estimators", 50)
    learning_rate: float = redeclared(LearningRate, "learning_rate", 1.0)


@parameters
class AdaRegressor(AdaClassifier):
    loss: str = parameter(
        "linear",
        "How a row's error, as a share of the largest, becomes its loss.",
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
        0.1, "The share of rows held out for that, unless fit gets X_val and y_val.", real("(0, 1)")
    )
    n_iter_no_change: int = parameter(10, "How many rounds may pass without a fall.", whole(1))
    tol: float = parameter(1e-7, "The least fall that counts, as a share of the loss.", real("[0, inf)"))


@parameters
class Gradient(Common, Verbose, WarmStart, EarlyStopping, Depth, LearningRate, TreeCount):
    max_leaf_nodes: int | None = redeclared(BinaryGrowth, "max_leaf_nodes", 31)
    min_samples_leaf: float = redeclared(BinaryGrowth, "min_samples_leaf", 20)
    max_features: Any = redeclared(BinaryGrowth, "max_features", 1.0)
    monotonic_cst: Any = redeclared(BinaryGrowth, "monotonic_cst", None)
    max_bins: int | None = parameter(
        255, "Cut each number column only between this many bins. None is exact.", whole(2, 2**16 - 2), NONE
    )
    l2_regularization: float = parameter(
        0.0,
        "Shrinks small leaves: it is added to a leaf's curvature, where a row of squared error has 1.",
        real("[0, inf)"),
    )
    subsample: float = parameter(1.0, "The share of the rows drawn for each round.", real("(0, 1]"))


@parameters
class GradientClassifier(ClassWeight, Gradient):
    loss: str = parameter("log_loss", "The loss to lower.", one_of("log_loss"))


@parameters
class GradientRegressor(Gradient):
    loss: str = parameter(
        "squared_error",
        "The loss to lower.",
        one_of("squared_error", "absolute_error", "huber", "quantile", "poisson"),
    )
    alpha: float = parameter(
        0.9,
        "The quantile to predict, or that of the errors at which Huber's loss turns absolute.",
        real("(0, 1)"),
    )
    quantile: float | None = parameter(
        None, "The quantile to predict, in place of alpha.", real("(0, 1)"), NONE
    )
