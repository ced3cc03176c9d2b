"""Choosing a model's explainer, and what is made of any explainer's results."""

import numpy as np

from hornbeam.data.table import Table
from hornbeam.explain.shap.crossing import SortedExplainer
from hornbeam.explain.shap.median import MedianExplainer
from hornbeam.explain.shap.sums import SumExplainer
from hornbeam.model.ensemble import Combination, Link
from hornbeam.model.model import Model

Explainer = SumExplainer | MedianExplainer


def make_explainer(model: Model) -> Explainer:
    if model.ensemble.link is Link.SORTED:
        return SortedExplainer(model)
    return MedianExplainer(model) if model.ensemble.combination is Combination.MEDIAN else SumExplainer(model)


def interaction_values(explainer: Explainer, table: Table, n_jobs: int | None) -> np.ndarray:
    """(rows, columns, columns, scores). The diagonal has what is left of each SHAP value after its interactions."""
    values, pairs = explainer.values_and_pairs(table, n_jobs)
    diagonal = np.einsum("riis->ris", pairs)
    diagonal[:] = 0
    diagonal[:] = values - np.einsum("rijs->ris", pairs)
    return pairs
