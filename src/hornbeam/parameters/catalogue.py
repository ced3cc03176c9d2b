"""The estimators by name, for code that must know them without importing them."""

from hornbeam.parameters import adaboost, auto, boosting, forests, small_trees, trees

ESTIMATORS: dict[str, tuple[str, type]] = {
    "DecisionTreeClassifier": ("binary_trees", trees.DecisionTreeClassifierParameters),
    "DecisionTreeRegressor": ("binary_trees", trees.DecisionTreeRegressorParameters),
    "CARTClassifier": ("binary_trees", trees.CARTClassifierParameters),
    "CARTRegressor": ("binary_trees", trees.CARTRegressorParameters),
    "SmallTreeClassifier": ("small_trees", small_trees.SmallTreeClassifierParameters),
    "SmallTreeRegressor": ("small_trees", small_trees.SmallTreeRegressorParameters),
    "RandomForestClassifier": ("forests", forests.ForestClassifierParameters),
    "RandomForestRegressor": ("forests", forests.ForestRegressorParameters),
    "ExtraTreesClassifier": ("forests", forests.ExtraTreesClassifierParameters),
    "ExtraTreesRegressor": ("forests", forests.ExtraTreesRegressorParameters),
    "BaggingClassifier": ("bagging", forests.BaggingClassifierParameters),
    "BaggingRegressor": ("bagging", forests.BaggingParameters),
    "ID3Classifier": ("multiway_trees", trees.MultiwayTreeParameters),
    "C45Classifier": ("multiway_trees", trees.C45Parameters),
    "AdaBoostClassifier": ("adaboost", adaboost.AdaBoostParameters),
    "AdaBoostRegressor": ("adaboost", adaboost.AdaBoostRegressorParameters),
    "GradientBoostingClassifier": ("gradient_boosting", boosting.BoostingClassifierParameters),
    "GradientBoostingRegressor": ("gradient_boosting", boosting.BoostingRegressorParameters),
    "AutoClassifier": ("auto", auto.AutoParameters),
    "AutoRegressor": ("auto", auto.AutoParameters),
}
"""Each class's module in `hornbeam.estimators`, and its parameters."""

MODELS: dict[str, dict[str, str]] = {
    "cart": {"classification": "CARTClassifier", "regression": "CARTRegressor"},
    "small": {"classification": "SmallTreeClassifier", "regression": "SmallTreeRegressor"},
    "tree": {"classification": "DecisionTreeClassifier", "regression": "DecisionTreeRegressor"},
    "id3": {"classification": "ID3Classifier"},
    "c45": {"classification": "C45Classifier"},
    "forest": {"classification": "RandomForestClassifier", "regression": "RandomForestRegressor"},
    "extra-trees": {"classification": "ExtraTreesClassifier", "regression": "ExtraTreesRegressor"},
    "bagging": {"classification": "BaggingClassifier", "regression": "BaggingRegressor"},
    "adaboost": {"classification": "AdaBoostClassifier", "regression": "AdaBoostRegressor"},
    "boosting": {"classification": "GradientBoostingClassifier", "regression": "GradientBoostingRegressor"},
    "auto": {"classification": "AutoClassifier", "regression": "AutoRegressor"},
}
"""The command line's `--model` names, the default first, with the class for each task."""
