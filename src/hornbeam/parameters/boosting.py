"""Parameters of gradient boosting."""

from collections.abc import Callable, Iterable, Sequence, Sized
from dataclasses import KW_ONLY
from typing import Annotated, Any, Literal, cast

from hornbeam.parameters import meanings
from hornbeam.parameters.declare import A_LIST, Allowed, Meaning, parameters, real, whole

_A_FUNCTION = Allowed("a function", callable)
_SHARE = real("(0, 1)")


def _are_rising_shares(value: Any) -> bool:
    if not (A_LIST.accepts(value) and isinstance(value, Sized)):
        return False
    shares = list(cast(Iterable[float], value))
    return bool(shares) and all(map(_SHARE.accepts, shares)) and shares == sorted(set(shares))


RoundCount = Annotated[int, Meaning("How many rounds of trees to grow.", whole(1))]
LeafRows = Annotated[
    float | Literal["auto"],
    Meaning(
        'The fewest rows in a leaf, or their share of all rows. "auto" is 20, and less on a table of under 200 '
        "rows, or 100 under log loss.",
        *meanings.LEAF_SIZES,
    ),
]
HistogramBins = Annotated[int | None, Meaning(meanings.BINS_HELP, whole(2, 2**16 - 2))]
L2Regularization = Annotated[
    float,
    Meaning(
        "Shrinks the steps of small leaves. It is added to a leaf's sum of hessians, which for squared error is "
        "its number of rows.",
        real("[0, inf)"),
    ),
]
L1Regularization = Annotated[
    float,
    Meaning(
        "Moves a leaf's sum of gradients this far toward zero, so that weak leaves add nothing.",
        real("[0, inf)"),
    ),
]
MinChildWeight = Annotated[float, Meaning("The least sum of hessians in a leaf.", real("[0, inf)"))]
MinSplitGain = Annotated[float, Meaning("A split must gain more than this.", real("[0, inf)"))]
MaxFeaturesPerTree = Annotated[
    float | Literal["sqrt", "log2"] | None,
    Meaning(
        "How many columns are drawn for each tree, or their share. max_features then draws among those.",
        whole(1),
        real("(0, 1]", False),
    ),
]
InteractionCst = Annotated[
    Literal["pairwise", "no_interactions"] | Sequence[Iterable[int | str]] | None,
    Meaning(
        "Sets of columns, by name or position. The columns on the way to a leaf all come from one set. "
        "Columns that are not listed form one more set.",
        Allowed("a list of lists", lambda value: isinstance(value, list | tuple)),
    ),
]
Subsample = Annotated[float, Meaning("The share of the rows drawn for each round.", real("(0, 1]"))]
EarlyStopping = Annotated[
    bool, Meaning("Stop when the metric on held-out rows stops improving, and keep the trees up to its best.")
]
ValidationFraction = Annotated[
    float,
    Meaning(
        "The share of rows held out for early stopping, unless validation rows are given.", real("(0, 1)")
    ),
]
Patience = Annotated[
    int, Meaning("Early stopping ends the fit after this many rounds without an improvement.", whole(1))
]
Tolerance = Annotated[
    float,
    Meaning("The least improvement that early stopping counts, as a share of the metric.", real("[0, inf)")),
]

_LOSS = Meaning("The loss to minimise. A function is (y, raw_score) -> (gradient, hessian).", _A_FUNCTION)
LossFunction = Callable[[Any, Any], tuple[Any, Any]]
ClassLoss = Annotated[Literal["log_loss"] | LossFunction, _LOSS]
NumberLossName = Literal[
    "squared_error", "absolute_error", "huber", "quantile", "poisson", "gamma", "tweedie"
]
NumberLoss = Annotated[NumberLossName | LossFunction, _LOSS]

_METRIC = Meaning(
    "What is measured on the validation rows, and watched by early stopping. None is the loss. A function of "
    "(y, prediction) returns a number for which lower is better, or (name, number, higher_is_better).",
    _A_FUNCTION,
)
MetricFunction = Callable[..., float | tuple[str, float, bool]]
ClassMetric = Annotated[
    Literal["auc", "average_precision", "accuracy", "log_loss"] | MetricFunction | None, _METRIC
]
NumberMetric = Annotated[Literal["mae", "rmse", NumberLossName] | MetricFunction | None, _METRIC]
TweediePower = Annotated[
    float,
    Meaning("For the Tweedie loss: from near 1, like Poisson's, to near 2, like gamma.", real("(1, 2)")),
]
Alpha = Annotated[
    float,
    Meaning(
        "For the quantile loss, the quantile to predict. For Huber's, the quantile of the errors beyond which "
        "they count linearly.",
        real("(0, 1)"),
    ),
]
Quantile = Annotated[
    float | Sequence[float] | None,
    Meaning(
        "For the quantile loss, the quantile to predict, or several, which never cross. It overrides alpha.",
        _SHARE,
        Allowed(
            "a rising list of such numbers",
            _are_rising_shares,
            lambda text: list(map(float, text.split(","))),
        ),
    ),
]


@parameters
class BoostingParameters:
    n_estimators: RoundCount = 100
    _: KW_ONLY
    learning_rate: meanings.LearningRate = 0.1
    max_depth: meanings.MaxDepth = None
    max_leaf_nodes: meanings.MaxLeafNodes = 31
    min_samples_leaf: LeafRows = "auto"
    min_child_weight: MinChildWeight = 0.0
    min_split_gain: MinSplitGain = 0.0
    max_features: meanings.MaxFeatures = 1.0
    max_features_per_tree: MaxFeaturesPerTree = 1.0
    monotonic_cst: meanings.MonotonicCst = None
    interaction_cst: InteractionCst = None
    max_bins: HistogramBins = 255
    l1_regularization: L1Regularization = 0.0
    l2_regularization: L2Regularization = 0.0
    subsample: Subsample = 1.0
    early_stopping: EarlyStopping = False
    validation_fraction: ValidationFraction = 0.1
    n_iter_no_change: Patience = 10
    tol: Tolerance = 1e-7
    warm_start: meanings.WarmStart = False
    verbose: meanings.Verbose = 0
    categorical_features: meanings.CategoricalFeatures = "from_dtype"
    ordered_features: meanings.OrderedFeatures = None
    random_state: meanings.Seed = None
    n_jobs: meanings.Threads = None


@parameters
class BoostingClassifierParameters(BoostingParameters):
    _: KW_ONLY
    loss: ClassLoss = "log_loss"
    eval_metric: ClassMetric = None
    class_weight: meanings.ClassWeight = None


@parameters
class BoostingRegressorParameters(BoostingParameters):
    _: KW_ONLY
    loss: NumberLoss = "squared_error"
    alpha: Alpha = 0.9
    quantile: Quantile = None
    tweedie_power: TweediePower = 1.5
    eval_metric: NumberMetric = None
