"""What a boosted model predicts, given its link."""

from typing import Any

import numpy as np

from hornbeam.converters.errors import Unsupported, expect
from hornbeam.data.schema import Schema
from hornbeam.data.targets import Outputs
from hornbeam.model.ensemble import Ensemble, Link
from hornbeam.model.history import Objective
from hornbeam.model.model import Model
from hornbeam.model.tree import Tree


def boosted_model(
    schema: Schema,
    trees: tuple[Tree, ...],
    *,
    weights: np.ndarray,
    base: np.ndarray,
    link: Link,
    objective: str,
    classifies: bool,
    labels: Any = None,
) -> Model:
    """Without `labels`, the classes are 0, 1, .... A regressor with a logistic link predicts the probability."""
    n_scores = len(base)
    if classifies and link in (Link.IDENTITY, Link.EXP):
        raise Unsupported(f"it is a classifier, but its objective {objective!r} gives no probabilities")
    if link is Link.LOGISTIC and (n_scores > 1 or not classifies):
        link = Link.SIGMOID
        outputs = Outputs((None,) * n_scores)
    elif classifies or link is Link.SOFTMAX:
        n_classes = 2 if link is Link.LOGISTIC else n_scores
        classes = np.arange(n_classes) if labels is None else np.array(labels)
        if len(classes) != n_classes:
            raise Unsupported(f"its objective has {n_classes} classes, but it was fitted on {len(classes)}")
        outputs = Outputs((None,), (classes,))
    else:
        outputs = Outputs((None,) * n_scores)
    expect(np.isfinite(base).all(), "its base score is not a number")
    ensemble = Ensemble(trees, weights.astype(np.float64), base.astype(np.float64), link, steps=True)
    return Model.checked(schema, outputs, ensemble, objective=Objective(objective))
