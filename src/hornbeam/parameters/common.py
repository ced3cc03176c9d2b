"""Parameters that every kind of model shares."""

import math
from typing import Any

from hornbeam.parameters.declare import (
    A_DICT,
    A_LIST,
    BOOLEAN,
    NONE,
    having,
    one_of,
    parameter,
    parameters,
    whole,
)


@parameters
class Common:
    categorical_features: Any = parameter(
        "from_dtype",
        "Columns to treat as categories, by name or position, besides those of text or category type.",
        one_of("from_dtype"),
        A_LIST,
        NONE,
    )
    random_state: Any = parameter(
        None,
        "The seed of whatever is drawn at random.",
        whole(0, 2**63 - 1),
        having("randint", "a RandomState"),
        NONE,
    )
    n_jobs: int | None = parameter(
        None,
        "Threads to use. None or -1 is every core that the process may use. It does not change the result.",
        whole(1),
        whole(-math.inf, -1)._replace(words="a negative integer"),
        NONE,
    )


@parameters
class ClassWeight:
    class_weight: Any = parameter(
        None,
        'A weight for each label, or "balanced" to give all classes the same total weight.',
        one_of("balanced"),
        A_DICT,
        A_LIST,
        NONE,
    )


@parameters
class WarmStart:
    warm_start: bool = parameter(False, "Keep the fitted trees, and add more up to n_estimators.", BOOLEAN)


@parameters
class Verbose:
    verbose: int = parameter(
        0,
        "Above 0, always show a progress bar. Otherwise only long fits on a terminal do.",
        whole(0),
        BOOLEAN,
    )
