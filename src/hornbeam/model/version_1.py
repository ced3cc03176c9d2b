"""Reading a file of format version 1, whose trees are coded as now but whose header differs."""

from typing import Any

import numpy as np

from hornbeam.model.history import History, Objective, RowSampling

_RENAMED = {
    "ccp_alpha_": "ccp_alpha",
    "cv_errors_": "cv_errors",
    "cv_standard_errors_": "cv_standard_errors",
    "seeds_": "seeds",
    "oob_score_": "oob_score",
    "oob_errors_": "oob_errors",
    "oob_importances_": "oob_importances",
    "estimator_errors_": "errors",
    "estimator_weights_": "coefficients",
    "seed_": "seed",
    "train_score_": "train_loss",
    "validation_score_": "validation_loss",
}


def upgrade_header(header: dict[str, Any]) -> dict[str, Any]:
    """That version kept all about the fit among the estimator's attributes, and a sample in every regression leaf."""
    estimator = dict(header["estimator"])
    fitted = estimator.pop("fitted")
    median = header["link"] == "median"
    return header | {
        "link": "identity" if median else header["link"],
        "combination": "median" if median else "votes" if header["votes"] else "sum",
        "steps": "train_score_" in fitted,
        "objective": _objective(estimator, fitted, bool(header["classes"])),
        "sampled": "seeds_" in fitted and not header["classes"] and header["slots"] == 1,
        "samples_follow_values": header["sampled"],
        "node_arrays": {},
        "drawn": False,
        "calibration": None,
        "history": _history(estimator, fitted),
        "estimator": None,
    }


def _objective(estimator: dict[str, Any], fitted: dict[str, Any], classifies: bool) -> Objective:
    if "loss_" in fitted:
        name, *levels = fitted["loss_"]
        return Objective(name, tuple(levels))
    tree = estimator["objects"].get("estimator", estimator)
    if tree["class"] in ("ID3Classifier", "C45Classifier"):
        return Objective("entropy")
    return Objective(tree["parameters"].get("criterion", "gini" if classifies else "squared_error"))


def _history(estimator: dict[str, Any], fitted: dict[str, Any]) -> History:
    kept = {field: fitted[name] for name, field in _RENAMED.items() if name in fitted}
    if fitted.get("sampling_"):
        kept["sampling"] = RowSampling(**fitted["sampling_"])
    out_of_bag = fitted.get("oob_prediction_", fitted.get("oob_decision_function_"))
    if out_of_bag is not None:
        kept["oob_values"] = np.column_stack(out_of_bag if isinstance(out_of_bag, list) else [out_of_bag])
    return History(estimator=estimator, **kept)
