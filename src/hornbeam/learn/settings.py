"""What the learners are told. Each field is the estimators' parameter of that name, already checked."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from hornbeam.model.history import Objective
from hornbeam.runtime.errors import InputWarning, Setting, warn_caller

MAX_BOOSTED_ROWS = 2**27  # A histogram's bin has 64 bits for the count and the hessians together.

Size = int | float
"""An integer is a count, and a float is a share."""

Directions = Mapping[Any, int] | list[int] | None
"""`monotonic_cst`, by name or position."""

ColumnSets = Literal["pairwise", "no_interactions"] | Sequence[Iterable[int | str]] | None
"""`interaction_cst`."""

LossFunction = Callable[[Any, Any], tuple[Any, Any]]
"""(y, raw_score) -> (gradient, hessian)"""

MetricFunction = Callable[..., float | tuple[str, float, bool]]
"""(y, prediction) -> a number that is better low, or (name, number, higher_is_better)"""


def custom_name(function: Callable[..., object]) -> str:
    """All that a model keeps of a user's function."""
    return f"custom: {getattr(function, '__name__', type(function).__name__)}"


@dataclass(frozen=True, kw_only=True)
class TreeSettings:
    """How one tree is limited and pruned, whichever learner grows it."""

    max_depth: int | None = None
    min_samples_leaf: Size = 1
    min_weight_fraction_leaf: float = 0.0
    category_penalty: float = 0.0
    short_thresholds: bool = False
    ccp_alpha: float = 0.0
    pruning: str | None = None
    cv: Any = 10
    cv_metric: str = "brier"
    shrinkage: float | Literal["cv"] = 0.0
    confidence: float = 0.25
    cost_matrix: Mapping[Any, float] | None = None
    n_jobs: int | None = None

    @property
    def objective(self) -> Objective:
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class CartSettings(TreeSettings):
    criterion: str
    splitter: str = "best"
    min_samples_split: Size = 2
    max_features: Size | str | None = None
    max_leaf_nodes: int | None = None
    min_impurity_decrease: float = 0.0
    monotonic_cst: Directions = None
    categorical_split: str = "subset"
    max_bins: int | None = None
    eventless_leaves: bool = True
    """For rates: whether a leaf may have no events, where it would be expected to have several."""
    l2_regularization: float = 0.0

    @property
    def objective(self) -> Objective:
        return Objective(self.criterion)


@dataclass(frozen=True, kw_only=True)
class SmallTreeSettings(CartSettings):
    """For a search within `max_leaf_nodes`."""

    cv: Any = 5


@dataclass(frozen=True, kw_only=True)
class MultiwaySettings(TreeSettings):
    variant: Literal["id3", "release-8", "textbook"] = "id3"
    min_gain: float = 0.0
    subtree_raising: bool = False

    @property
    def objective(self) -> Objective:
        return Objective("entropy")


@dataclass(frozen=True, kw_only=True)
class ForestSettings:
    """For random forests, extra trees and bagging."""

    tree: TreeSettings
    n_estimators: int
    bootstrap: bool = True
    max_samples: Size | None = None
    columns_per_tree: Size = 1.0
    """Bagging's `max_features`."""
    bootstrap_features: bool = False
    balance_each_tree: bool = False
    """`class_weight="balanced_subsample"`."""
    voting: str = "soft"
    oob_score: bool | Callable[[Any, Any], float] = False
    oob_importance: bool = False
    verbose: int = 0
    n_jobs: int | None = None


@dataclass(frozen=True, kw_only=True)
class AdaBoostSettings:
    tree: TreeSettings
    n_estimators: int
    learning_rate: float = 1.0
    loss: str = "linear"
    verbose: int = 0
    n_jobs: int | None = None


@dataclass(frozen=True, kw_only=True)
class BoostingSettings:
    loss: str | LossFunction
    alpha: float = 0.9
    quantile: float | Sequence[float] | None = None
    tweedie_power: float = 1.5
    n_estimators: int = 100
    learning_rate: float = 0.1
    max_depth: int | None = None
    max_leaf_nodes: int | None = 31
    min_samples_leaf: Size | Literal["auto"] = "auto"
    min_child_weight: float = 0.0
    min_split_gain: float = 0.0
    max_features: Size | str | None = 1.0
    max_features_per_tree: Size | str | None = 1.0
    monotonic_cst: Directions = None
    interaction_cst: ColumnSets = None
    max_bins: int | None = 255
    l1_regularization: float = 0.0
    l2_regularization: float = 0.0
    subsample: float = 1.0
    early_stopping: bool = False
    eval_metric: str | MetricFunction | None = None
    validation_fraction: float = 0.1
    n_iter_no_change: int = 10
    tol: float = 1e-7
    verbose: int = 0
    n_jobs: int | None = None


@dataclass(frozen=True, kw_only=True)
class AutoSettings:
    effort: Literal["normal", "quick"] = "normal"
    verbose: int = 0
    n_jobs: int | None = None


Settings = TreeSettings | ForestSettings | AdaBoostSettings | BoostingSettings | AutoSettings


def warn_if_set(name: str, settings: Settings, needed: Setting) -> None:
    """For a parameter that is of no use under the others."""
    value = getattr(settings, name)
    if isinstance(value, Iterable) or value != getattr(type(settings), name):  # No default is a list.
        warn_caller(
            InputWarning("{given} has no effect without {needed}.", given=Setting(name, value), needed=needed)
        )
