"""Choosing a model's explainer."""

from hornbeam.explain.shap.crossing import SortedExplainer
from hornbeam.explain.shap.explainer import Explainer
from hornbeam.explain.shap.median import MedianExplainer
from hornbeam.explain.shap.sums import SumExplainer
from hornbeam.model.ensemble import Combination, Link
from hornbeam.model.model import Model


def make_explainer(model: Model) -> Explainer:
    if model.ensemble.link is Link.SORTED:
        return SortedExplainer(model)
    return MedianExplainer(model) if model.ensemble.combination is Combination.MEDIAN else SumExplainer(model)
