"""Parameters of forests and bagging."""

from typing import Any

from hornbeam.parameters.common import ClassWeight, Common, Verbose, WarmStart
from hornbeam.parameters.declare import (
    BOOLEAN,
    NONE,
    having,
    help_of,
    one_of,
    parameter,
    parameters,
    real,
    redeclared,
    whole,
)
from hornbeam.parameters.trees import BinaryGrowth, ClassCriterion, CostComplexity, Depth, NumberCriterion


@parameters
class TreeCount:
    n_estimators: int = parameter(
        100, "How many trees to grow; in boosting, how many rounds.", whole(1), positional=True
    )


@parameters
class Member:
    estimator: Any = parameter(
        None,
        "The Hornbeam tree to grow many of. None is a binary tree: fully grown in bagging, and in AdaBoost "
        "of depth 1 for classes or 3 for numbers.",
        having("_learner", "a Hornbeam tree"),
        NONE,
        positional=True,
    )


@parameters
class Sampling:
    bootstrap: bool = parameter(True, "Whether each tree's rows are drawn with replacement.", BOOLEAN)
    max_samples: float | None = parameter(
        None,
        "How many rows are drawn for each tree, or their share. None is as many as the table has.",
        whole(1),
        real("(0, inf)", False),
        NONE,
    )
    oob_score: Any = parameter(
        False,
        "Score each row by the trees that never saw it, into oob_score_ and oob_errors_.",
        BOOLEAN,
        having("__call__", "a function of (y, predicted)"),
    )
    oob_importance: bool = parameter(
        False,
        "Measure each column by shuffling it among the rows that a tree never saw, into oob_importances_.",
        BOOLEAN,
    )


@parameters
class Voting:
    voting: str = parameter(
        "soft", "Average the trees' probabilities, or count their votes.", one_of("soft", "hard")
    )


@parameters
class Forest(Common, Verbose, WarmStart, Sampling, CostComplexity, BinaryGrowth, Depth, TreeCount):
    category_penalty: float = redeclared(BinaryGrowth, "category_penalty", 1.0)


@parameters
class ForestClassifier(Voting, ClassWeight, Forest, ClassCriterion):
    max_features: Any = redeclared(BinaryGrowth, "max_features", "sqrt")
    class_weight: Any = redeclared(ClassWeight, "class_weight", None, one_of("balanced_subsample"))


@parameters
class ForestRegressor(Forest, NumberCriterion):
    max_features: Any = redeclared(BinaryGrowth, "max_features", 1.0)


@parameters
class ExtraClassifier(ForestClassifier):
    bootstrap: bool = redeclared(Sampling, "bootstrap", False)


@parameters
class ExtraRegressor(ForestRegressor):
    bootstrap: bool = redeclared(Sampling, "bootstrap", False)


@parameters
class BaggingRegressor(Common, Verbose, WarmStart, Sampling, TreeCount, Member):
    n_estimators: int = redeclared(TreeCount, "n_estimators", 10)
    max_features: float = parameter(
        1.0, help_of(BinaryGrowth, "max_features"), whole(1), real("(0, 1]", False)
    )
    bootstrap_features: bool = parameter(
        False, "Whether each tree's columns are drawn with replacement.", BOOLEAN
    )


@parameters
class BaggingClassifier(Voting, BaggingRegressor):
    pass
