"""AdaBoost over any Hornbeam tree."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from hornbeam.data.table import Table
from hornbeam.data.targets import Targets
from hornbeam.estimators.base import Regressor
from hornbeam.estimators.binary_trees import DecisionTreeClassifier, DecisionTreeRegressor
from hornbeam.estimators.boosted import Boosted, BoostedClassifier
from hornbeam.estimators.many_trees import OverAnyTree
from hornbeam.explain.worksheet import Worksheet
from hornbeam.export.wording import check_count
from hornbeam.learn.boosting.adaptive import Round, combine, for_routing, r2_rounds, samme_rounds
from hornbeam.learn.forest.sampling import tree_seeds
from hornbeam.model.ensemble import Model
from hornbeam.parameters import boosting
from hornbeam.parameters.declare import documented
from hornbeam.runtime.progress import Progress
from hornbeam.serve.predictor import weighted_median


class AdaBoost(OverAnyTree, Boosted):
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow trees in turn, each weighted toward the rows that those before got wrong."""
        table, targets = self._read_training(X, y, sample_weight)
        trees, errors, coefficients = [], np.ones(self.n_estimators), np.zeros(self.n_estimators)
        with Progress(self.n_estimators, "tree", bool(self.verbose)) as progress:
            for number, found in enumerate(self._rounds(table, targets, self.n_estimators)):
                trees.append(found.tree)
                errors[number], coefficients[number] = found.error, found.coefficient
                progress.advance()
        n_classes = sum(map(len, targets.outputs.classes))
        ensemble = combine(tuple(trees), coefficients[: len(trees)].copy(), n_classes)
        model = Model(table.schema, targets.outputs, ensemble)
        self._set_fitted(model, estimator_errors_=errors, estimator_weights_=coefficients)
        return self

    def trace(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        max_rounds: int = 10,
        max_rows: int = 20,
        max_nodes: int = 30,
        decimals: int = 6,
        row_numbers: Any = None,
    ) -> Worksheet:
        """The worked solution: each round's tree, error, coefficient and row weights.

        It prints as text and shows as HTML. The trees are grown again from what `fit` would take, so the
        estimator need not be fitted, and is not changed.

        Parameters
        ----------
        max_rounds : int
            The most rounds to show in full. A closing table has a line for every round.
        max_rows : int
            The most rows to list in a round. Of a longer table, the heaviest are listed.
        max_nodes : int
            The most lines of each tree.
        decimals : int
        row_numbers : column of integers, optional
            What to call the rows. By default their positions, from 0.
        """
        from hornbeam.explain.trace.adaboost import AdaBoostTrace
        from hornbeam.explain.trace.view import View

        check_count("max_rounds", max_rounds, 1)
        check_count("max_rows", max_rows, 1)
        view = View(max_nodes, 1, decimals)
        table, targets = self._read_training(X, y, sample_weight)
        numbers = np.arange(table.n_rows) if row_numbers is None else np.asarray(row_numbers)
        if numbers.shape != (table.n_rows,):
            raise ValueError(f"row_numbers has the shape {numbers.shape}, but X has {table.n_rows} rows.")
        trace = AdaBoostTrace(table, targets, self, view, max_rounds, max_rows, numbers)
        return trace.worksheet(self._rounds(table, targets, self.n_estimators + 1))

    def _rounds(self, table: Table, targets: Targets, n_rounds: int) -> Iterator[Round]:
        member = self._member()
        if getattr(member, "cost_matrix", None) is not None:
            raise ValueError(
                "AdaBoost counts all mistakes alike, so its estimator cannot have a cost_matrix."
            )
        table = for_routing(table, n_rounds)
        learner = member._learner(table, targets, many=True)
        seeds = tree_seeds(self._seed(), n_rounds).tolist()

        def grow(weights: np.ndarray, seed: int) -> Model:
            tree = member._grow_member(learner, weights, seed, self.n_jobs, None)
            return Model.of_tree(table.schema, targets.outputs, tree)

        if targets.outputs.classes:
            return samme_rounds(grow, table, targets, seeds, self.learning_rate, self.n_jobs)
        return r2_rounds(grow, table, targets, seeds, self.learning_rate, self.loss, self.n_jobs)


@documented
class AdaBoostClassifier(boosting.AdaClassifier, AdaBoost, BoostedClassifier):
    """AdaBoost by SAMME: a weighted vote of trees, stumps by default."""

    def _default_member(self) -> DecisionTreeClassifier:
        return DecisionTreeClassifier(max_depth=1, category_penalty=1.0)

    def _decision(self, scores: np.ndarray) -> np.ndarray:
        n_classes = scores.shape[1]
        return scores[:, 1] - scores[:, 0] if n_classes == 2 else scores * (n_classes - 1)

    def _staged_scores(self, X: Any) -> Iterator[np.ndarray]:
        ensemble = self._model.ensemble
        shares = np.cumsum(ensemble.weights) / ensemble.weights.sum() if ensemble.weights.any() else [1.0]
        sums = self._predictor().running_sums(self._read(X), self.n_jobs)
        return (ensemble.base + votes / share for votes, share in zip(sums, shares, strict=True))


@documented
class AdaBoostRegressor(boosting.AdaRegressor, AdaBoost, Regressor):
    """AdaBoost.R2: the weighted median of trees, three deep by default."""

    def _default_member(self) -> DecisionTreeRegressor:
        return DecisionTreeRegressor(max_depth=3, category_penalty=1.0)

    def _staged_scores(self, X: Any) -> Iterator[np.ndarray]:
        ensemble, leaves = self._model.ensemble, self._predictor().leaves(self._read(X), self.n_jobs)
        values = np.transpose(
            [tree.values[ends, 0] for tree, ends in zip(ensemble.trees, leaves.T, strict=True)]
        )
        for count in range(1, len(ensemble.trees) + 1):
            yield weighted_median(values[:, :count], ensemble.weights[:count])[:, None]
