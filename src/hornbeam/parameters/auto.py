"""Parameters of the automatic model."""

from dataclasses import KW_ONLY
from typing import Annotated, Literal

from hornbeam.parameters import meanings
from hornbeam.parameters.declare import Meaning, parameters

Effort = Annotated[
    Literal["normal", "quick"],
    Meaning('"quick" tries less, for a smaller model in a fraction of the time.'),
]


@parameters
class AutoParameters:
    effort: Effort = "normal"
    _: KW_ONLY
    verbose: meanings.Verbose = 0
    categorical_features: meanings.CategoricalFeatures = "from_dtype"
    ordered_features: meanings.OrderedFeatures = None
    random_state: meanings.Seed = 0
    n_jobs: meanings.Threads = None
