"""Parameters of gradient boosting."""

from dataclasses import KW_ONLY
from typing import Annotated, Literal

from hornbeam.parameters import meanings
from hornbeam.parameters.declare import Meaning, parameters, real, whole

RoundCount = Annotated[int, Meaning("How many rounds of trees to grow.", whole(1))]
HistogramBins = Annotated[int | None, Meaning(meanings.BINS_HELP, whole(2, 2**16 - 2))]
L2Regularization = Annotated[
    float,
    Meaning(
        "Shrinks the steps of small leaves. It is added to a leaf's sum of hessians, which for squared error is "
        "its number of rows.",
        real("[0, inf)"),
    ),
]
Subsample = Annotated[float, Meaning("The share of the rows drawn for each round.", real("(0, 1]"))]
EarlyStopping = Annotated[
    bool, Meaning("Stop when the loss on held-out rows stops falling, and keep the trees up to its least.")
]
ValidationFraction = Annotated[
    float,
    Meaning(
        "The share of rows held out for early stopping, unless validation rows are given.", real("(0, 1)")
    ),
]
Patience = Annotated[
    int, Meaning("Early stopping ends the fit after this many rounds without a fall in the loss.", whole(1))
]
Tolerance = Annotated[
    float, Meaning("The least fall that early stopping counts, as a share of the loss.", real("[0, inf)"))
]

_LOSS = Meaning("The loss to minimise.")
ClassLoss = Annotated[Literal["log_loss"], _LOSS]
NumberLoss = Annotated[Literal["squared_error", "absolute_error", "huber", "quantile", "poisson"], _LOSS]
Alpha = Annotated[
    float,
    Meaning(
        "For the quantile loss, the quantile to predict. For Huber's, the quantile of the errors beyond which "
        "they count linearly.",
        real("(0, 1)"),
    ),
]
Quantile = Annotated[
    float | None,
    Meaning("For the quantile loss, the quantile to predict. It overrides alpha.", real("(0, 1)")),
]


@parameters
class BoostingParameters:
    n_estimators: RoundCount = 100
    _: KW_ONLY
    learning_rate: meanings.LearningRate = 0.1
    max_depth: meanings.MaxDepth = None
    max_leaf_nodes: meanings.MaxLeafNodes = 31
    min_samples_leaf: meanings.MinSamplesLeaf = 20
    max_features: meanings.MaxFeatures = 1.0
    monotonic_cst: meanings.MonotonicCst = None
    max_bins: HistogramBins = 255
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
    class_weight: meanings.ClassWeight = None


@parameters
class BoostingRegressorParameters(BoostingParameters):
    _: KW_ONLY
    loss: NumberLoss = "squared_error"
    alpha: Alpha = 0.9
    quantile: Quantile = None
