"""What LightGBM's and XGBoost's names are called here. They are named in errors, and never accepted."""

import functools
import inspect
from collections.abc import Callable, Collection
from typing import Any, TypeVar, cast

Method = TypeVar("Method", bound=Callable[..., Any])

_OUR_PARAMETERS = {
    "n_estimators": "num_iterations num_boost_round num_round num_rounds num_trees n_iter max_iter",
    "learning_rate": "eta shrinkage_rate",
    "max_leaf_nodes": "num_leaves max_leaves",
    "min_samples_leaf": "min_child_samples min_data_in_leaf min_data",
    "min_child_weight": "min_sum_hessian_in_leaf min_sum_hessian",
    "min_split_gain": "gamma min_gain_to_split min_split_loss",
    "l1_regularization": "reg_alpha lambda_l1",
    "l2_regularization": "reg_lambda lambda_l2 lambda",
    "subsample": "bagging_fraction bagging_freq subsample_freq",
    "max_features_per_tree": "colsample_bytree feature_fraction",
    "max_features": "colsample_bynode colsample_bylevel feature_fraction_bynode",
    "max_bins": "max_bin tree_method",
    "monotonic_cst": "monotone_constraints",
    "interaction_cst": "interaction_constraints",
    "categorical_features": "categorical_feature enable_categorical feature_types",
    "class_weight": "scale_pos_weight is_unbalance",
    "loss": "objective obj fobj",
    "quantile": "quantile_alpha",
    "tweedie_power": "tweedie_variance_power",
    "eval_metric": "metric feval custom_metric scoring",
    "n_iter_no_change": "early_stopping_rounds early_stopping_round",
    "tol": "early_stopping_min_delta",
    "random_state": "seed",
    "n_jobs": "num_threads nthread",
    "verbose": "verbosity silent",
}
OUR_PARAMETERS = {theirs: ours for ours, names in _OUR_PARAMETERS.items() for theirs in names.split()}

_EXAMPLES = {
    "scale_pos_weight": "class_weight={0: 1, 1: weight}",
    "is_unbalance": 'class_weight="balanced"',
    "early_stopping_rounds": "early_stopping=True with n_iter_no_change",
    "early_stopping_round": "early_stopping=True with n_iter_no_change",
}
_OUR_CALLS = {
    "fit(X, y, X_val=..., y_val=...)": "eval_set evals valid_sets eval_X eval_y",
    "fit(..., sample_weight_val=...)": "eval_sample_weight sample_weight_eval_set",
    "fit(..., offset=...) and predict(X, offset=...)": "init_score base_margin base_score",
    "fit(..., offset_val=...)": "eval_init_score base_margin_eval_set",
    "fit(..., callbacks=[...])": "callbacks",
    "warm_start=True, with a larger n_estimators": "init_model xgb_model",
    "predict(X, n_rounds=...)": "num_iteration iteration_range ntree_limit",
    "model_.decision_function(X)": "raw_score output_margin",
    "shap_values(X)": "pred_contrib pred_contribs",
    "apply(X)": "pred_leaf",
}
OUR_CALLS = {theirs: ours for ours, names in _OUR_CALLS.items() for theirs in names.split()}


def our_way(name: str, parameters: Collection[str]) -> str | None:
    """What to write in place of their name, for an estimator with these parameters."""
    if OUR_PARAMETERS.get(name) in parameters:
        return _EXAMPLES.get(name, OUR_PARAMETERS[name])
    return OUR_CALLS.get(name) if "early_stopping" in parameters else None


def naming_our_keywords(method: Method) -> Method:
    """Let an estimator's method answer one of their keywords with our way to say the same."""
    own = inspect.signature(method).parameters.keys()

    @functools.wraps(method)
    def call(estimator: Any, /, *arguments: Any, **options: Any) -> Any:
        for name in sorted(options.keys() - own):
            parameters = estimator.get_params()
            if ours := name if name in parameters else our_way(name, parameters):
                where = "" if name in OUR_CALLS else " in the constructor"
                called = f"{type(estimator).__name__}.{method.__name__}"
                raise TypeError(f"{called} takes no {name!r}. Use {ours}{where}.")
        return method(estimator, *arguments, **options)

    return cast(Method, call)
