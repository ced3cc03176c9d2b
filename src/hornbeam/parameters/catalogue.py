"""The estimators by name, for code that must know them without importing them."""

from hornbeam.parameters import trees

ESTIMATORS: dict[str, tuple[str, type]] = {
    "DecisionTreeClassifier": ("binary_trees", trees.TreeClassifier),
    "DecisionTreeRegressor": ("binary_trees", trees.TreeRegressor),
    "CARTClassifier": ("binary_trees", trees.CartClassifier),
    "CARTRegressor": ("binary_trees", trees.CartRegressor),
}
"""Each class's module in `hornbeam.estimators`, and its parameters."""

MODELS: dict[str, dict[str, str]] = {
    "cart": {"classification": "CARTClassifier", "regression": "CARTRegressor"},
    "tree": {"classification": "DecisionTreeClassifier", "regression": "DecisionTreeRegressor"},
}
"""The command line's `--model` names, the default first, with the class for each task."""
