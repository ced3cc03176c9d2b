"""Parameters of single trees."""

from typing import Any

from hornbeam.parameters.common import ClassWeight, Common
from hornbeam.parameters.declare import (
    A_DICT,
    A_LIST,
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


@parameters
class Depth:
    max_depth: int | None = parameter(None, "The most splits from the root to a leaf.", whole(1), NONE)


@parameters
class BinaryGrowth:
    min_samples_split: float = parameter(
        2,
        "The fewest rows that a node needs to be split, or their share of all rows.",
        whole(2),
        real("(0, 1]", False),
    )
    min_samples_leaf: float = parameter(
        1,
        "The fewest rows in a leaf, or their share of all rows. ID3 and C4.5 ask this of two branches of a split.",
        whole(1),
        real("(0, 1)", False),
    )
    min_weight_fraction_leaf: float = parameter(
        0.0,
        "The least share of all weight in a leaf. ID3 and C4.5 ask this of two branches of a split.",
        real("[0, 0.5]"),
    )
    max_features: Any = parameter(
        None,
        "How many columns are drawn for each split (in bagging, for each tree), or their share. None is all.",
        whole(1),
        real("(0, 1]", False),
        one_of("sqrt", "log2"),
        NONE,
    )
    max_leaf_nodes: int | None = parameter(
        None, "The most leaves. If set, the split with the greatest gain is always made next.", whole(2), NONE
    )
    min_impurity_decrease: float = parameter(
        0.0, "The least that a split must lower the tree's weighted impurity.", real("[0, inf)")
    )
    monotonic_cst: Any = parameter(
        None,
        "For each column, or by name: 1 if the prediction may only rise with it, -1 if only fall, or 0.",
        A_DICT,
        A_LIST,
        NONE,
    )
    categorical_split: str = parameter(
        "subset",
        "Split categories into the best two subsets, or one against the rest.",
        one_of("subset", "one_vs_rest"),
    )
    category_penalty: float = parameter(
        0.0,
        "At 1, a split of categories is charged the gain that noise in as many categories would give, so ids "
        "are not used. 0 turns that off. C4.5 charges only columns of more than 64 categories.",
        real("[0, inf)"),
    )
    max_bins: int | None = parameter(
        None,
        "Group each column of numbers into at most this many bins, and cut only between them. None is exact.",
        whole(2),
        NONE,
    )


@parameters
class Splitter:
    splitter: str = parameter(
        "best", "Take each column's best threshold, or one drawn at random.", one_of("best", "random")
    )


@parameters
class ClassCriterion:
    criterion: str = parameter(
        "gini", "The measure of impurity by which splits are chosen.", one_of("gini", "entropy", "log_loss")
    )


@parameters
class NumberCriterion:
    criterion: str = parameter(
        "squared_error",
        help_of(ClassCriterion, "criterion"),
        one_of("squared_error", "absolute_error", "poisson"),
    )


@parameters
class CostComplexity:
    ccp_alpha: float = parameter(
        0.0,
        "Prune every branch that removes less weighted impurity than this for each leaf it adds.",
        real("[0, inf]"),
    )


@parameters
class Pruning:
    pruning: str | None = parameter(
        None,
        "How the grown tree is cut back: to the least cross-validated error, to within one standard error of "
        "it, by a held-out third of the rows, or by C4.5's pessimistic estimate.",
        one_of("cv", "cv-1se", "reduced-error", "error-based"),
        NONE,
    )
    cv: Any = parameter(
        10,
        "The folds for pruning by cross-validation, or how many.",
        whole(2),
        having("split", "a splitter"),
        A_LIST,
    )


@parameters
class Decisions:
    confidence: float = parameter(0.25, "For error-based pruning: lower prunes more.", real("(0, 0.5]"))
    cost_matrix: Any = parameter(
        None,
        "The cost of a mistake, by its (true, predicted) labels; others cost 1. It changes decisions and "
        "pruning, not probabilities.",
        A_DICT,
        NONE,
    )


@parameters
class TreeClassifier(
    Common, Decisions, Pruning, CostComplexity, ClassWeight, BinaryGrowth, Depth, Splitter, ClassCriterion
):
    pass


@parameters
class TreeRegressor(Common, Pruning, CostComplexity, BinaryGrowth, Depth, Splitter, NumberCriterion):
    pass


@parameters
class CartClassifier(TreeClassifier):
    pruning: str | None = redeclared(Pruning, "pruning", "cv")
    category_penalty: float = redeclared(BinaryGrowth, "category_penalty", 1.0)
    random_state: Any = redeclared(Common, "random_state", 0)


@parameters
class CartRegressor(TreeRegressor):
    pruning: str | None = redeclared(Pruning, "pruning", "cv")
    category_penalty: float = redeclared(BinaryGrowth, "category_penalty", 1.0)
    random_state: Any = redeclared(Common, "random_state", 0)
