"""The estimators by name, for code that must know them without importing them."""

from hornbeam.parameters import boosting, forests, multiway, trees

ESTIMATORS: dict[str, tuple[str, type]] = {
    "DecisionTreeClassifier": ("binary_trees", trees.TreeClassifier),
    "DecisionTreeRegressor": ("binary_trees", trees.TreeRegressor),
    "CARTClassifier": ("binary_trees", trees.CartClassifier),
    "CARTRegressor": ("binary_trees", trees.CartRegressor),
    "RandomForestClassifier": ("forests", forests.ForestClassifier),
    "RandomForestRegressor": ("forests", forests.ForestRegressor),
    "ExtraTreesClassifier": ("forests", forests.ExtraClassifier),
    "ExtraTreesRegressor": ("forests", forests.ExtraRegressor),
    "BaggingClassifier": ("forests", forests.BaggingClassifier),
    "BaggingRegressor": ("forests", forests.BaggingRegressor),
    "ID3Classifier": ("multiway_trees", multiway.Id3),
    "C45Classifier": ("multiway_trees", multiway.C45),
    "AdaBoostClassifier": ("adaboost", boosting.AdaClassifier),
    "AdaBoostRegressor": ("adaboost", boosting.AdaRegressor),
    "GradientBoostingClassifier": ("gradient_boosting", boosting.GradientClassifier),
    "GradientBoostingRegressor": ("gradient_boosting", boosting.GradientRegressor),
}
"""Each class's module in `hornbeam.estimators`, and its parameters."""

MODELS: dict[str, dict[str, str]] = {
    "cart": {"classification": "CARTClassifier", "regression": "CARTRegressor"},
    "tree": {"classification": "DecisionTreeClassifier", "regression": "DecisionTreeRegressor"},
    "id3": {"classification": "ID3Classifier"},
    "c45": {"classification": "C45Classifier"},
    "forest": {"classification": "RandomForestClassifier", "regression": "RandomForestRegressor"},
    "extra-trees": {"classification": "ExtraTreesClassifier", "regression": "ExtraTreesRegressor"},
    "bagging": {"classification": "BaggingClassifier", "regression": "BaggingRegressor"},
    "adaboost": {"classification": "AdaBoostClassifier", "regression": "AdaBoostRegressor"},
    "boosting": {"classification": "GradientBoostingClassifier", "regression": "GradientBoostingRegressor"},
}
"""The command line's `--model` names, the default first, with the class for each task."""
