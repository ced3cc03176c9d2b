"""The methods of `Model` that explain and show it. Each imports what it needs when it is first called."""

from typing import TYPE_CHECKING, Any

import numpy as np

from hornbeam.model.given_rows import read_given_rows
from hornbeam.runtime.arrays import Floats
from hornbeam.runtime.errors import InputError

if TYPE_CHECKING:
    from hornbeam.explain.reasons import Explanation
    from hornbeam.explain.report.page import Report
    from hornbeam.explain.rules import Rules
    from hornbeam.explain.segments import Segments
    from hornbeam.export.picture.picture import Picture
    from hornbeam.model.model import Model


def shap_values(model: "Model", X: Any, *, n_jobs: int | None = None) -> Floats:
    """Exact SHAP values: (rows, columns), with a last axis for classes or outputs if the prediction has one.

    With `expected_value_` they add up to the score before any link: `decision_function` where there is one,
    else `predict_proba` or `predict`, or the logarithm of a boosted rate.
    """
    return model.as_shown(model.explainer.values(model.read(X, n_jobs), n_jobs))


def shap_interaction_values(model: "Model", X: Any, *, n_jobs: int | None = None) -> Floats:
    """Exact SHAP interactions: (rows, columns, columns), with a last axis where `shap_values` has one.

    Each pair's interaction is split between its two cells, and a sum over either axis gives `shap_values`.
    """
    return model.as_shown(model.explainer.interaction_values(model.read(X, n_jobs), n_jobs))


def shap_explanation(model: "Model", X: Any, *, n_jobs: int | None = None) -> Any:
    """The SHAP values as a `shap.Explanation`, which shap's plots accept. It needs the shap package."""
    from hornbeam.explain.shap.explanation import make_explanation

    return make_explanation(model, X, n_jobs)


def explain(model: "Model", row: Any, top: int = 8, *, offset: Any = None) -> "Explanation":
    """Why this row gets its prediction: a tree's conditions, or an ensemble's `top` contributions.

    The row is a dict, a sequence, a pandas Series, or a table of one row.
    """
    from hornbeam.explain.reasons import explain
    from hornbeam.explain.row import Row

    return explain(model, Row.read(row, model), top, offset)


def rules(model: "Model", *, complete: bool = False, event: Any = None, tree: int = 0) -> "Rules":
    """One if-then rule for each leaf, with its rows, rate and lift. `table()` gives them as rows.

    With `complete=True` each condition also says where missing values and unseen categories go. The `event`
    is the class whose rate is given: of two, by default the rarer.
    """
    from hornbeam.explain.rules import Rules

    return Rules(model.chosen_tree(tree, event), complete)


def segments(
    model: "Model", X: Any = None, y: Any = None, *, event: Any = None, exposure: Any = None
) -> "Segments":
    """A Polars table of a single tree's leaves, by falling rate, with 95% intervals, lift and running gains.

    Parameters
    ----------
    X, y : optional
        New rows. Their figures stand beside the training rows', and segments that have shifted are marked.
    event : optional
        The class whose rate is counted: by default the rarest.
    exposure : optional
        That of the new rows, for a tree of rates.
    """
    from hornbeam.explain.segments import find_segments

    if not model.is_one_tree:
        raise ValueError("Segments are the leaves of a single tree, but this model is an ensemble.")
    return find_segments(model.with_event(event), read_given_rows(model, X, y, exposure))


def to_text(model: "Model", max_depth: int | None = None, *, event: Any = None, tree: int = 0) -> str:
    """The tree as indented text, down to `max_depth` if given."""
    from hornbeam.export.text import to_text

    return to_text(model.chosen_tree(tree, event), max_depth)


def plot(
    model: "Model",
    X: Any = None,
    y: Any = None,
    *,
    exposure: Any = None,
    event: Any = None,
    row: Any = None,
    max_depth: int | None = None,
    max_branches: int = 12,
    digits: int | None = None,
    title: str | None = None,
    tree: int = 0,
) -> "Picture":
    """A picture that shows in a notebook, and has `save(path)` for .svg, .png and .pdf.

    Parameters
    ----------
    X, y, exposure : optional
        With X, each split has a chart of these rows; with y, of their target too.
    event : optional
        The class whose rate shades the nodes: of two, by default the rarer.
    row : optional
        One row whose path is highlighted, and shown to its end.
    max_depth : int, optional
        By default a tree of more than 24 leaves is cut to fit a slide.
    max_branches : int
        A split with more branches shows its smallest as one.
    digits : int, optional
        Round thresholds to so many significant digits. By default they are shown in full.
    title : str, optional
    tree : int
        Which tree of an ensemble.
    """
    from hornbeam.explain.row import Row
    from hornbeam.export.picture.tree import draw_tree

    shown = model.chosen_tree(tree, event)
    given = read_given_rows(model, X, y, exposure)
    if given and model.ensemble.steps:  # Such a tree does not predict y.
        given = given._replace(y=None)
    if title is None and (n_trees := len(model.ensemble.trees)) > 1:
        title = f"Tree {tree % n_trees} of {n_trees:,}"
    highlight = None if row is None else Row.read(row, model).highlight(shown)
    return draw_tree(
        shown,
        given,
        highlight,
        max_depth=max_depth,
        max_branches=max_branches,
        digits=digits,
        title=title,
    )


def plot_gains(
    model: "Model",
    X: Any = None,
    y: Any = None,
    *,
    event: Any = None,
    exposure: Any = None,
    offset: Any = None,
) -> "Picture":
    """The share of events caught against the share of rows taken. A single tree adds its training rows."""
    from hornbeam.explain.event_charts import plot_gains

    return plot_gains(model.with_event(event), read_given_rows(model, X, y, exposure, offset))


def plot_calibration(
    model: "Model", X: Any, y: Any, *, event: Any = None, exposure: Any = None, offset: Any = None
) -> "Picture":
    """The event's rate in these rows against the rate that is predicted for them."""
    from hornbeam.explain.event_charts import plot_calibration

    return plot_calibration(model.with_event(event), read_given_rows(model, X, y, exposure, offset))


def plot_importances(model: "Model", top: int = 20, *, out_of_bag: bool = False) -> "Picture":
    """Bars of the largest `feature_importances_` or, where they were measured, `oob_importances_`."""
    from hornbeam.export.picture.model_charts import importance_bars

    amounts = model.history.oob_importances if out_of_bag else model.feature_importances_
    if amounts is None:
        raise InputError(
            "Out-of-bag importances need a forest or bagging fitted with {oob_importance=}.",
            oob_importance=True,
        )
    return importance_bars(model.schema.names, np.nan_to_num(amounts), top, out_of_bag)


def report(
    model: "Model",
    X: Any = None,
    y: Any = None,
    *,
    exposure: Any = None,
    offset: Any = None,
    event: Any = None,
    title: str | None = None,
    n_jobs: int | None = None,
) -> "Report":
    """One HTML page that needs no network. Give it rows that the model was not fitted on.

    Without y it has no metrics, and without X no partial dependence either.
    """
    from hornbeam.explain.report.page import write_report

    return write_report(
        model.with_event(event), read_given_rows(model, X, y, exposure, offset), title, n_jobs
    )
