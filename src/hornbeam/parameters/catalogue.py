"""The estimators by name, for code that must know them without importing them."""

from hornbeam.parameters import trees

ESTIMATORS: dict[str, tuple[str, type]] = {
    "DecisionTreeClassifier": ("binary_trees", trees.TreeClassifier),
    "DecisionTreeRegressor": ("binary_trees", trees.TreeRegressor),
}
"""Each class's module in `hornbeam.estimators`, and its parameters."""

MODELS: dict[str, dict[str, str]] = {
    "tree": {"classification": "DecisionTreeClassifier", "regression": "DecisionTreeRegressor"},
}
"""The command line's `--model` names, the default first, with the class for each task."""
